package policy

import (
	"maps"
	"slices"
)

// shadow takes a policy with mode: shadow out of those that are enforced, and
// returns an Agent of its own for its rules and restrictions.
func (l *loader) shadow(a *Agent, p *policy) *Agent {
	trial := &Agent{policies: []*policy{p}, fieldNamed: a.fieldNamed}
	a.policies, a.shadows = slices.DeleteFunc(a.policies, func(other *policy) bool { return other == p }), append(a.shadows, trial)
	l.later = append(l.later, func() {
		trial.fields = a.fields
		// To withhold what the policy grants would be to block.
		a.access.allCookies = a.access.allCookies || trial.access.allCookies
		a.access.cookieNames = append(a.access.cookieNames, trial.access.cookieNames...)
		a.access.cookieDomains = append(a.access.cookieDomains, trial.access.cookieDomains...)
	})
	return trial
}

// Shadows returns the agent's policies with mode: shadow, each as if it were the
// only one. The agent's own methods never block on their account.
func (a *Agent) Shadows() []*Agent { return a.Latest().shadows }

// Shadows returns the post-conditions of each policy with mode: shadow.
func (c *Checks) Shadows() []*Checks { return c.shadows }

// Enforced reports whether there are post-conditions other than those in shadow.
func (c *Checks) Enforced() bool { return c.due != nil }

// PolicyID names the policy of the first post-condition.
func (c *Checks) PolicyID() string { return c.due[0].policy.id }

// shadowsWatch reports whether a shadow policy could find fault with a request.
func (a *Agent) shadowsWatch(method, url string) bool {
	return slices.ContainsFunc(a.shadows, func(trial *Agent) bool { return trial.WatchesRequest(method, url) }) || a.Origins().InShadow(url, false) != nil
}

// WithShadow returns v with what shadow policies would have blocked, which its
// evidence lists under "shadow".
func (v Verdict) WithShadow(blocks []Verdict) Verdict {
	if len(blocks) == 0 {
		return v
	}
	list := make([]map[string]any, len(blocks))
	for i, b := range blocks {
		list[i] = map[string]any{
			"decision": "block", "violation_type": b.Phase, "rule": b.Rule, "reason": b.Reason, "policy_id": b.PolicyID, "evidence": b.Evidence,
		}
		if b.Objections != nil {
			list[i]["decision"] = "review"
		}
	}
	evidence := map[string]any{"shadow": list}
	maps.Copy(evidence, v.Evidence)
	v.Evidence = evidence
	return v
}
