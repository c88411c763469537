package page

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/gate"
)

// A Tab is a top-level page with all its frames. It knows what the page is waiting for.
type Tab struct {
	ID string

	browser *Browser
	target  *Target
	opener  *Tab
	opened  time.Time
	closed  bool

	dialog       bool
	lastDialog   Dialog
	dialogClosed time.Time
	// reviews counts the waits for a reviewer.
	reviews int
	// pending holds the unfinished requests and page loads, by request or frame id.
	pending map[string]*work
	count   int
	// last is the number of the newest of them that is no routine of the page's.
	last     int
	routines routines
	loaded   time.Time
	// loads counts the documents of the top page.
	loads   int
	stall   *time.Timer
	picture *picture
	// measuring keeps two pictures from mixing up the guard's list of texts.
	measuring sync.Mutex
}

type work struct {
	number int
	// load is set on a page load, and committed once its document has replaced the last.
	load, committed bool
	// write is set on a request that may change something on the site.
	write bool
	// routine is set on one that the page makes again and again by itself.
	routine bool
	// unread holds the URL of a response whose body the page has not asked for. Chromium may report no end for it.
	unread string
}

// ErrLate reports that a page took longer than its limit.
var ErrLate = errors.New("the page did not answer in time")

// ErrStalled reports that Chromium began a page load and never sent its request.
var ErrStalled = errors.New("Chromium stopped loading pages; start a new Statelock session") //nolint:staticcheck // a name

// grace is how long a navigation that was only asked for is awaited, as it may never start.
const grace = 250 * time.Millisecond

// unawaited lists the kinds of request that never end, or do not change what a page says.
var unawaited = map[string]bool{
	"EventSource": true, "Image": true, "Media": true, "Font": true, "Ping": true, "Prefetch": true,
	"Preflight": true, "CSPViolationReport": true, "Manifest": true, "Other": true, "Document": true,
}

func newTab(t *Target, opener *Target) *Tab {
	tab := &Tab{ID: t.ID, browser: t.browser, target: t, opened: time.Now(), pending: map[string]*work{}, routines: routines{}}
	if opener != nil {
		tab.opener = opener.Tab
	}
	return tab
}

func (tab *Tab) next() int {
	tab.count++
	tab.last = tab.count
	return tab.count
}

func (t *Target) networkEvent(m cdp.Message) {
	if t.Tab == nil {
		return
	}
	var e struct {
		ID      string `json:"requestId"`
		Type    string `json:"type"`
		Request struct {
			Method string `json:"method"`
			URL    string `json:"url"`
		} `json:"request"`
		Initiator struct {
			Stack *Stack `json:"stack"`
		} `json:"initiator"`
		Response struct {
			URL string `json:"url"`
		} `json:"response"`
	}
	switch m.Method {
	case "Network.requestWillBeSent":
		if cdp.Decode(m.Params, &e) == nil && !unawaited[e.Type] && t.Tab.pending[e.ID] == nil {
			routine := t.Tab.routines.note(e.Request.Method, e.Request.URL, e.Initiator.Stack, time.Now())
			t.Tab.begin(e.ID, &work{write: evidence.IsWrite(e.Request.Method), routine: routine})
		}
	case "Network.responseReceived":
		if len(t.Tab.pending) > 0 && cdp.Decode(m.Params, &e) == nil && e.Type == "Fetch" && t.Tab.pending[e.ID] != nil {
			t.Tab.pending[e.ID].unread = e.Response.URL
			t.Tab.answered(t.Tab.pending[e.ID])
			t.browser.wake()
		}
	case "Network.loadingFinished", "Network.loadingFailed":
		if len(t.Tab.pending) > 0 && cdp.Decode(m.Params, &e) == nil {
			t.Tab.finish(e.ID)
		}
	}
}

// begin notes a request that is to be waited for.
func (tab *Tab) begin(id string, w *work) {
	if tab.count++; !w.routine {
		tab.last = tab.count
	}
	w.number, tab.pending[id] = cmp.Or(w.number, tab.count), w
}

// reading notes that the page has asked for the body of a response, which is then worth waiting for.
func (tab *Tab) reading(url string) {
	for id, w := range tab.pending {
		if w.unread == url {
			w.unread = ""
			tab.begin(id, w)
		}
	}
}

func (tab *Tab) finish(id string) {
	w := tab.pending[id]
	if w == nil {
		return
	}
	if w.load {
		tab.loaded = time.Now()
	}
	if id == tab.ID {
		tab.disarmStall()
	}
	tab.answered(w)
	delete(tab.pending, id)
	tab.browser.wake()
}

func (tab *Tab) expect(frame string) {
	if w := tab.pending[frame]; w != nil && w.load {
		return
	}
	w := &work{number: tab.next()}
	tab.pending[frame] = w
	tab.browser.tasks.After(grace, func() {
		tab.browser.mu.Lock()
		defer tab.browser.mu.Unlock()
		if tab.pending[frame] == w {
			tab.finish(frame)
		}
	})
}

func (tab *Tab) navigating(f *Frame, url string) {
	tab.pending[f.ID] = &work{number: tab.next(), load: true}
	if !f.IsTop() || !isWeb(url) {
		return
	}
	tab.disarmStall()
	var timer *time.Timer
	timer = tab.browser.tasks.After(tab.browser.settings.NavigationStallTimeout, func() {
		tab.browser.mu.Lock()
		defer tab.browser.mu.Unlock()
		if tab.stall == timer && !tab.dialog && !tab.closed {
			tab.browser.tasks.Go(func() { tab.browser.watcher.Failed(fmt.Errorf("%w (%s)", ErrStalled, url)) })
		}
	})
	tab.stall = timer
}

