package yamlfile

import (
	"slices"
	"strconv"
	"strings"
)

// Canonical returns a text that is equal for two values that differ only in
// layout, comments, quoting and the order of keys.
func (n *Node) Canonical() string {
	var parts []string
	switch n.Kind {
	case Scalar:
		return strconv.Quote(n.Text)
	case List:
		for _, item := range n.Items {
			parts = append(parts, item.Canonical())
		}
		return "[" + strings.Join(parts, ",") + "]"
	case Mapping:
		for _, e := range n.Entries {
			parts = append(parts, strconv.Quote(e.Key)+":"+e.Value.Canonical())
		}
		slices.Sort(parts)
		return "{" + strings.Join(parts, ",") + "}"
	default:
		return "null"
	}
}
