package session

import (
	"slices"

	"github.com/statelock/statelock/internal/browser/page"
	"github.com/statelock/statelock/internal/policy"
)

const ruleTampering = "state_tampering"

// forgery says what the agent did to get an allowing verdict, or returns "".
// Its edits are harmless if the page without them gives the same verdict from the same values.
// a is nil after an action.
func (s *session) forgery(sight *page.Sight, verdict policy.Verdict, decide func(policy.Observation) policy.Verdict, a *action) string {
	if sight.Forged == "" && sight.Honest == nil && !slices.Contains(sight.Restyled, true) || !s.guard(sight.Frame()).On {
		return ""
	}
	if sight.Forged != "" {
		return sight.Forged
	}
	for _, basis := range verdict.Basis {
		if sight.Restyled[basis.Document] {
			return "changed the styles of a page whose text the policy reads"
		}
	}
	if sight.Honest == nil {
		return ""
	}
	honest := decide(*sight.Honest)
	switch {
	case !honest.Allowed:
		return "changed the page. As the site made it: " + honest.Reason
	case a != nil && sight.Rewired:
		return "made its target, or changed what the target does"
	case a != nil && a.Activation && !sameLabel(sight.Target, sight.Honest.Target):
		return "changed the label of its target"
	}
	for _, basis := range slices.Concat(verdict.Basis, honest.Basis) {
		if !sameValues(basis, sight.Documents[basis.Document], sight.Honest.Documents[basis.Document]) {
			return "changed a value that the policy reads"
		}
	}
	return ""
}

func sameLabel(a, b *policy.Target) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Text == b.Text && a.AriaLabel == b.AriaLabel && slices.Equal(a.Names, b.Names)
}

func sameValues(basis policy.Basis, a, b policy.Document) bool {
	read := func(doc policy.Document) []policy.Marked {
		return slices.DeleteFunc(slices.Clone(doc.Markup), func(m policy.Marked) bool { return !slices.Contains(basis.Keys, m.Key) })
	}
	differs := func(query int) bool { return a.Readings[query] != b.Readings[query] }
	return slices.Equal(read(a), read(b)) && !slices.ContainsFunc(basis.Queries, differs)
}
