package gate

import (
	"cmp"
	"strings"

	"github.com/statelock/statelock/internal/input"
	"github.com/statelock/statelock/internal/policy"
)

type gesture = input.Gesture[clearance]

// A clearance is what one gesture, request or download has been granted. All of a
// click's events share it, so that the click is asked about, reviewed and counted once.
type clearance struct {
	claims   []string
	approval *approval
	answers  answers
	// shadowed holds what shadow policies would have blocked.
	shadowed []policy.Verdict
	picture  Picture
	step     step

	// Only turns uses these. seen is the page as it was at the gesture's last event before its release.
	seen    *Observation
	refusal policy.Verdict
	pending *pendingCheck
}

// Arrive puts events that have just come into their gestures, unless the first is turned away.
func (g *Gate) Arrive(actions ...*Action) (arrival input.Arrival) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, a := range actions {
		if a.gesture, arrival = g.tracker.Take(&a.Event); arrival != input.Taken {
			break
		}
	}
	return arrival
}

// InTurn runs a job after all that came before it. Only such a job may call Input.
func (g *Gate) InTurn(job func()) { g.turns.Add(job) }

// AfterInput is InTurn for a job that must not come between an Enter and its post-conditions.
func (g *Gate) AfterInput(job func()) {
	g.InTurn(func() {
		g.confirmEnter()
		job()
	})
}

// Input takes an event that has arrived through the gate.
func (g *Gate) Input(a *Action) Result {
	a.clearance = &a.gesture.Value
	g.mu.Lock()
	a.standing, a.keyDown = g.tracker.State(a.gesture, &a.Event)
	g.mu.Unlock()
	if a.standing != input.RestOfEnter {
		g.confirmEnter()
	}
	switch {
	case g.Closed():
		return Ended
	case a.standing == input.RestOfRefused:
		a.Verdict = a.clearance.refusal
		return Refused
	case a.Page == nil:
		return PageGone
	case a.standing == input.RestOfEnter && a.place().Busy:
		return g.leaveOut(a)
	}
	if why := g.refusalFor(a); why != nil {
		a.Verdict = *why
		g.refused(a, a.Verdict)
		return Refused
	}
	// A synthesized scroll touches the page, and a question in the middle of it would lose the rest.
	a.plan = g.planFor(a, a.Part != input.Move || strings.HasPrefix(a.Method, "Input.synthesize"))
	switch result := g.pass(g.open, a); result {
	case LeftOut:
		return g.leaveOut(a)
	case Refused:
		g.refused(a, a.Verdict)
		return result
	default:
		return result
	}
}

// refusalFor tells the agent of a refused request in place of its next gesture.
// A move would not do: clients send the press behind it without waiting.
func (g *Gate) refusalFor(a *Action) *policy.Verdict {
	if a.Part == input.Move || a.Part == input.Up || a.clearance.seen != nil || g.Control.Person() != "" {
		return nil
	}
	return g.TakeRefusalInstead()
}

func (g *Gate) planFor(a *Action, lock bool) *Plan {
	return &Plan{Reads: func(url string) policy.Reads { return g.Policy.Reads(url, a.Action) }, Aim: &a.Aim, Lock: lock, Press: a.Presses()}
}

// refused tells the tracker of an event that the page did not get.
func (g *Gate) refused(a *Action, why policy.Verdict) {
	g.mu.Lock()
	defer g.mu.Unlock()
	a.clearance.refusal = why
	if pressed := g.tracker.Refused(a.gesture, &a.Event); pressed != nil {
		a.StillDown = pressed.Value.seen.Page
	}
}

// outlivesPage reports whether an event that may not happen only ends a key stroke that
// has led to another page. The release of a key that has post-conditions is not let off.
func (g *Gate) outlivesPage(a *Action) bool {
	if a.standing != input.KeyRelease || a.Activation || a.Seen == nil {
		return a.standing == input.RestOfEnter
	}
	down := a.keyDown.Value.seen
	movedOn := a.place().Loads != down.Place.Loads || a.Seen.Documents[0].URL != down.Documents[0].URL
	return movedOn && g.Policy.After(a.Action, down.Observation) == nil
}

// leaveOut records an event that the page does not get, and that is no violation.
func (g *Gate) leaveOut(a *Action) Result {
	a.Verdict = policy.Verdict{Allowed: true, Reason: "Not passed on, since the page had moved on after the key went down."}
	intent := g.intent(a)
	intent.State = nil
	if err := g.write(a, intent, false); err != nil {
		g.Unrecorded(a.Sequence, err)
		return Ended
	}
	if a.standing == input.RestOfEnter && a.KeyUp {
		a.clearance.pending.sequence = a.Sequence
		g.confirmEnter()
	}
	return LeftOut
}

// pictureOfPress finds or starts the screenshot of an event that begins an activation, or returns nil.
// Its gesture's later observations keep it, for the review of a request that they lead to.
func (g *Gate) pictureOfPress(a *Action) (picture Picture) {
	if a.Presses() && a.standing != input.RestOfEnter {
		if a.Seen.Pictured && !g.Policy.ReviewsRequests() {
			picture, a.Seen.pictureAge = a.Seen.Page.Newest()
		}
		if picture == nil {
			picture = a.Seen.Page.Picture(a.Seen.Look)
		}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	a.clearance.picture = cmp.Or(picture, a.clearance.picture)
	a.Seen.picture = a.clearance.picture
	return picture
}
