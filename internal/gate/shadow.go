package gate

import (
	"cmp"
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
		blocks = g.shadowOrigin(a.Request)
		a.Verdict.Parameters = maps.Clone(a.Verdict.Parameters)
	}
	for _, trial := range g.Policy.Shadows() {
		v := a.inquiry.judge(trial, a.facts(), g.Memory.Recall())
		if a.Verdict.Parameters != nil {
			maps.Copy(a.Verdict.Parameters, v.Parameters)
		}
		if a.Verdict.Summary.Operations == nil && a.Request != nil {
			a.Verdict.Summary = v.Summary
		}
		// A verdict without a rule is of an event that would have been left out.
		if v = g.reserve(a, v); !v.Allowed && v.Rule != "" && !v.Quiet {
			blocks = append(blocks, v)
		} else if v.Allowed && v.Expects != nil {
			a.Request.shadows = append(a.Request.shadows, v.Expects)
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
func (g *Gate) shadowOrigin(r *Request) []policy.Verdict {
	blocks, origin := g.Policy.Origins().InShadow(r.URL, r.IsAsset(r.Line.ResourceType)), scope.ParseURL(r.URL).Origin()
	g.mu.Lock()
	defer g.mu.Unlock()
	if blocks == nil || g.shadowed[origin] {
		return nil
	}
	g.shadowed[origin] = true
	return blocks
}

// awaitOutcomes watches for the post-conditions that are enforced, and then for those of each shadow policy.
func (g *Gate) awaitOutcomes(p *pendingCheck) outcome {
	o := outcome{verdict: policy.Verdict{Allowed: true, Reason: "No post-condition failed."}}
	if p.checks.Enforced() {
		if o = g.watch(p, p.checks).outcome(); !o.verdict.Allowed || o.unknown != "" {
			return o
		}
	}
	var blocks []policy.Verdict
	for _, checks := range p.checks.Shadows() {
		trial := g.watch(p, checks).outcome()
		// What became of the action's requests is the same for every policy.
		if !p.checks.Enforced() && (trial.unknown != "" || trial.verdict.Phase == policy.Pre) {
			if trial.unknown != "" {
				trial.verdict = o.verdict
			}
			return trial
		}
		if o.seen = cmp.Or(o.seen, trial.seen); !trial.verdict.Allowed {
			trial.verdict.PolicyID = checks.PolicyID()
			blocks = append(blocks, trial.verdict)
		}
	}
	o.verdict = o.verdict.WithShadow(blocks)
	return o
}
