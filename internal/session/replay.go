package session

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/page"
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

// A heldAnswer is the answer to agent code, waiting for the clicks that the code made.
type heldAnswer struct {
	session string
	// worlds has the id of the code's world, and of the site's if that one stands in for it.
	worlds [2]int
	give   func()
}

// afterReplays gives the answer to code that ran in w once its clicks are done, or its document is about to go.
func (s *session) afterReplays(c *command, w page.World, give func()) {
	held := &heldAnswer{c.Session, [2]int{w.ID, c.target.SiteWorld(w.ID)}, sync.OnceFunc(give)}
	s.heldAnswers.Store(held, nil)
	s.replays.after(func() {
		held.give()
		s.heldAnswers.Delete(held)
	})
}

// answerAhead gives held answers ahead of an event that tells of their world's end, on which clients would fail them.
func (s *session) answerAhead(m cdp.Message) {
	var e struct {
		Session string `json:"sessionId"`
		World   int    `json:"executionContextId"`
	}
	for key := range s.heldAnswers.Range {
		held := key.(*heldAnswer)
		if cdp.Decode(m.Params, &e) == nil && held.session == cmp.Or(e.Session, m.Session) && (e.World == 0 || slices.Contains(held.worlds[:], e.World)) {
			held.give()
		}
	}
}
