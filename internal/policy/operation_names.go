package policy

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/statelock/statelock/internal/policy/params"
	"github.com/statelock/statelock/internal/policy/scope"
	"github.com/statelock/statelock/internal/yamlfile"
)

// A nameList is an operation's query or parameters. The zero one allows no name.
type nameList struct {
	any   bool
	names []listedName
}

type listedName struct {
	// written is the name as a path, such as lines.*.amount, and given as it stands, which a key in JSON may be.
	written, given string
	// form is nil for a name without a wildcard.
	form *regexp.Regexp
	// values is nil unless the name is pinned. In a query, patterns holds the same with their placeholders.
	values   []string
	patterns []scope.Path
}

// nameList reads one. shapes, if set, gains the placeholders of its pinned values.
func (l *loader) nameList(n *yamlfile.Node, key string, shapes map[string]string) (list nameList) {
	switch {
	case n == nil:
		return list
	case n.Kind == yamlfile.Scalar && n.Text == "any":
		return nameList{any: true}
	case n.Kind != yamlfile.List:
		l.fail(n.Pos, "%q must be a list of names, such as [amount, currency: [EUR, USD]], or any", key)
	}
	for _, item := range n.Items {
		if item.Kind == yamlfile.Scalar {
			list.names = append(list.names, newListedName(item.Text))
		} else if item.Kind != yamlfile.Mapping {
			l.fail(item.Pos, "write a name, or name: [values]; a name with brackets needs quotes")
		}
		for _, e := range item.Entries {
			list.names = append(list.names, l.pin(e, shapes))
		}
	}
	return list
}

func (l *loader) pin(e yamlfile.Entry, shapes map[string]string) listedName {
	name := newListedName(e.Key)
	if shapes != nil && name.form != nil {
		l.fail(e.Pos, "a pinned name in the query is part of the address, so it takes no wildcard")
	}
	for _, value := range itemsOf(e.Value) {
		if value.Kind != yamlfile.Scalar {
			l.fail(value.Pos, `%q needs one value or a list of them; for the empty one write ""`, e.Key)
		}
		if name.values = append(name.values, value.Text); shapes == nil {
			continue
		}
		pattern, err := scope.ParsePath(value.Text)
		if err != nil {
			l.fail(value.Pos, "%v", err)
		}
		name.patterns = append(name.patterns, pattern)
		maps.Copy(shapes, pattern.Shapes())
	}
	return name
}

// A server may end a name at a control character, and read a bracket as nesting, which a last .** allows anyway.
const nameCharacter = `[^\[\]\x00-\x1f]`

var wildcards = strings.NewReplacer(`\.\*\*`, `(\.[^\x00-\x1f]*)?`, `\*\*`, nameCharacter+`*`, `\*`, `[^.`+nameCharacter[2:]+`*`)

func newListedName(text string) listedName {
	name := listedName{written: params.PathOf(text), given: text}
	if strings.Contains(text, "*") {
		name.form = regexp.MustCompile("^" + wildcards.Replace(regexp.QuoteMeta(name.written)) + "$")
	}
	return name
}

func (n listedName) matches(path string) bool {
	return path == n.written || path == n.given || n.form != nil && n.form.MatchString(path)
}

// allows also lets an object or an array be empty if something in it is listed.
func (list nameList) allows(path string, empty bool) bool {
	return list.any || slices.ContainsFunc(list.names, func(n listedName) bool {
		steps := strings.Split(n.written, ".")
		depth := strings.Count(path, ".") + 1
		return n.matches(path) || empty && depth < len(steps) && newListedName(strings.Join(steps[:depth], ".")).matches(path)
	})
}

func (list nameList) lists(name string) bool {
	return slices.ContainsFunc(list.names, func(n listedName) bool { return n.written == name })
}

// mayHold reports whether a request that keeps to the list can have a field: a parameter, a list of them, or a file's name or type.
func (list nameList) mayHold(field string) bool {
	path := params.PathOf(field)
	return list.allows(path, true) || list.allows(strings.TrimSuffix(strings.TrimSuffix(path, ".filename"), ".type"), false) ||
		// What an expression reads of each item has no index in its name.
		slices.ContainsFunc(list.names, func(n listedName) bool {
			return strings.HasPrefix(path, strings.Split(n.written, "*")[0]) && n.form != nil
		})
}

func (list nameList) pinned() []listedName {
	return slices.DeleteFunc(slices.Clone(list.names), func(n listedName) bool { return n.values == nil })
}

func (list nameList) pins() bool { return len(list.pinned()) > 0 }
