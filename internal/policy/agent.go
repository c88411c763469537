package policy

import (
	"slices"
	"sync/atomic"

	"github.com/statelock/statelock/internal/policy/scope"
	"github.com/statelock/statelock/internal/yamlfile"
)

// An Agent holds all the policies of one agent. It is safe for concurrent use,
// and never changes unless it is a [Agent.Follower].
type Agent struct {
	policies     []*policy
	fields       []*field
	fieldNamed   map[string]*field
	requestRules []*condition
	// urlRules holds those of requestRules that name no operation, and answerRules the post-conditions on operations.
	urlRules       []*condition
	answerRules    []*condition
	operations     operations
	operationNamed map[string]*operation
	access         access
	masks          []mask
	shadows        []*Agent
	free           bool
	// origins joins those of the enforced policies, and originsWithShadows those of all.
	origins, originsWithShadows origins
	// callsOut is set if a rule makes calls, whose answers With supplies.
	callsOut bool
	answers  Answers
	// taskMembers are those that a session's task must have. On supplies the occasion.
	taskMembers []string
	occasion    Occasion

	files   []File
	sources []source
	// These are set only in a follower.
	first  *Agent
	latest *atomic.Pointer[Agent]
}

type policy struct {
	id        string
	at        yamlfile.Pos
	scope     scope.Scope
	pre, post []*condition
	// selectors are those of all its conditions.
	selectors []string
	// requestsReadText is set when a request rule reads the page's text, which
	// must then be read at every activation.
	requestsReadText bool
	keepFiles        bool
	origins          origins
	agentCode        string

	allowSynthetic, declineForms, refuse, shadow bool
}

// Governs reports whether url is in the scope of some policy.
func (a *Agent) Governs(url string) bool {
	u := scope.ParseURL(url)
	return slices.ContainsFunc(a.policies, func(p *policy) bool { return p.scope.Covers(u) })
}

// Reads says what to read from a document at url before an action.
func (a *Agent) Reads(url string, act Action) Reads {
	a = a.Latest()
	u := scope.ParseURL(url)
	readsText := func(c *condition) bool { return c.readsText && c.due(act) != never }
	return Reads{
		Queries: a.queries(u),
		// The target may be in a frame whose own address is in no scope.
		Selectors: a.Selectors(),
		Text: slices.ContainsFunc(a.policies, func(p *policy) bool {
			return ((p.requestsReadText && act.Activation) || slices.ContainsFunc(p.pre, readsText)) && p.scope.Covers(u)
		}) || slices.ContainsFunc(a.shadows, func(trial *Agent) bool { return trial.Reads(url, act).Text }),
	}
}

// Heeds reports whether some rule, a shadow's included, may be about an action, on any page.
func (a *Agent) Heeds(act Action) bool {
	a = a.Latest()
	due := func(c *condition) bool { return c.due(act) != never }
	return slices.ContainsFunc(a.policies, func(p *policy) bool { return slices.ContainsFunc(p.pre, due) || slices.ContainsFunc(p.post, due) }) ||
		slices.ContainsFunc(a.shadows, func(trial *Agent) bool { return trial.Heeds(act) })
}

// ReviewsRequests reports whether a request may wait for reviewers, who are then shown the page at its activation.
func (a *Agent) ReviewsRequests() bool {
	a = a.Latest()
	reviewed := func(c *condition) bool { return c.approvals > 0 }
	return slices.ContainsFunc(a.requestRules, reviewed) || a.operations.listing != nil && reviewed(a.operations.listing)
}

// Before judges the pre-conditions of an action. The first that fails blocks.
func (a *Agent) Before(act Action, obs Observation, mem Memory) (verdict Verdict) {
	a = a.Latest()
	if len(obs.Documents) == 0 {
		return unobserved(Pre)
	}
	s := newScene(a, obs, mem)
	s.upload = act.Upload
	defer func() { verdict.Remembered = s.recalled }()
	for _, p := range a.policies {
		for _, page := range s.pagesOf(p) {
			for _, c := range p.pre {
				if !c.runs(act, s) {
					continue
				}
				if v, failure := c.check(&Input{scene: s, page: page}); failure != nil && !s.object(c, v) {
					return v
				}
			}
			// After the action it would be too late to say so.
			for _, c := range p.post {
				if failure := s.invalidSelector(c); failure != nil && act.Activation {
					return Verdict{Reason: failure.Reason, Phase: Pre, Rule: c.name, PolicyID: p.id}
				}
			}
		}
	}
	return s.conclude(Verdict{Allowed: true, Reason: "No policy rule blocked this action.", Basis: s.basis()}, act.Activation || act.Shortcut)
}

func unobserved(phase Phase) Verdict {
	return Verdict{Phase: phase, Rule: "state_capture", Reason: "Blocked action because the page could not be read"}
}

// check runs the condition's rule. The verdict is set only with a failure.
func (c *condition) check(in *Input) (Verdict, *Failure) {
	in.condition = c
	failure := in.scene.invalidSelector(c)
	if failure == nil {
		failure = c.rule.Check(in)
	}
	if failure == nil {
		return Verdict{}, nil
	}
	return c.block(failure.Reason, in.evidence()), failure
}

func (c *condition) block(reason string, evidence map[string]any) Verdict {
	return Verdict{Reason: reason, Phase: c.phase, Rule: c.name, PolicyID: c.policy.id, Evidence: evidence}
}
