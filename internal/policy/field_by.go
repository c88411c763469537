package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// by reads a field's key of that name, once all the agent's fields are known. It names
// a placeholder or a parameter of every source's request, or else another field.
func (l *loader) by(a *Agent, f *field, name string) {
	at := f.at.Key("by")
	f.keyed, f.by = true, a.fieldNamed[name]
	if f.by != nil && f.by.query != nil {
		f.by.query.Remembered = true
	}
	inRequest := f.sources != nil && !slices.ContainsFunc(f.sources, func(op *operation) bool { return op.keyFields(name) == nil })
	switch {
	case !f.remember:
		l.fail(at, `"by" needs remember: true`)
	case inRequest && (f.by == nil || f.sources[0].lacks(pathPrefix+name) == ""):
		f.by, f.requestKey = nil, name
		for _, op := range f.sources {
			if problem := op.shapeless(op.keyFields(name)[0]); problem != "" {
				l.fail(at, "%s", problem)
			}
		}
	case f.by == nil || f.by == f:
		l.fail(at, `"by" must name another field, or a placeholder or a listed parameter of the response's request`)
	case (f.by.sources == nil) != (f.sources == nil):
		l.fail(at, `the field %q must come from the same page or answer as this one`, name)
	case f.by.holdsItems() && f.query != nil && (f.query.Read == "count" || f.query.Read == "length"):
		l.fail(at, `the field %q is a list, so this one must have an item for each of its keys`, name)
	case f.by.holdsItems() && f.query == nil && !f.holdsItems():
		l.fail(at, `the field %q is a list, so this one needs a selector, or a * in its "json", that gives an item for each of its keys`, name)
	case f.by.holdsItems() && f.query != nil:
		f.query.Read = "list"
	}
}

// keyFields returns the request's fields that "by" may mean.
func (op *operation) keyFields(name string) []string {
	listed := func(list nameList) bool { return !list.any && list.allows(name, false) }
	switch {
	case requestNameForm.MatchString(name) && op.lacks(name) == "":
		return []string{name}
	case op.lacks(pathPrefix+name) == "":
		return []string{pathPrefix + name}
	case listed(op.query):
		return []string{"request.query." + name}
	case listed(op.parameters):
		return []string{"request.json." + name, "request.form." + name}
	}
	return nil
}

// entries returns the field's values by their names in a Memory, given how to read one page or answer.
// If the keys cannot be told, the field's own name has the problem.
func (f *field) entries(read func(*field) Value) map[string]Value {
	v := read(f)
	if f.by == nil {
		return map[string]Value{f.name: v}
	}
	unkeyed := func(format string, args ...any) map[string]Value {
		return map[string]Value{f.name: {Problem: fmt.Sprintf(format, args...)}}
	}
	key := read(f.by)
	switch {
	case !key.Found:
		return unkeyed("its key %s could not be read: %s", f.by.name, cmp.Or(key.Problem, notInAnswer))
	case !f.by.holdsItems():
		return map[string]Value{KeyedName(f.name, key.Text): v}
	}
	keys, items, all := strings.Split(key.Text, listSeparator), strings.Split(v.Text, listSeparator), map[string]Value{}
	for i, key := range keys {
		item, name := v, KeyedName(f.name, key)
		if v.Found && len(keys) != len(items) {
			item = Value{Problem: fmt.Sprintf("it had %d items for the %d of %s", len(items), len(keys), f.by.name)}
		} else if v.Found {
			item.Text, item.Found = items[i], items[i] != ""
		}
		if other, twice := all[name]; twice && (other.Text != item.Text || !other.Found) {
			item = Value{Problem: "its key was given twice, with different values"}
		}
		if key != "" {
			all[name] = item
		}
	}
	return all
}
