package session

import (
	"cmp"
	"slices"
	"sync"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/page"
	"github.com/statelock/statelock/internal/input"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/tasks"
)

// scriptClicks puts real, governed clicks in the place of those that agent code makes.
type scriptClicks struct {
	*core
	actions  *actions
	refusals *refusals
	// waiting counts those that have yet to be made, and answers has a *heldAnswer for each command that waits for them.
	waiting tasks.Count
	answers sync.Map
}

func (s *scriptClicks) replay(f *page.Frame) {
	point := new(input.Point)
	event := func(kind string) *action {
		a := newAction(f.Tab.Target(), input.Parse(input.MouseMethod, input.Params{Type: kind}), nil)
		a.Aim.Point = point
		return a
	}
	press, release := event("mousePressed"), event("mouseReleased")
	if !s.actions.arrive(press, &release.Action) {
		s.gate.InTurn(func() {
			ctx, cancel := f.Within(s.ctx, s.Settings.CDPCommandTimeout)
			defer cancel()
			_ = f.DropScriptClick(ctx) // It fails when the document has gone, and the click with it.
		})
		return
	}
	press.Check = func(v policy.Verdict) policy.Verdict {
		if !press.Seen.Scripted {
			return policy.GuardBlock(ruleSynthetic, "Blocked a click by the agent's code because another element covers its target")
		}
		return v
	}
	end := sync.OnceFunc(s.waiting.Begin())
	patience := s.tasks.After(s.Settings.ReplayWait, func() {
		if !s.gate.InReview() {
			end()
		}
	})
	s.gate.AfterInput(func() {
		defer patience.Stop()
		defer end()
		ctx, cancel := f.Within(s.ctx, s.Settings.ReplayWait)
		defer cancel()
		found, err := f.AimAtScriptClick(ctx)
		if err != nil || found == nil {
			a := codeBlock(f, page.Click, "click")
			a.Paused, a.Verdict = false, policy.GuardBlock(ruleSynthetic, "Blocked a click by the agent's code because its target is not shown, so no person could click it")
			s.refusals.block(f, a)
			return
		}
		*point = *found
		press.Params = cdp.Encode(cdp.Object{"type": "mousePressed", "x": point.X, "y": point.Y, "button": "left", "clickCount": 1})
		release.Params = cdp.With(press.Params, cdp.Object{"type": "mouseReleased"})
		if s.actions.perform(press) {
			s.actions.perform(release)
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

// answerAfter gives the answer to code that ran in w once its clicks are done, or its document is about to go.
func (s *scriptClicks) answerAfter(c *command, w page.World, give func()) {
	held := &heldAnswer{c.Session, [2]int{w.ID, c.target.SiteWorld(w.ID)}, sync.OnceFunc(give)}
	s.answers.Store(held, nil)
	s.waiting.AtZero(func() {
		held.give()
		s.answers.Delete(held)
	})
}

// answerAhead gives held answers ahead of an event that tells of their world's end, on which clients would fail them.
func (s *scriptClicks) answerAhead(m cdp.Message) {
	var e struct {
		Session string `json:"sessionId"`
		World   int    `json:"executionContextId"`
	}
	for key := range s.answers.Range {
		held := key.(*heldAnswer)
		if cdp.Decode(m.Params, &e) == nil && held.session == cmp.Or(e.Session, m.Session) && (e.World == 0 || slices.Contains(held.worlds[:], e.World)) {
			held.give()
		}
	}
}
