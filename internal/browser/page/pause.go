package page

import (
	"context"
	"time"

	"github.com/statelock/statelock/internal/browser/cdp"
)

// paused answers the question for which the page has stopped. The caller holds mu.
func (t *Target) paused() {
	q := t.question
	t.question, t.stopped = nil, true
	if q == nil {
		t.browser.asked = time.Now()
		t.startDocument()
		return
	}
	t.browser.tasks.Go(func() {
		answer := t.browser.watcher.Ask(q)
		// Debugger.resume takes a faster way into the renderer, so it has to wait for this answer.
		t.Send("Runtime.evaluate", q.guard.guardCall("answer", answer), func(cdp.Message) { t.send("Debugger.resume", nil) })
	})
}

func (t *Target) resumed() {
	// A page that has stopped cannot stop again, so what it asked meanwhile has been denied.
	t.question, t.stopped = nil, false
	t.browser.pauses++
	t.browser.wake()
}

// WatchInput is called before the frame is sent the input that was last judged there.
// Once the browser has answered, lost reports whether the page never got it:
// Chromium drops all input while any page of the same process is paused.
func (f *Frame) WatchInput() (lost func(context.Context) bool) {
	b := f.browser
	b.mu.Lock()
	defer b.mu.Unlock()
	before, w := b.pauses, f.guard
	return func(ctx context.Context) bool {
		b.mu.Lock()
		suspect := time.Since(b.asked) < questionsRecur && f.guard == w && w != nil
		b.mu.Unlock()
		// The input's answer can overtake the news of a pause, but this one cannot.
		expecting := false
		if !suspect || f.Tab.Busy() || w.call(ctx, &expecting, "expecting") != nil || !expecting {
			return false
		}
		overlapped := false
		err := b.await(ctx, func() bool {
			overlapped = b.pauses != before
			for _, t := range b.bySession {
				if t.stopped {
					return false
				}
			}
			return true
		})
		return err == nil && overlapped
	}
}

// questionsRecur is how long after a question input is checked for having arrived.
const questionsRecur = 5 * time.Second

// GotInput reports whether the frame's page got the input that was last judged there.
func (f *Frame) GotInput(ctx context.Context) bool {
	expecting := false
	// A document that has gone meanwhile acted on it.
	_ = f.call(ctx, &expecting, "expecting")
	return !expecting
}
