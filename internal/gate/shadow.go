package gate

import (
	"maps"
	"slices"

	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/policy/scope"
)

// shadow returns what policies with mode: shadow would have blocked of an allowed
// action, and had not yet of its gesture or download.
func (g *Gate) shadow(a *Action) (blocks []policy.Verdict) {
	if g.Policy.Shadows() == nil || a.inquiry == nil {
		return nil
	}
	if a.Request != nil {
		blocks = g.shadowOrigin(a.Request.URL)
		a.Verdict.Parameters = maps.Clone(a.Verdict.Parameters)
	}
	for _, trial := range g.Policy.Shadows() {
		v := a.inquiry.judge(trial, a.facts(), g.Memory.Recall())
		if a.Verdict.Parameters != nil {
			maps.Copy(a.Verdict.Parameters, v.Parameters)
		}
		// A verdict without a rule is of an event that would have been left out.
		if v = g.reserve(a, v); !v.Allowed && v.Rule != "" {
			blocks = append(blocks, v)
		}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	noted := a.clearance.shadowed
	a.clearance.shadowed = append(noted, blocks...)
	return slices.DeleteFunc(blocks, func(v policy.Verdict) bool {
		return slices.ContainsFunc(noted, func(old policy.Verdict) bool { return old.PolicyID == v.PolicyID && old.Reason == v.Reason })
	})
}

// shadowOrigin notes each origin once, since a page may load hundreds of things from it.
func (g *Gate) shadowOrigin(url string) []policy.Verdict {
	origin := scope.ParseURL(url).Origin()
	g.mu.Lock()
	noted := g.shadowed[origin]
	g.shadowed[origin] = true
	g.mu.Unlock()
	if noted {
		return nil
	}
	return g.Policy.ShadowOrigins(url)
}

// awaitOutcomes is awaitOutcome for the post-conditions that are enforced, and then for those of each shadow policy.
func (g *Gate) awaitOutcomes(p *pendingCheck) (seen *Observation, verdict policy.Verdict) {
	verdict = policy.Verdict{Allowed: true, Reason: "No post-condition failed."}
	if p.checks.Enforced() {
		if seen, verdict = g.awaitOutcome(p, p.checks); !verdict.Allowed {
			return seen, verdict
		}
	}
	var blocks []policy.Verdict
	for _, checks := range p.checks.Shadows() {
		shown, v := g.awaitOutcome(p, checks)
		if seen == nil {
			seen = shown
		}
		if !v.Allowed {
			v.PolicyID = checks.PolicyID()
			blocks = append(blocks, v)
		}
	}
	return seen, verdict.WithShadow(blocks)
}
