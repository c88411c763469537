package policy

import (
	"slices"

	"github.com/statelock/statelock/internal/policy/scope"
	"github.com/statelock/statelock/internal/yamlfile"
)

// guardSpec holds a policy's keys on the agent's code, and on what follows a block.
type guardSpec struct {
	AllowSynthetic bool   `yaml:"allow_synthetic_events"`
	UntrustedForms string `yaml:"untrusted_form_submissions"`
	AgentCode      string `yaml:"agent_code"`
	OnViolation    string `yaml:"on_violation"`
}

func (l *loader) guard(a, judge *Agent, p *policy, at yamlfile.Pos, spec guardSpec) {
	l.choice(at, "untrusted_form_submissions", spec.UntrustedForms, "end_session", "decline")
	l.choice(at, "agent_code", spec.AgentCode, "guarded", "isolated", agentCodeFree)
	l.choice(at, "on_violation", spec.OnViolation, "end_session", "refuse")
	p.allowSynthetic = spec.AllowSynthetic
	p.declineForms = spec.UntrustedForms == "decline"
	p.refuse = spec.OnViolation == "refuse" && !l.enforceAll
	if p.agentCode = spec.AgentCode; p.agentCode == agentCodeFree {
		// Expressions name their fields in a check of their own, which comes first.
		l.later = append(l.later, func() { l.later = append(l.later, func() { l.checkFree(a, judge, p) }) })
	}
}

// A Guard says how the agent's code is treated on one page.
type Guard struct {
	On bool
	// DeclineForms is set when a form submission made by code is failed without
	// ending the session.
	DeclineForms bool
	// PolicyID names the first policy that turns the guard on.
	PolicyID string
}

// Guard says how the agent's code is treated at the first of the URLs that is guarded, as a frame within a guarded page is.
func (a *Agent) Guard(urls ...string) Guard {
	if a.free {
		return Guard{}
	}
	for _, url := range urls {
		if guard := a.guard(scope.ParseURL(url)); guard.On {
			return guard
		}
	}
	return Guard{}
}

// guard covers every page on the origin of a governed page, since code there acts with the same cookies.
func (a *Agent) guard(u scope.URL) Guard {
	guarding := a.where(func(p *policy) bool { return !p.allowSynthetic && p.scope.Covers(u) })
	// Turning the guard off is a grant, so it takes an exact match.
	exempts := func(p *policy) bool { return p.allowSynthetic && p.scope.Grants(u) }
	if guarding == nil && !slices.ContainsFunc(a.policies, exempts) {
		guarding = a.where(func(p *policy) bool { return !p.allowSynthetic && p.scope.SharesOrigin(u) })
	}
	if guarding == nil {
		return Guard{}
	}
	return Guard{On: true, PolicyID: guarding[0].id, DeclineForms: every(guarding, func(p *policy) bool { return p.declineForms })}
}

// Isolated reports whether the agent's code may run only in an isolated world. That is so unless an
// enforced policy says guarded and none says isolated, all say free, or all the agent's policies are in shadow.
func (a *Agent) Isolated() bool {
	says := func(mode string) bool {
		return slices.ContainsFunc(a.policies, func(p *policy) bool { return p.agentCode == mode })
	}
	return len(a.policies) > 0 && !a.free && (says("isolated") || !says("guarded"))
}

// Refuses reports whether the session goes on after a block at url. It never
// does after a post-condition: the action has happened, its outcome is not the
// expected one, and an agent that tried again might pay twice.
func (a *Agent) Refuses(v Verdict, url string) bool {
	a = a.Latest()
	if v.Phase == Post {
		return false
	}
	deciding := a.where(func(p *policy) bool { return p.id == v.PolicyID })
	if v.PolicyID == "" {
		u := scope.ParseURL(url)
		if deciding = a.where(func(p *policy) bool { return p.scope.Covers(u) }); deciding == nil {
			deciding = a.policies
		}
		if len(deciding) == 0 {
			return len(a.shadows) > 0 && !slices.ContainsFunc(a.shadows, func(trial *Agent) bool { return !trial.Refuses(v, url) })
		}
	}
	return deciding != nil && every(deciding, func(p *policy) bool { return p.refuse })
}

func (a *Agent) where(keep func(*policy) bool) []*policy {
	var kept []*policy
	for _, p := range a.policies {
		if keep(p) {
			kept = append(kept, p)
		}
	}
	return kept
}

func every(policies []*policy, holds func(*policy) bool) bool {
	return !slices.ContainsFunc(policies, func(p *policy) bool { return !holds(p) })
}
