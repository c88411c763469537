package gate

import (
	"cmp"
	"maps"
	"slices"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/input"
	"github.com/statelock/statelock/internal/policy"
)

// What a page asks about in the middle of an event. These run beside the turns,
// whose current action may be what the page has stopped for.

const methodJudgeAgain = "Statelock.judgeAgain"

// lock is what the gate knows of the guard's lock.
type lock struct {
	// armed is the last action that was released with it, and releasing is set until the browser has answered that.
	armed     *Action
	releasing bool
	// changes counts those that agent code has made to form controls.
	changes int
}

// Change judges and records a form control that agent code has set.
func (g *Gate) Change(a *Action) Result {
	g.mu.Lock()
	g.lock.changes++
	g.mu.Unlock()
	a.Method, a.clearance = "Statelock.formChange", new(clearance)
	g.Pictures.forget()
	result := g.answer(a)
	if result == Released {
		g.Pictures.owe(a, a.Seen.Place.Mark)
		g.CodeActs(a.Seen.Place)
	}
	return result
}

// JudgeAgain judges real input for which the lock no longer vouches, on the page as it is at that instant.
// covered is set if it is still the event that the lock was armed for, and decisive if a block keeps all of it from the page.
func (g *Gate) JudgeAgain(a *Action, covered, decisive bool) Result {
	a.Method, a.clearance = methodJudgeAgain, new(clearance)
	tab := a.place().Tab
	var judged *Observation
	g.mu.Lock()
	first := g.lock.armed
	// The click that a tap leads to comes after the browser has answered. No other input gets what an earlier gesture was granted.
	if first != nil && (g.lock.releasing || covered && first.Seen.Page == a.Page) {
		a.clearance = first.clearance
	}
	if first != nil && g.lock.releasing && first.Seen.Place.Tab == tab {
		a.Key, a.KeyUp, a.OtherNames = first.Key, first.KeyUp, first.OtherNames
		if first.standing == input.RestOfEnter {
			a.standing = first.standing
		}
		judged = cmp.Or(first.seenAgain, first.Seen)
		first.questioned.Store(true)
	}
	g.mu.Unlock()

	a.unrecorded = func() bool { return judged != nil && showSame(judged, a.Seen) }
	result := g.answer(a)

	g.mu.Lock()
	defer g.mu.Unlock()
	if judged != nil && g.lock.armed == first && g.lock.releasing && a.standing != input.RestOfEnter {
		if first.denied = result != Released && decisive; first.denied {
			first.clearance.refusal = a.Verdict
		} else if result == Released && a.Activation {
			// Post-conditions follow what was really activated.
			first.seenAgain = a.Seen
		}
	}
	return result
}

func (g *Gate) answer(a *Action) Result {
	a.Kind, a.Part, a.Aim, a.Paused = evidence.KindSynthetic, input.Whole, input.Aim{Asked: true}, true
	a.plan = g.planFor(a, true)
	return g.pass(g.open, a)
}

// showSame reports whether one record stands for both.
func showSame(a, b *Observation) bool {
	same := sameLabel(a.Target, b.Target) && (a.Target == nil || maps.Equal(a.Target.Selectors, b.Target.Selectors))
	return same && slices.EqualFunc(a.Documents, b.Documents, func(a, b policy.Document) bool {
		return a.URL == b.URL && slices.Equal(a.Markup, b.Markup) && maps.Equal(a.Readings, b.Readings)
	})
}
