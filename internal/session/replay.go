package session

import (
	"sync"
	"time"

	"github.com/statelock/statelock/internal/cdp"
	"github.com/statelock/statelock/internal/page"
	"github.com/statelock/statelock/internal/policy"
)

// replayClick puts a real, governed click in the place of one that agent code made.
func (s *session) replayClick(f *page.Frame) {
	if !s.takesScriptClick(f) {
		return
	}
	end := sync.OnceFunc(s.replays.begin())
	patience := time.AfterFunc(s.Settings.ReplayWait, func() {
		if !s.holds.active() {
			end()
		}
	})
	s.actions.add(func() {
		defer patience.Stop()
		defer end()
		s.checkOwed()
		ctx, cancel := f.Tab.Within(s.ctx, s.Settings.ReplayWait)
		defer cancel()
		point, err := f.AimAtScriptClick(ctx)
		if err != nil || point == nil {
			b := codeBlock(f, page.Click, "click")
			b.Verdict = policy.Block(ruleSynthetic, "Blocked a click by the agent's code because its target is not shown, so no person could click it")
			b.held = false
			s.stop(b)
			return
		}
		const method = "Input.dispatchMouseEvent"
		for _, event := range []string{"mousePressed", "mouseReleased"} {
			a := newAction(method, inputParams{Type: event, X: point.X, Y: point.Y})
			a.params = cdp.Encode(cdp.Object{"type": event, "x": point.X, "y": point.Y, "button": "left", "clickCount": 1})
			a.target, a.scripted = f.Tab.Target(), a.presses
			if !s.perform(a) {
				return
			}
		}
	})
}
