package policy

import (
	"slices"

	"github.com/statelock/statelock/internal/yamlfile"
)

// unsupported lists what a policy may name but this version does not enforce.
// Accepting one would promise a protection that is not there. Each line reads
// "part key" or "part key: value", where the part is one of policy, field, rule,
// trigger and option (of a rule).
var unsupported []string

// supported reports each unsupported key of a mapping and returns the rest.
func (l *loader) supported(n *yamlfile.Node, part string) *yamlfile.Node {
	for _, e := range n.Entries {
		for _, name := range []string{e.Key, e.Key + ": " + e.Value.Text} {
			if slices.Contains(l.unsupported, part+" "+name) {
				l.fail(e.Pos, "%q is not supported in this version", name)
				n, _ = n.Cut(e.Key)
			}
		}
	}
	return n
}
