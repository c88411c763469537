package policy

import (
	"slices"

	"github.com/statelock/statelock/internal/policy/scope"
)

// Checks are the post-conditions that one action must meet.
type Checks struct {
	agent   *Agent
	due     []dueCheck
	shadows []*Checks
}

type dueCheck struct {
	*condition
	// document is the index of the document that brought the condition to bear.
	document int
}

// After returns the post-conditions that follow an action, or nil if none do.
// The page and the target before the action choose them, so that an action
// cannot escape them by leading out of the policy's scope.
func (a *Agent) After(act Action, before Observation) *Checks {
	a = a.Latest()
	if !act.Commit && !act.KeyUp {
		return nil
	}
	s := newScene(a, before, nil)
	var due []dueCheck
	for _, p := range a.policies {
		for _, page := range s.pagesOf(p) {
			for _, c := range p.post {
				if c.runs(act, s) {
					due = append(due, dueCheck{c, page.basis.Document})
				}
			}
		}
	}
	var shadows []*Checks
	for _, trial := range a.shadows {
		if checks := trial.After(act, before); checks != nil {
			shadows = append(shadows, checks)
		}
	}
	if due == nil && shadows == nil {
		return nil
	}
	return &Checks{a, due, shadows}
}

// Reads says what to read from a document at url for Judge.
func (c *Checks) Reads(url string) Reads {
	return Reads{
		Text:    slices.ContainsFunc(c.due, func(d dueCheck) bool { return d.readsText }),
		Queries: c.agent.queries(scope.ParseURL(url)),
	}
}

// Forbids reports whether a check holds only until something appears, so that
// a pass is worth little until the page has had time to show it.
func (c *Checks) Forbids() bool {
	return slices.ContainsFunc(c.due, func(d dueCheck) bool { return d.forbids })
}

// Judge judges the page after the action. A check whose frame is gone is judged
// on the top page. Final is set on a block that waiting cannot lift.
func (c *Checks) Judge(after Observation, mem Memory) (v Verdict, final bool) {
	if len(after.Documents) == 0 {
		return unobserved(Post), false
	}
	s := newScene(c.agent, after, mem)
	failed := false
	for _, d := range c.due {
		page := &s.pages[0]
		if d.document < len(s.pages) {
			page = &s.pages[d.document]
		}
		switch block, failure := d.check(&Input{scene: s, page: page}); {
		case failure == nil:
		case failure.Final:
			return block, true
		case !failed:
			v, failed = block, true
		}
	}
	if failed {
		return v, false
	}
	return s.withPassed(Verdict{Allowed: true, Reason: "No post-condition failed.", Basis: s.basis()}), false
}
