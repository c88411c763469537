package session

import (
	"maps"
	"slices"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/page"
	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/policy/scope"
)

// shadowState is what a session keeps for its policies with mode: shadow.
type shadowState struct {
	// pressed holds the blocks noted at the last press, which its release does not repeat.
	pressed []policy.Verdict
	// origins holds those already noted as outside allowed_origins.
	origins map[string]bool
	usage   policy.Usage
}

// shadowAction returns what shadow policies would have blocked of an action that is allowed.
func (s *session) shadowAction(a *action) []policy.Verdict {
	var blocks []policy.Verdict
	for _, trial := range s.Policy.Shadows() {
		v := a.inquiry.before(trial, a.sight, a.sight.Observation, s.remembered())
		// A click or a key is counted at its first event.
		if !a.releases && !a.KeyUp && !a.char && !a.aim.Asked {
			v = s.reserve(v, &clearance{})
		}
		if !v.Allowed {
			blocks = append(blocks, v)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if a.presses {
		s.shadow.pressed = blocks
	} else if a.releases || a.KeyUp {
		blocks = slices.DeleteFunc(blocks, func(v policy.Verdict) bool {
			return slices.ContainsFunc(s.shadow.pressed, func(noted policy.Verdict) bool { return noted.PolicyID == v.PolicyID && noted.Reason == v.Reason })
		})
		s.shadow.pressed = nil
	}
	return blocks
}

// settleAll is settle for the post-conditions that are enforced, and then for those of each shadow policy.
func (s *session) settleAll(after *aftermath) (sight *page.Sight, look string, verdict policy.Verdict) {
	verdict = policy.Verdict{Allowed: true, Reason: "No post-condition failed."}
	if after.checks.Enforced() {
		if sight, look, verdict = s.settle(after); !verdict.Allowed {
			return sight, look, verdict
		}
	}
	var blocks []policy.Verdict
	for _, checks := range after.checks.Shadows() {
		trial := *after
		trial.checks = checks
		seen, seenLook, v := s.settle(&trial)
		if sight == nil {
			sight, look = seen, seenLook
		}
		if !v.Allowed {
			v.PolicyID = checks.PolicyID()
			blocks = append(blocks, v)
		}
	}
	return sight, look, verdict.WithShadow(blocks)
}

// shadowRequest records a request that goes out although a shadow policy would have
// blocked it. It returns the verdict with the parameters that those policies read.
func (s *session) shadowRequest(f *page.Frame, request policy.Request, locked *policy.Observation, enforced policy.Verdict) policy.Verdict {
	if !enforced.Allowed || s.Policy.Shadows() == nil {
		return enforced
	}
	var blocks []policy.Verdict
	read := map[string]any{}
	maps.Copy(read, enforced.Parameters)
	for _, v := range s.shadowVerdicts(f, request, locked) {
		maps.Copy(read, v.Parameters)
		if v = s.reserve(v, &clearance{}); !v.Allowed {
			blocks = append(blocks, v)
		}
	}
	if enforced.Parameters = read; blocks == nil {
		return enforced
	}
	intent := evidence.Intent{
		Method: "Statelock.request", Kind: evidence.KindSynthetic, Verdict: enforced.WithShadow(blocks),
		Params: cdp.Encode(cdp.Object{"method": request.Method, "url": request.URL}),
	}
	if f != nil {
		intent.State = &evidence.State{URL: f.URL(), TargetID: f.Tab.ID}
	}
	s.record(intent, false)
	return enforced
}

func (s *session) shadowVerdicts(f *page.Frame, request policy.Request, locked *policy.Observation) (verdicts []policy.Verdict) {
	memory, q := s.remembered(), s.inquiryOnRequest(f)
	s.mu.Lock()
	// A page may load hundreds of things from one origin.
	if origin := scope.ParseURL(request.URL).Origin(); !s.shadow.origins[origin] {
		if s.shadow.origins == nil {
			s.shadow.origins = map[string]bool{}
		}
		verdicts, s.shadow.origins[origin] = s.Policy.ShadowOrigins(request.URL), true
	}
	s.mu.Unlock()
	for _, trial := range s.Policy.Shadows() {
		verdicts = append(verdicts, q.decide(func() (v policy.Verdict) {
			s.mu.Lock()
			defer s.mu.Unlock()
			v, s.shadow.usage = trial.With(q).Request(request, locked, memory, s.shadow.usage)
			return v
		}))
	}
	return verdicts
}
