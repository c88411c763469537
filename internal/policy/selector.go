package policy

import (
	"slices"
	"strings"

	"github.com/statelock/statelock/internal/yamlfile"
)

// A Match says how a target stands to a CSS selector. It is empty if the page was not asked.
type Match string

// The answers that a page gives.
const (
	MatchesItself Match = "itself"
	// MatchesRelated means an element around the target, a part of it, or its label.
	MatchesRelated Match = "related"
	MatchesNot     Match = "no"
	MatchesInvalid Match = "invalid"
)

// selectors checks a list of selectors for the condition's target, and has them tried on every target.
func (l *loader) selectors(c *condition, at yamlfile.Pos, key string, list []string) {
	// YAML takes an unquoted #pay for a comment.
	if at.Has(key) && (len(list) == 0 || slices.ContainsFunc(list, func(s string) bool { return strings.TrimSpace(s) == "" })) {
		l.fail(at.Key(key), "%q has an empty selector; quote a selector that starts with #", key)
	}
	c.selectors, c.policy.selectors = append(c.selectors, list...), append(c.policy.selectors, list...)
}

// Selectors checks the selectors that an option lists, which Check may then give to [Input.TargetIs].
func (s *Setup) Selectors(option string, list []string) {
	s.loader.selectors(s.condition, s.options, option, list)
}

// TargetIs reports whether the action's target itself matches one of the selectors.
func (in *Input) TargetIs(selectors []string) bool { return in.scene.matches(selectors, MatchesItself) }

// Selectors returns those by which the agent's policies know a target, in shadow or not.
func (a *Agent) Selectors() (all []string) {
	a = a.Latest()
	for _, p := range a.policies {
		all = append(all, p.selectors...)
	}
	for _, trial := range a.shadows {
		all = append(all, trial.Selectors()...)
	}
	return all
}

// MatchAlike reports whether no selector of an enforced policy tells two targets apart.
func (a *Agent) MatchAlike(one, other *Target) bool {
	differs := func(selector string) bool { return one.match(selector) != other.match(selector) }
	return !slices.ContainsFunc(a.Latest().policies, func(p *policy) bool { return slices.ContainsFunc(p.selectors, differs) })
}

func (t *Target) match(selector string) Match {
	if t == nil || t.Unresolved {
		return ""
	}
	return t.Selectors[selector]
}

// matches reports whether the target stands to one of the selectors in one of these ways.
func (s *scene) matches(selectors []string, ways ...Match) bool {
	s.selected = append(s.selected, selectors...)
	return slices.ContainsFunc(selectors, func(selector string) bool { return slices.Contains(ways, s.target.match(selector)) })
}

// invalidSelector fails a condition with a selector that the browser cannot read, which would otherwise never match.
func (s *scene) invalidSelector(c *condition) *Failure {
	for _, selector := range c.selectors {
		if s.target.match(selector) == MatchesInvalid {
			return blocked("%q is no CSS selector; correct it in the policy (%s)", selector, c.entry.Pos)
		}
	}
	return nil
}
