package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/statelock/statelock/internal/policy/params"
)

const maxSuggested = 30

// suggest writes an operation that would let a call go, and not the other calls that share its URL.
func (l *listing) suggest(call *judgedRequest) string {
	r := call.takenApart()[0]
	var when, query, parameters []string
	add := func(list *[]string, item string) {
		if len(*list) < maxSuggested && !slices.Contains(*list, item) {
			*list = append(*list, item)
		}
	}
	names, unparsed := r.params.Names()
	for _, p := range names {
		tells := p.Plain && !p.Doubtful && len(p.Value) <= maxNameBytes && l.tellsCallsApart(p)
		switch field := "request." + string(p.Source) + "." + p.Name; {
		case !tells || p.Source == params.Query:
		case field == "request.graphql.fields.0":
			add(&when, fmt.Sprintf("request.graphql.fields == [%q]", p.Value))
		default:
			add(&when, fmt.Sprintf("%s == %q", field, p.Value))
		}
		switch as := r.listedAs(p); {
		case as == nil || p.Doubtful:
		case p.Source != params.Query:
			add(&parameters, fmt.Sprintf("%.100q", as[0]))
		case tells:
			add(&query, fmt.Sprintf("%.100q: %q", as[0], p.Value))
		default:
			add(&query, fmt.Sprintf("%.100q", as[0]))
		}
	}
	methods := strings.Join(slices.Compact(slices.Clone(l.methods)), ", ")
	line := fmt.Sprintf("{name: NAME, request: {method: [%.50s], url: %.300q}", methods, urlWildcards.Replace(r.url.Address()))
	if when != nil {
		line += ", when: '" + strings.ReplaceAll(strings.Join(when, " && "), "'", "''") + "'"
	}
	if query != nil {
		line += ", query: [" + strings.Join(query, ", ") + "]"
	}
	if unparsed != nil && !r.graphQL {
		line += ", parameters: any"
	} else if parameters != nil {
		line += ", parameters: [" + strings.Join(parameters, ", ") + "]"
	}
	return line + "}"
}

// takenApart returns the calls of a batch, or the fields of a GraphQL document, even where no operation would look for them.
func (r *judgedRequest) takenApart() (calls []*judgedRequest) {
	if !r.graphQL && !r.recorded {
		for i, call := range r.params.Calls() {
			next := *r
			next.params, next.call, next.graphQL = call, r.call+i, call.IsGraphQL()
			calls = append(calls, &next)
		}
		return calls
	}
	return []*judgedRequest{r}
}

// The sender chooses the path, and must not get a wildcard into the line.
var urlWildcards = strings.NewReplacer("*", "%2A", "{", "%7B", "}", "%7D")

// tellsCallsApart reports whether a parameter says what is asked for. The evidence has the values of all such.
func (l *listing) tellsCallsApart(p params.Named) bool {
	name := string(p.Source) + "." + p.Name
	return slices.Contains(callNames, name) || slices.ContainsFunc(l.near, func(op *operation) bool {
		return op.when != nil && slices.Contains(op.when.Fields(), "request."+name) && !params.IsCredential(name) ||
			p.Source == params.Query && slices.ContainsFunc(op.query.pinned(), func(pin listedName) bool { return pin.written == p.Path })
	})
}
