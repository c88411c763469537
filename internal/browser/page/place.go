package page

import (
	"context"
	"time"

	"github.com/statelock/statelock/internal/gate"
)

// What else makes a Frame a gate.Page.

// Place returns how the frame stands now.
func (f *Frame) Place() gate.Place {
	return gate.Place{Mark: f.Tab.Mark(), Tab: f.Tab.ID, URL: f.URL(), Addresses: f.Addresses(), Top: f.IsTop(), Busy: f.Tab.Busy(), Gone: f.Gone()}
}

// Subject describes the target of the frame's last observation with a lock.
func (f *Frame) Subject(ctx context.Context) (s gate.Subject, err error) {
	err = f.call(ctx, &s, "subject")
	return s, err
}

// Pause stops the clock of Within and Recent, as a dialog does, until resume is called.
// Its context also ends once the tab has closed, or shows another document.
func (f *Frame) Pause(parent context.Context) (ctx context.Context, resume func()) {
	ctx, cancel := context.WithCancel(parent)
	b, tab := f.browser, f.Tab
	b.mu.Lock()
	defer b.mu.Unlock()
	tab.reviews++
	loads := tab.loads
	b.tasks.Go(func() {
		defer cancel()
		_ = b.await(ctx, func() bool { return tab.closed || tab.loads != loads })
	})
	return ctx, func() {
		cancel()
		b.mu.Lock()
		defer b.mu.Unlock()
		tab.reviews--
		tab.dialogClosed = time.Now()
	}
}

// effects follows what an action in a frame has led to.
type effects struct {
	frame *Frame
	since gate.Mark
	// look is from the last Settle. shown and batch say what the last Observe saw.
	look  string
	shown *Frame
	batch int
}

// Effects follows the page loads and requests that begin after a moment.
func (f *Frame) Effects(since gate.Mark) gate.Effects { return &effects{frame: f, since: since} }

func (e *effects) Settle(ctx context.Context) { e.look, _ = e.frame.Tab.settle(ctx, e.since, e.frame) }

func (e *effects) Pending(kind gate.Work) bool {
	return e.frame.browser.changeUnless(func() bool { return e.frame.Tab.done(kind, e.since) }) != nil
}

func (e *effects) Await(ctx context.Context, kind gate.Work) {
	_ = e.frame.browser.await(ctx, func() bool { return e.frame.Tab.done(kind, e.since) })
}

func (e *effects) Observe(ctx context.Context, plan gate.Plan) (seen *gate.Observation, err error) {
	e.shown = nil
	// A frame that has gone leaves its tab to show the outcome, and a popup its opener.
	frames := []*Frame{e.frame, e.frame.Tab.Top()}
	if opener := e.frame.Tab.opener; opener != nil {
		frames = append(frames, opener.Top())
	}
	for _, f := range frames {
		if f == nil {
			continue
		}
		if seen, e.batch, err = f.observe(ctx, plan); err == nil {
			e.shown, seen.Look = f, e.look
			return seen, nil
		} else if !f.Gone() {
			break
		}
	}
	return nil, err
}

func (e *effects) AwaitChange(ctx context.Context) {
	if e.shown == nil {
		<-ctx.Done()
		return
	}
	// A failure means a new document, which is a change too.
	_ = e.shown.call(ctx, nil, "changed", e.batch)
}
