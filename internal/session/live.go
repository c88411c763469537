package session

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/page"
	"github.com/statelock/statelock/internal/callout/review"
)

// live shows a session to reviewers. Nothing of it runs while nobody watches.
type live struct {
	*core
	takeover *takeover
	actions  *actions
	agentID  string
	viewers  atomic.Int32
}

// A viewer is one open live view.
type viewer struct {
	*live
	person, subject string
	socket          *websocket.Conn
	// shown is the top page of the tab that they see.
	shown atomic.Pointer[page.Frame]
	// queued counts their input that has yet to have its turn.
	queued atomic.Int32
}

// A liveState is all that a view shows but the picture. It is sent whenever it changes.
type liveState struct {
	Type      string    `json:"type"`
	AgentID   string    `json:"agent_id"`
	Tabs      []liveTab `json:"tabs"`
	Tab       string    `json:"tab"`
	Help      string    `json:"help"`
	SigningIn bool      `json:"signing_in"`
	// Person has control, in this view if Yours is set. Ready is set once the agent's last input is done.
	Person   string    `json:"person"`
	Yours    bool      `json:"yours"`
	Ready    bool      `json:"ready"`
	Question *question `json:"question"`
}

type liveTab struct {
	ID     string       `json:"id"`
	URL    string       `json:"url"`
	Dialog *page.Dialog `json:"dialog"`
}

const (
	maxViewers     = 5
	maxLiveMessage = 256 << 10
	liveEvery      = 100 * time.Millisecond
	liveWrite      = 10 * time.Second
	livePing       = 20 * time.Second
)

// watch is a [review.Watch]. It runs on the server's goroutine, which outlasts the session's.
func (l *live) watch(ctx context.Context, socket *websocket.Conn, who review.Person) {
	defer l.viewers.Add(-1)
	if l.viewers.Add(1) > maxViewers {
		_ = socket.Close(websocket.StatusTryAgainLater, fmt.Sprintf("%d people are already watching this session", maxViewers))
		return
	}
	v := &viewer{live: l, person: who.ID, subject: who.Subject, socket: socket}
	socket.SetReadLimit(maxLiveMessage)
	defer context.AfterFunc(l.ctx, func() {
		reason := l.life.wait().reason
		if strings.HasPrefix(reason, marker) {
			reason = "A rule or a reviewer ended it."
		}
		_ = socket.Close(websocket.StatusNormalClosure, closeReason(reason))
	})()
	open, closed := context.WithCancel(l.ctx)
	defer closed()
	l.takeover.arrived(v)
	defer l.tasks.Run(func() { l.takeover.left(v) })
	l.Logger.Info("a reviewer is watching", "reviewer", who.ID)
	l.tasks.Go(func() { v.sendStates(open) })
	l.tasks.Go(func() { v.sendPictures(open) })
	l.tasks.Go(func() { v.ping(open) })
	for {
		_, data, err := socket.Read(ctx)
		if err != nil {
			return
		}
		l.tasks.Run(func() {
			if err := v.obey(data); err != nil {
				v.tell(err.Error())
			}
		})
	}
}

// send drops a connection that does not take a message in time.
func (v *viewer) send(message []byte) {
	ctx, cancel := context.WithTimeout(context.Background(), liveWrite)
	defer cancel()
	_ = v.socket.Write(ctx, websocket.MessageText, message)
}

// tell does not wait.
func (v *viewer) tell(why string) {
	v.tasks.Go(func() {
		v.send(cdp.Encode(cdp.Object{"type": "declined", "reason": v.takeover.evidence.Redact(strings.TrimPrefix(why, "Statelock: "))}))
	})
}

// ping keeps proxies from dropping a quiet view, and finds one that has gone.
func (v *viewer) ping(open context.Context) {
	for pause(open, livePing) {
		ctx, cancel := context.WithTimeout(open, livePing)
		if v.socket.Ping(ctx) != nil && open.Err() == nil {
			_ = v.socket.CloseNow()
		}
		cancel()
	}
}

func pause(ctx context.Context, d time.Duration) (goOn bool) {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// frontTab returns the newest tab that shows anything, or nil without a tab.
func frontTab(tabs []*page.Frame) (front *page.Frame) {
	for _, f := range tabs {
		if front == nil || f.URL() != "about:blank" && f.URL() != "" {
			front = f
		}
	}
	return front
}

func (v *viewer) sendStates(open context.Context) {
	var last []byte
	var front *page.Frame
	for goOn := true; goOn; goOn = pause(open, liveEvery) {
		tabs, redact := v.browser.Tabs(), v.takeover.evidence.Redact
		// The view follows a new tab, as a browser does.
		if now := frontTab(tabs); now != front || !slices.Contains(tabs, v.shown.Load()) {
			front = now
			v.shown.Store(front)
		}
		shown := v.shown.Load()
		s := liveState{Type: "state", AgentID: v.agentID}
		for _, f := range tabs {
			tab := liveTab{f.ID, redact(f.URL()), f.Tab.Dialog()}
			if d := tab.Dialog; d != nil {
				d.Message, d.Default = redact(d.Message), redact(d.Default)
			}
			if s.Tabs = append(s.Tabs, tab); f == shown {
				s.Tab = f.ID
			}
		}
		v.takeover.describe(v, &s)
		if state := cdp.Encode(s); !bytes.Equal(state, last) {
			last = state
			v.send(state)
		}
	}
}

// sendPictures rests for as long as each picture took, so that it leaves the page most of its time.
func (v *viewer) sendPictures(open context.Context) {
	var last []byte
	var lastTab *page.Frame
	for took := time.Duration(0); pause(open, liveEvery+min(took, time.Second)); {
		f, began := v.shown.Load(), time.Now()
		if f == nil || f.Tab.Busy() {
			continue
		}
		ctx, cancel := context.WithTimeout(open, v.Settings.CDPCommandTimeout)
		jpeg := f.Picture("").Wait(ctx)
		if took = time.Since(began); jpeg != nil && (f != lastTab || !bytes.Equal(jpeg, last)) {
			if width, height, err := f.Size(ctx); err == nil {
				last, lastTab = jpeg, f
				v.send(cdp.Encode(cdp.Object{"type": "picture", "tab": f.ID, "width": width, "height": height, "jpeg": jpeg}))
			}
		}
		cancel()
	}
}
