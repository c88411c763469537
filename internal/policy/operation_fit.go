package policy

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/statelock/statelock/internal/policy/params"
	"github.com/statelock/statelock/internal/policy/scope"
)

// A misfit says why a call is not an operation. Of several, the nearest makes the reason.
type misfit struct {
	why      string
	nearness int
}

const (
	otherAddress = iota
	otherMethod
	otherCall
	otherValue
	otherName
)

func (op *operation) misfit(nearness int, format string, args ...any) *misfit {
	return &misfit{fmt.Sprintf("the operation %s (%s) ", op.name, op.entry.Pos) + fmt.Sprintf(format, args...), nearness}
}

func (op *operation) hasMethod(method string) bool {
	// Servers answer HEAD by running their handler for GET.
	return op.methods == nil || slices.Contains(op.methods, method) || method == "HEAD" && slices.Contains(op.methods, "GET")
}

// fit returns nil if the input's call is exactly its operation, and then gives the call its placeholders' values.
func (in *Input) fit(methods []string) *misfit {
	r := in.request
	op := r.operation
	var ok bool
	if r.path, ok = op.address.Match(r.url); !ok {
		return &misfit{}
	}
	for _, pin := range op.query.pinned() {
		v := in.Field("request.query." + pin.written)
		if !v.Found || !slices.ContainsFunc(pin.patterns, func(p scope.Path) bool { return r.takePlaceholders(p, v.Text) }) {
			return op.misfit(otherAddress, "needs %q in the query, once, as one of %q", pin.written, pin.values)
		}
	}
	if i := slices.IndexFunc(methods, func(method string) bool { return !op.hasMethod(method) }); i >= 0 {
		return op.misfit(otherMethod, `does not list its method. To allow it, add %.20q to "method"`, methods[i])
	}
	if op.when != nil {
		if holds, _, err := in.evaluate(op.when, true); err != nil {
			return op.misfit(otherCall, `cannot judge "when": %v`, err)
		} else if !holds {
			return op.misfit(otherCall, `has a "when" that is false`)
		}
	}
	names, unparsed := r.params.Names()
	if wrong := in.fitPins(names); wrong != nil || op.drop {
		return wrong
	}
	for _, name := range slices.Sorted(maps.Keys(r.path)) {
		// Some servers prefer the body's id to the path's.
		if slices.ContainsFunc(r.params.Like(name), func(p params.Named) bool { return !p.Plain || p.Value != r.path[name] }) {
			return op.misfit(otherValue, "has {%s} in its address, and a parameter of that name has another value", name)
		}
	}
	if unparsed != nil && !r.graphQL && (!op.parameters.any || op.when != nil || op.parameters.pins() || r.params.QueryInDoubt()) {
		return op.misfit(otherName, "cannot check its names: %v. To allow any body, write parameters: any", unparsed)
	}
	for _, p := range names {
		if key, name := r.unlisted(p); key != "" && p.Doubtful {
			return op.misfit(otherName, "cannot check its names, since a server may read a part of another value as a parameter. To allow any, write %s: any", key)
		} else if key != "" {
			return op.misfit(otherName, "does not list its parameter %.100q. To allow it, add %.100[1]q to %q", name, key)
		}
	}
	return nil
}

func (r *judgedRequest) takePlaceholders(p scope.Path, text string) bool {
	values := maps.Clone(r.path)
	matches := p.Match(text, values)
	if matches {
		r.path = values
	}
	return matches
}

// fitPins holds a pinned parameter to its values, under every spelling. An operation that drops also needs it to be there.
func (in *Input) fitPins(names []params.Named) *misfit {
	r := in.request
	for _, pin := range r.operation.parameters.pinned() {
		given := slices.DeleteFunc(slices.Clone(names), func(p params.Named) bool {
			return !slices.ContainsFunc(r.listedAs(p), pin.matches)
		})
		if pin.form == nil {
			given = slices.Concat(given, r.params.Like(pin.written), r.params.Cookies(pin.written))
		}
		for _, p := range given {
			name := "request." + string(p.Source) + "." + p.Name
			if p.Plain && !p.Doubtful {
				in.fields, r.read[name] = append(in.fields, Value{Name: name, Text: p.Value, Found: true}), p.Value
			}
			if !p.Plain || !slices.Contains(pin.values, p.Value) {
				return r.operation.misfit(otherValue, "pins %q to %q, and %.100q has another value", pin.written, pin.values, p.Name)
			}
		}
		if len(given) == 0 && r.operation.drop {
			return &misfit{}
		}
	}
	return nil
}

// listedAs returns the names by which a list may have a parameter. GraphQL's arguments go
// by their own names or as variables, whichever way they were given.
func (r *judgedRequest) listedAs(p params.Named) []string {
	if argument, ok := strings.CutPrefix(p.Path, "arguments."); ok && p.Source == params.GraphQL {
		return []string{argument, "variables." + argument}
	}
	root, _, _ := strings.Cut(p.Path, ".")
	if r.graphQL && (p.Source == params.GraphQL || p.Path == "query" || p.Path == "operationName" || root == "variables") {
		return nil
	}
	return []string{p.Path}
}

// unlisted returns the key under which the operation would have to list a parameter, and as what.
func (r *judgedRequest) unlisted(p params.Named) (key, name string) {
	key, list, names := "parameters", r.operation.parameters, r.listedAs(p)
	if p.Source == params.Query {
		key, list = "query", r.operation.query
	}
	if names == nil || slices.ContainsFunc(names, func(name string) bool { return list.allows(name, p.Empty) }) {
		return "", ""
	}
	return key, names[0]
}

// pinsResemble reports whether a server might take the call's query for one with its operation's pinned values.
func (in *Input) pinsResemble() bool {
	r := in.request
	for _, pin := range r.operation.query.pinned() {
		near := func(p params.Named) bool {
			return !p.Plain || slices.ContainsFunc(pin.patterns, func(pattern scope.Path) bool { return pattern.Resembles(p.Value) })
		}
		if _, err := r.params.Get(params.Query, pin.written); err == nil && !slices.ContainsFunc(r.params.Like(pin.written), near) {
			return false
		}
	}
	return true
}

// whenResembles does the same for its when.
func (in *Input) whenResembles() bool {
	when := in.request.operation.when
	if when == nil {
		return true
	}
	holds, _, err := in.evaluate(when, false)
	return holds || err != nil
}

// wider reports whether op leaves open a part of the address that other spells out.
func (op *operation) wider(other *operation) bool {
	return op.address.Wider(other.address) || slices.ContainsFunc(other.query.pinned(), func(theirs listedName) bool {
		return !slices.ContainsFunc(op.query.pinned(), func(mine listedName) bool { return mine.written == theirs.written })
	})
}
