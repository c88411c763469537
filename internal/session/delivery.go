package session

import (
	"context"
	"strings"
	"sync/atomic"
	"time"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/page"
	"github.com/statelock/statelock/internal/browser/secrets"
	"github.com/statelock/statelock/internal/gate"
	"github.com/statelock/statelock/internal/policy"
)

// delivery tells the operator and the agent of a secret that was typed and has not reached the site.
// To both, that would look like a wrong password.
type delivery struct {
	*core
	keeper *secrets.Keeper
	// typed is the number of the action that last typed a secret, and activated that of the last activation.
	typed, activated atomic.Int64
	// untold is what the agent has yet to hear.
	untold atomic.Pointer[string]
}

// deliveryPatience is how long a page that has gone quiet may still take to send the stand-in.
const deliveryPatience = time.Second

// sent is called when a request that an activation led to has left.
func (d *delivery) sent(f *page.Frame, r gate.Request, cause activation) {
	writes := r.Method != "GET" && r.Method != "HEAD" && r.Method != "OPTIONS" && r.Line.ResourceType != "Ping"
	if int64(cause.sequence) <= d.typed.Load() || !d.keeper.Missed(secrets.Request{URL: r.URL, Body: r.Body}, writes) {
		return
	}
	// A login may take several requests, or several steps.
	d.tasks.Go(func() {
		ctx, cancel := context.WithTimeout(d.ctx, d.Settings.SettleTimeout)
		defer cancel()
		f.Effects(cause.mark).Settle(ctx)
		d.tasks.After(deliveryPatience, func() {
			if d.activated.Load() == int64(cause.sequence) {
				d.report(false)
			}
		})
	})
}

func (d *delivery) report(ended bool) {
	faults := d.keeper.Undelivered(ended)
	for _, fault := range faults {
		d.Logger.Warn("a secret was not delivered", "cause", fault)
	}
	if faults != nil {
		d.untold.Store(new(strings.Join(faults, ". ")))
	}
}

// inquiries lists the commands with which an agent finds out how its login went. It is true for those that run code.
var inquiries = map[string]bool{
	"Runtime.evaluate": true, "Runtime.callFunctionOn": true,
	"Page.captureScreenshot": false, "Page.navigate": false, "Page.reload": false,
	"Accessibility.getFullAXTree": false, "DOMSnapshot.captureSnapshot": false, "DOM.getDocument": false,
}

// interrupts declines one such command with what the agent has yet to hear. CDP has no other way to tell any client.
func (d *delivery) interrupts(c *command) bool {
	code, inquires := inquiries[c.Method]
	if !inquires {
		return false
	}
	untold := d.untold.Swap(nil)
	if untold == nil {
		return false
	}
	a := c.action(policy.Block(ruleSecret, *untold))
	a.Declined = true
	switch why := refusal(a.Verdict); {
	case d.gate.Enforce(a) != gate.Refused:
	case code:
		// Clients take a protocol error here for a lost document, and try again.
		c.answer(cdp.Message{Result: cdp.Thrown(why.Message)})
	default:
		c.answer(cdp.Message{Error: why})
	}
	return true
}
