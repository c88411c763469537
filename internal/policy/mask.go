package policy

import (
	"slices"
	"strings"

	"github.com/statelock/statelock/internal/policy/scope"
	"github.com/statelock/statelock/internal/yamlfile"
)

// A mask is what one policy blacks out in screenshots, whatever its mode.
type mask struct {
	scope     scope.Scope
	selectors []string
}

func (l *loader) mask(a *Agent, p *policy, n *yamlfile.Node, selectors []string) {
	_, given := n.Cut("mask")
	if given == nil {
		return
	}
	// YAML takes an unquoted #iban for a comment, which leaves nothing to mask.
	if given.Kind == yamlfile.Null || slices.ContainsFunc(selectors, func(s string) bool { return strings.TrimSpace(s) == "" }) || len(selectors) < len(given.Items) {
		l.fail(n.Pos.Key("mask"), `"mask" has an empty selector; quote a selector that starts with #`)
	}
	if len(selectors) > 0 {
		a.masks = append(a.masks, mask{p.scope, selectors})
	}
}

// Masks returns the selectors to black out in a frame, given its address and those of the frames around it.
func (a *Agent) Masks(urls []string) (selectors []string) {
	for _, m := range a.masks {
		if slices.ContainsFunc(urls, func(url string) bool { return m.scope.Covers(scope.ParseURL(url)) }) {
			selectors = append(selectors, m.selectors...)
		}
	}
	return selectors
}

// Unredacted returns the names of the fields with redact: false.
func (a *Agent) Unredacted() (names []string) {
	for _, f := range a.fields {
		if f.unredacted {
			names = append(names, f.name)
		}
	}
	return names
}
