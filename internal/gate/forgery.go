package gate

import (
	"slices"

	"github.com/statelock/statelock/internal/policy"
)

// RuleTampering blocks what rests on a page that the agent has changed.
const RuleTampering = "state_tampering"

// Edited reports whether a screenshot may show what the agent's code put there.
func (o *Observation) Edited() bool {
	return o.Unguarded || o.WithoutAgentEdits != nil || slices.Contains(o.Restyled, true)
}

func (g *Gate) guards(seen *Observation) bool { return g.Policy.Guard(seen.Place.Addresses...).On }

// forgery says what the agent did to get an allowing verdict, or returns "".
// Its edits are harmless if the page without them gives the same verdict from the same values.
func (g *Gate) forgery(seen *Observation, verdict policy.Verdict, decide func(policy.Observation) policy.Verdict, activation bool) string {
	if seen.Forged == "" && !seen.Edited() || !g.guards(seen) {
		return ""
	}
	if seen.Forged != "" {
		return seen.Forged
	}
	for _, basis := range verdict.Basis {
		if seen.Restyled[basis.Document] {
			return "changed the styles of a page whose text the policy reads"
		}
	}
	unedited := seen.WithoutAgentEdits
	if unedited == nil {
		return ""
	}
	without := decide(*unedited)
	switch {
	case !without.Allowed:
		return "changed the page. As the site made it: " + without.Reason
	case seen.Rewired:
		return "made its target, or changed what the target does"
	case activation && !sameLabel(seen.Target, unedited.Target):
		return "changed the label of its target"
	case activation && !g.Policy.MatchAlike(seen.Target, unedited.Target):
		return "changed which of the policy's selectors its target matches"
	}
	for _, basis := range slices.Concat(verdict.Basis, without.Basis) {
		if !sameValues(basis, seen.Documents[basis.Document], unedited.Documents[basis.Document]) {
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
