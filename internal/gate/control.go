package gate

import (
	"context"
	"strings"
	"sync/atomic"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/policy"
)

// A Person has the browser in the agent's place.
type Person struct {
	// Subject is set if they signed in at the identity provider.
	ID, Subject string
	// Confirm shows them a request, and reports whether they want it sent. It returns when ctx ends.
	Confirm func(ctx context.Context, shown evidence.Intent) bool
}

// control says who has the browser. A person's input and requests take the same steps as
// the agent's, but a block is only declined, and the agent is not told of it.
type control struct {
	gate   *Gate
	person atomic.Pointer[Person]
}

// Give passes control to a person, or with nil back to the agent. Call it in a turn.
func (c *control) Give(p *Person) { c.person.Store(p) }

// Person returns who has control, or "" if the agent does.
func (c *control) Person() string {
	if p := c.person.Load(); p != nil {
		return p.ID
	}
	return ""
}

// behind returns the person who has control, or whose input led to a request after they handed back. It may be nil.
func (c *control) behind(a *Action) *Person {
	c.gate.mu.Lock()
	defer c.gate.mu.Unlock()
	if a.Request != nil && a.Request.step.person != nil {
		return a.Request.step.person
	}
	return c.person.Load()
}

// excuses reports whether a block is only declined since a person has control. What the agent's code is known to have done is not.
func (c *control) excuses(a *Action) bool {
	return c.Person() != "" && !a.ByAgentCode && (a.Request == nil || a.Request.Line.InitiatedBy != evidence.ByAgentCode)
}

// typesCode reports whether a person is at a field for any kind of code. What an agent types there is as likely a product's.
func (c *control) typesCode(t *policy.Target) bool {
	return c.Person() != "" && t != nil && t.TagName == "INPUT" &&
		strings.Contains(strings.ToLower(t.ID+" "+t.Label+" "+t.AriaLabel+" "+strings.Join(t.Names, " ")), "code")
}

// confirmed has the person confirm a request that is theirs alone to send, since a timer of the agent's could have sent it.
func (c *control) confirmed(wanted context.Context, a *Action, v policy.Verdict) policy.Verdict {
	if !v.ForPerson || !v.Allowable() {
		return v
	}
	defer c.gate.Unfinished.Begin()()
	ctx, cancel := context.WithCancel(wanted)
	defer cancel()
	defer context.AfterFunc(c.gate.open, cancel)()
	if a.Page != nil {
		var resume func()
		ctx, resume = a.Page.Pause(ctx)
		defer resume()
	}
	shown := evidence.Intent{Params: a.Request.shownParams(v.Summary.Operations), State: new(evidence.State)}
	if p := c.person.Load(); p != nil && p.Confirm(ctx, shown) {
		a.Request.Line.Confirmed = true
		return v
	}
	a.Declined = true
	return v.Unconfirmed(a.Request.Person)
}
