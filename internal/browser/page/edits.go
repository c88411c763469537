package page

import (
	"context"

	"github.com/statelock/statelock/internal/browser/cdp"
)

// Edit sends a command of the agent's that edits the DOM, or with styles set a
// style sheet, and has the guards of the target's frames count it as the agent's.
// No script makes such a change, so it has no stack that could tell.
func (t *Target) Edit(ctx context.Context, styles bool, send func()) {
	t.browser.mu.Lock()
	var guards []*world
	for _, f := range t.browser.frames {
		if f.target == t && f.guard != nil {
			guards = append(guards, f.guard)
		}
	}
	t.editing++
	t.trace()
	t.browser.mu.Unlock()
	send()
	if styles {
		for _, w := range guards {
			t.send("Runtime.evaluate", w.guardCall("restyle"))
		}
	}
	// The guard announces the changes as the command ends, which is before this is answered.
	done := make(chan struct{})
	t.Send("Runtime.evaluate", cdp.Object{"expression": "0"}, func(cdp.Message) {
		t.browser.mu.Lock()
		t.editing--
		t.browser.mu.Unlock()
		close(done)
	})
	select {
	case <-done:
	case <-ctx.Done():
	}
}
