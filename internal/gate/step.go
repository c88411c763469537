package gate

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/policy"
)

// A step holds the requests that followed from one gesture. The gate's mu guards it.
type step struct {
	// place is where its last event was released. It takes requests while it is open, and then for a moment from at.
	place Place
	open  bool
	at    time.Time
	// left is set once the agent has navigated.
	left bool
	// person made the gesture, unless the agent did.
	person *Person

	writes []*Write
	// popup is the new tab that one of them loads.
	popup Page
	// sent counts the requests that went, reads and beacons included.
	sent int
	// refused is the first write or page load that was refused, or else the first read, and refusal why.
	refused *Request
	refusal policy.Verdict
	// rejected is the last of its writes that the site turned down. Unless that was only in part, it is no longer among writes.
	rejected *Write
	// approved holds the reviews that let it happen.
	approved []*policy.Review
	// changed, if set, is closed at the next news of a write.
	changed chan struct{}
}

// follow has later requests put down to a gesture's step, until a moment after done is called.
func (g *Gate) follow(s *step, place Place) (done func()) {
	person := g.Control.person.Load()
	set := func(open bool) {
		now := g.Now()
		g.mu.Lock()
		defer g.mu.Unlock()
		g.step, s.place, s.open, s.at = s, place, open, now
		s.person = person
	}
	set(true)
	return func() { set(false) }
}

// CodeActs says that agent code operates a page, so that the agent is told of a refused request that follows.
func (g *Gate) CodeActs(place Place) {
	g.mu.Lock()
	during := g.step != nil && g.step.open
	g.mu.Unlock()
	if !during {
		g.follow(new(step), place)()
	}
}

// Navigating says that the agent sends a page elsewhere, so that what the next page sends comes of no gesture.
func (g *Gate) Navigating() {
	g.Pictures.Leaving()
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.step != nil {
		g.step.left = true
	}
}

// stepOf returns the step that a request follows from. One that follows from no gesture is a step by itself.
func (g *Gate) stepOf(a *Action) *step {
	now, from, r := g.Now(), a.place(), a.Request
	g.mu.Lock()
	defer g.mu.Unlock()
	switch s, by := g.step, r.Line.InitiatedBy; {
	case s == nil, by != evidence.BySite && by != evidence.ByUnknown:
	case !s.open && now.Sub(s.at) > g.Settings.TrustedSubmitWindow, s.left && from.Loads != s.place.Loads:
	// A worker has no tab, and a popup's first request has its cause in the opener.
	case from.Tab == "", from.Tab == s.place.Tab, r.Cause != nil && r.Cause.Place.Tab == s.place.Tab:
		return s
	}
	return new(step)
}

// noteRefusal keeps the refusal of a request for its step's outcome, and for an agent that goes on.
func (g *Gate) noteRefusal(a *Action) {
	g.mu.Lock()
	defer g.mu.Unlock()
	s := a.Request.step
	first := s.refused == nil || a.Request.Line.Matters() && !s.refused.Line.Matters()
	if first && (!s.at.IsZero() || a.Request.Line.InitiatedBy == evidence.ByAgentNavigation) {
		if s.refused, s.refusal = a.Request, a.Verdict; a.Request.Person == "" && g.Control.Person() == "" {
			g.untold = s
		}
	}
}

// TakeRefusal returns, once, the refusal of a request that the agent's present command led to, or nil.
// If that also sent a write, it is kept for the next command, since a client repeats what has failed.
func (g *Gate) TakeRefusal() (why *policy.Verdict) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if s := g.untold; s != nil && s.cameToNothing() && g.Control.Person() == "" {
		why, g.untold = new(s.refusal), nil
	}
	return why
}

// TakeRefusalOf is TakeRefusal for input that has just been released. A write may be right behind the refused request.
func (g *Gate) TakeRefusalOf(a *Action) *policy.Verdict {
	g.mu.Lock()
	s := g.untold
	due, since := s != nil && s.cameToNothing(), a.clearance.step.place.Mark
	g.mu.Unlock()
	if !due {
		return nil
	}
	ctx, cancel := context.WithTimeout(g.ctx, g.Settings.SettleTimeout)
	defer cancel()
	a.Page.Effects(since).Settle(ctx)
	return g.TakeRefusal()
}

// TakeRefusalInstead is for a later command, which is then not carried out.
func (g *Gate) TakeRefusalInstead() *policy.Verdict {
	g.mu.Lock()
	defer g.mu.Unlock()
	s := g.untold
	if g.untold = nil; s == nil {
		return nil
	}
	why, cause := s.refusal, "That request came of your last action."
	if !s.cameToNothing() {
		cause = "That request came of your last action, which sent others: do not repeat it."
	}
	why.Reason += ". " + cause + " This command was not carried out, and may be sent again"
	return &why
}

// cameToNothing reports whether a refusal kept the step from happening. Beside a refused write or page load,
// reads and beacons say nothing. A refused read may be a mere tracker, so nothing at all must have gone.
func (s *step) cameToNothing() bool {
	if s.refused == nil {
		return false
	} else if s.refused.Line.Matters() {
		return len(s.writes) == 0
	}
	return s.sent == 0
}

// blocked returns the refusal that kept the step from happening, Statelock's or the site's, if one did.
func (w *watch) blocked() (policy.Verdict, bool) {
	w.gate.mu.Lock()
	defer w.gate.mu.Unlock()
	if s := w.step; s.rejected != nil && len(s.writes) == 0 {
		return policy.Block(policy.RuleRejected, "The site turned down "+s.rejected.String()), true
	}
	return w.step.refusal, w.step.cameToNothing()
}

// shortfall names a part of the step that did not happen, although a write went. Which of them the action was for is not known.
func (w *watch) shortfall() string {
	w.gate.mu.Lock()
	defer w.gate.mu.Unlock()
	if s := w.step; s.rejected != nil {
		return fmt.Sprintf("The site turned down %s, and the page shows nothing new.", s.rejected)
	} else if s.refused != nil && s.refused.Line.Matters() {
		return fmt.Sprintf("%s was refused, and the page shows nothing new.", s.refused)
	}
	return ""
}

// unanswered returns a write of a step's that has no answer. If the page still waits for any, await returns at the next news.
func (w *watch) unanswered(now Place) (first *Write, await func(context.Context)) {
	g, s := w.gate, w.step
	g.mu.Lock()
	defer g.mu.Unlock()
	if s.changed == nil {
		s.changed = make(chan struct{})
	}
	changed, awaited := s.changed, false
	for _, w := range slices.Backward(s.writes) {
		if !w.answered {
			// Chromium tells nothing of the requests that a document leaves behind.
			first, awaited = w, awaited || !w.lost && (w.loads == now.Loads || w.inPopup)
		}
	}
	if !awaited {
		return first, nil
	}
	return first, func(ctx context.Context) {
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}
