package learn

import (
	"fmt"
	"slices"
	"strings"
)

// An Operation is one item of a policy's operations.
type Operation struct {
	Name       string      `json:"name"`
	Methods    []string    `json:"methods,omitempty"`
	URL        string      `json:"url"`
	When       []Term      `json:"when,omitempty"`
	Query      []Parameter `json:"query,omitempty"`
	Parameters []Parameter `json:"parameters,omitempty"`
	// AnyBody, JSON and GraphQL say what its body is, if not a form.
	AnyBody bool `json:"any_body,omitzero"`
	JSON    bool `json:"json,omitzero"`
	GraphQL bool `json:"graphql,omitzero"`
	// LooksUp is set on the remote procedures that only read, which are one operation.
	LooksUp bool `json:"looks_up,omitzero"`
	Drop    bool `json:"drop,omitzero"`
	// Telemetry is set on what is dropped because of whom it goes to.
	Telemetry bool `json:"telemetry,omitzero"`
	// Off is set on one that is written commented out.
	Off    bool     `json:"off,omitzero"`
	Notes  []string `json:"notes,omitempty"`
	Traces []Trace  `json:"traces,omitempty"`
}

// A Term is one part of a when: the field has one of the values.
type Term struct {
	Field  string   `json:"field"`
	Values []string `json:"values"`
}

const graphQLType = "request.graphql.type"

// A Parameter is one item of an operation's query or parameters.
type Parameter struct {
	Name   string   `json:"name"`
	Values []string `json:"values,omitempty"`
	// Chosen is set if one of its values was a choice, and Open if one cannot be written down.
	Chosen bool `json:"chosen,omitzero"`
	Open   bool `json:"open,omitzero"`
	// Doubt is set if it is named like a choice, though nothing shows that it was one.
	Doubt bool `json:"doubt,omitzero"`
}

func (p Parameter) pinned() bool { return p.Chosen && !p.Open }

const (
	maxValues     = 200
	maxParameters = 2000
)

func mergeParameter(list []Parameter, p Parameter) []Parameter {
	i := slices.IndexFunc(list, func(other Parameter) bool { return other.Name == p.Name })
	if i < 0 {
		if p.Name == "" || len(list) == maxParameters {
			return list
		}
		return append(list, p)
	}
	old := &list[i]
	if len(old.Values) < maxValues {
		old.Values = with(slices.Clip(old.Values), p.Values...)
	}
	old.Chosen, old.Open, old.Doubt = old.Chosen || p.Chosen, old.Open || p.Open, old.Doubt || p.Doubt
	return list
}

func (op *Operation) note(text string) { op.Notes = with(op.Notes, text) }

func (op *Operation) turnOff(why string) {
	op.Off = true
	op.note(why)
}

func (op *Operation) writesByMethod() bool { return slices.ContainsFunc(op.Methods, isWrite) }

// place is the same for the operations at one address, whatever they call their placeholders.
func (op *Operation) place() string {
	var pins []string
	for _, p := range op.Query {
		if p.pinned() {
			pins = append(pins, fmt.Sprintf("%q=%q", p.Name, p.Values))
		}
	}
	slices.Sort(pins)
	return placeholder.ReplaceAllString(op.URL+"?"+strings.Join(pins, "&"), "{$2}")
}

// gathers reports whether the calls that differ only in this term are one operation.
func (op *Operation) gathers(t Term) bool {
	return op.LooksUp && (t.Field == "request.graphql.fields[0]" || lastWord(t.Field) == "method" && readsOnly(t.Values[0]))
}

// key is the same for the calls that are one operation.
func (op *Operation) key() string {
	var terms []string
	for _, t := range op.When {
		if op.gathers(t) {
			t.Values = nil
		}
		terms = append(terms, fmt.Sprintf("%q", t))
	}
	slices.Sort(terms)
	return fmt.Sprint(op.Methods, op.place(), terms, op.Off, op.AnyBody)
}

// An operationSet holds operations in the order in which they were first seen.
type operationSet struct {
	list  []*Operation
	byKey map[string]*Operation
}

func (s *operationSet) has(op *Operation) bool { return s.byKey[op.key()] != nil }

// allows reports whether an operation that is not turned off has all that op has.
func (s *operationSet) allows(op Operation) bool {
	op.Off = false
	on := s.byKey[op.key()]
	if on == nil || on.Drop {
		return false
	}
	otherCall := slices.ContainsFunc(op.When, func(t Term) bool {
		return !slices.ContainsFunc(on.When, func(other Term) bool { return other.Field == t.Field && hasAll(other.Values, t.Values) })
	})
	lacks := func(list, wanted []Parameter) bool {
		return slices.ContainsFunc(wanted, func(p Parameter) bool {
			i := slices.IndexFunc(list, func(other Parameter) bool { return other.Name == p.Name })
			return i < 0 || list[i].pinned() && (!p.pinned() || !hasAll(list[i].Values, p.Values))
		})
	}
	return !otherCall && !lacks(on.Query, op.Query) && !lacks(on.Parameters, op.Parameters)
}

func hasAll(list, items []string) bool {
	return !slices.ContainsFunc(items, func(item string) bool { return !slices.Contains(list, item) })
}

// add returns the operation of which op is now a part.
func (s *operationSet) add(op *Operation) *Operation {
	key := op.key()
	old := s.byKey[key]
	if old == nil {
		if s.byKey == nil {
			s.byKey = map[string]*Operation{}
		}
		s.byKey[key], s.list = op, append(s.list, op)
		return op
	}
	for _, t := range op.When {
		if i := slices.IndexFunc(old.When, func(other Term) bool { return other.Field == t.Field }); len(old.When[i].Values) < maxOperations {
			old.When[i].Values = with(old.When[i].Values, t.Values...)
		}
	}
	for _, p := range op.Query {
		// Its pins are the same, but for the names of their placeholders.
		if !p.pinned() {
			old.Query = mergeParameter(old.Query, p)
		}
	}
	for _, p := range op.Parameters {
		old.Parameters = mergeParameter(old.Parameters, p)
	}
	for _, t := range op.Traces {
		if !slices.ContainsFunc(old.Traces, func(other Trace) bool { return other.Field == t.Field }) && old.URL == op.URL {
			old.Traces = append(old.Traces, t)
		}
	}
	old.Drop, old.JSON, old.Notes = old.Drop && op.Drop, old.JSON || op.JSON, with(old.Notes, op.Notes...)
	return old
}
