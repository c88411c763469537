package session

import (
	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/credentials"
	"github.com/statelock/statelock/internal/gate"
	"github.com/statelock/statelock/internal/policy"
)

// cookies answers a read of the browser's cookies with those that cookie_access allows.
func (h *agentHTTP) cookies(c *command) {
	a := c.action(policy.Block("cookie_export",
		"Declined to give the agent cookies, with which it could act outside Statelock; cookie_access in its policy can allow some"))
	a.Declined, a.Page = true, nil
	if !h.Policy.ReadsCookies() {
		c.enforce(a)
		return
	}
	c.send(c.Params, func(m cdp.Message) {
		if m.Error != nil {
			c.relay(m)
			return
		}
		h.gate.Go(func() {
			filtered, given, withheld, err := credentials.Cookies(m.Result, h.Policy.AllowsCookie)
			if err != nil {
				c.decline("the browser's cookies could not be read: %v", err)
				return
			}
			a.Verdict = policy.Verdict{
				Allowed: true, Reason: "Gave the agent the cookies that cookie_access allows.",
				Evidence: map[string]any{"cookies_given": given, "cookies_withheld": withheld},
			}
			if h.gate.Enforce(a) == gate.Released {
				c.answer(cdp.Message{Result: filtered})
			}
		})
	})
}
