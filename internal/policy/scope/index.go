package scope

import (
	"cmp"
	"slices"
	"strings"
)

// An Index finds the templates that some server might take a URL for, in a time that
// does not grow with their number. The zero Index is empty.
type Index struct{ root node }

type node struct {
	next map[string]*node
	// here lists the templates that end at the node, and below those that go on with **.
	here, below []entry
}

type entry struct {
	id int
	// respelt is set if only another spelling of the template leads here, such as one without its format suffix.
	respelt bool
}

func (u URL) segments(spelling string) []string {
	return strings.Split(strings.TrimSuffix(u.origin(u.site())+spelling, "/"), "/")
}

// Add gives a template a number.
func (x *Index) Add(t Template, id int) {
	var path []string
	for _, s := range t.Path {
		if s.name != "" {
			s.text = anySegment
		}
		path = append(path, s.text)
	}
	u := ParseURL(t.Origin() + strings.Join(path, "/"))
	for _, spelling := range u.Spellings() {
		at := &x.root
		for _, key := range u.segments(spelling) {
			if at.next == nil {
				at.next = map[string]*node{}
			}
			at.next[key] = cmp.Or(at.next[key], new(node))
			at = at.next[key]
		}
		if e := (entry{id, !slices.Contains(u.paths, spelling)}); t.rest {
			at.below = append(at.below, e)
		} else {
			at.here = append(at.here, e)
		}
	}
}

// Near returns the numbers in order. /invoices is a write to /invoices.csv, but another thing to read.
func (x *Index) Near(u URL, write bool) (ids []int) {
	take := func(entries []entry) {
		for _, e := range entries {
			if write || !e.respelt {
				ids = append(ids, e.id)
			}
		}
	}
	var walk func(at *node, rest []string)
	walk = func(at *node, rest []string) {
		if at == nil {
			return
		} else if take(at.below); len(rest) == 0 {
			take(at.here)
			return
		}
		if walk(at.next[rest[0]], rest[1:]); rest[0] != anySegment {
			walk(at.next[anySegment], rest[1:])
		}
	}
	for _, spelling := range u.Spellings() {
		walk(&x.root, u.segments(spelling))
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}