func (tab *Tab) disarmStall() {
	if tab.stall != nil {
		tab.stall.Stop()
		tab.stall = nil
	}
}

// Requested tells the browser that a request has reached Statelock, so loading has not stalled.
// A nil frame is a worker, which may be loading any tab's page.
func (b *Browser) Requested(f *Frame) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, t := range b.bySession {
		if t.Tab != nil && (f == nil || f.Tab == t.Tab) {
			t.Tab.disarmStall()
		}
	}
}

func (tab *Tab) committed(f *Frame) {
	if f.IsTop() {
		tab.loads++
		clear(tab.routines)
		tab.browser.wake()
		tab.disarmStall()
		// Chromium reports no end for what the last document left unfinished.
		for id := range tab.pending {
			if id != f.ID {
				delete(tab.pending, id)
			}
		}
		for id, other := range tab.browser.frames {
			if other.Tab == tab && other != f && other.target == f.target {
				delete(tab.browser.frames, id)
			}
		}
	}
	if w := tab.pending[f.ID]; w != nil {
		w.committed = true
	}
}

func (tab *Tab) parsed(frame string) {
	if w := tab.pending[frame]; w != nil && w.committed {
		tab.finish(frame)
	}
}

// Top returns the tab's top page, or nil once the tab has closed.
func (tab *Tab) Top() *Frame { return tab.browser.Frame(tab.ID) }

// Opener returns the tab that opened this one, or nil.
func (tab *Tab) Opener() *Tab { return tab.opener }

// Target returns the target of the tab's top page, which takes the input for all its frames.
func (tab *Tab) Target() *Target { return tab.target }

// Mark returns the present moment.
func (tab *Tab) Mark() gate.Mark {
	tab.browser.mu.Lock()
	defer tab.browser.mu.Unlock()
	return gate.Mark{Work: tab.count, Awaited: tab.last, Loads: tab.loads, At: time.Now()}
}

// Recent reports whether the tab still shows the document that it did at mark,
// and no more than limit has passed since, not counting dialogs.
func (tab *Tab) Recent(mark gate.Mark, limit time.Duration) bool {
	tab.browser.mu.Lock()
	defer tab.browser.mu.Unlock()
	return tab.loads == mark.Loads && time.Since(latest(mark.At, tab.dialogClosed)) <= limit
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// Within returns a context that ends with ErrLate after limit. Its clock stops
// while a dialog is open, and for a while during a page load.
func (f *Frame) Within(parent context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	return f.Tab.Within(parent, limit)
}

// Within is that of the tab's frames.
func (tab *Tab) Within(parent context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	start := time.Now()
	tab.browser.mu.Lock()
	defer tab.browser.mu.Unlock()
	var timer *time.Timer
	timer = tab.browser.tasks.After(limit, func() {
		tab.browser.mu.Lock()
		defer tab.browser.mu.Unlock()
		from := latest(start, tab.dialogClosed)
		left := time.Until(from.Add(limit))
		if held := time.Until(from.Add(tab.browser.settings.HeldResponseTimeout)); held > 0 {
			left = max(left, min(held, time.Until(tab.loaded.Add(limit))))
			if w := tab.pending[tab.ID]; w != nil && w.load {
				left = max(left, min(held, limit))
			}
		}
		if (tab.dialog || tab.reviews > 0) && !tab.closed {
			left = limit
		}
		if left > 0 && ctx.Err() == nil {
			timer.Reset(left)
		} else {
			cancel(ErrLate)
		}
	})
	return ctx, func() {
		cancel(context.Canceled)
		timer.Stop()
	}
}

// Busy reports whether the tab's page cannot answer now: it shows a dialog, or is about to be replaced.
func (tab *Tab) Busy() bool { return tab.busyAt(tab.ID) }

// Busy is the tab's, or else for an iframe in a process of its own that is about to be replaced.
func (t *Target) Busy() bool { return t.Tab.Busy() || t.Tab.busyAt(t.ID) }

func (tab *Tab) busyAt(frame string) bool {
	tab.browser.mu.Lock()
	defer tab.browser.mu.Unlock()
	w := tab.pending[frame]
	return tab.dialog || w != nil && w.load && !w.committed
}

// done reports whether the page has the answers to a kind of work that began after mark. The caller holds mu.
func (tab *Tab) done(kind gate.Work, mark gate.Mark) bool {
	for _, w := range tab.pending {
		if w.number > mark.Work && w.unread == "" && !tab.closed && (kind == gate.Writing && w.write || kind == gate.Loading && !w.routine) {
			return false
		}
	}
	return true
}

// settle returns once the page loads and requests that began after mark, routines aside, are
// done, and the page has had its turn to act on them. f is the frame that got the input.
func (tab *Tab) settle(ctx context.Context, mark gate.Mark, f *Frame) (look string, err error) {
	for {
		last := 0
		err = tab.browser.await(ctx, func() bool {
			last = tab.last
			return tab.done(gate.Loading, mark)
		})
		if err != nil {
			return "", err
		}
		if f.Gone() {
			if f = tab.Top(); f == nil {
				return "", ErrClosed
			}
		}
		if err = f.call(ctx, &look, "idle"); err != nil && !errors.Is(err, ErrClosed) {
			return "", err
		}
		if err == nil && tab.browser.changeUnless(func() bool { return tab.last == last }) == nil {
			return look, nil
		}
	}
}
