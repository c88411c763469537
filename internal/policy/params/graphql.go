package params

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"
)

// GraphQL is the source of what a call's document says: its type, its fields and their arguments.
const GraphQL Source = "graphql"

const maxTokens = 15_000

// GraphQLCalls returns a request for each top-level field of the request's document, under whatever alias.
// It takes those of every operation there, since the sender chooses the names.
func (r *Request) GraphQLCalls() ([]*Request, error) {
	if r.IsGraphQL() {
		return []*Request{r}, nil
	}
	text, variables, err := r.graphQLDocument()
	if err != nil {
		return nil, err
	}
	doc, err := parser.ParseQueryWithTokenLimit(&ast.Source{Input: text}, maxTokens)
	if err != nil {
		return nil, fmt.Errorf("its GraphQL document is not valid, or has more than %d tokens", maxTokens)
	}
	w := &graphQLWalk{request: r, doc: doc, variables: variables, room: MaxBodyBytes}
	for _, w.operation = range doc.Operations {
		w.selections(w.operation.SelectionSet)
	}
	if w.err == nil && w.calls == nil {
		w.err = errors.New("its GraphQL document has no operation")
	}
	return w.calls, w.err
}

func (r *Request) graphQLDocument() (text string, variables map[string]jsontext.Value, err error) {
	queries := r.Like("query")
	if raw := slices.ContainsFunc(r.header("Content-Type"), func(t string) bool { return strings.HasPrefix(t, "application/graphql") }); raw && queries == nil && r.bodyErr == nil {
		queries = []Named{{Source: Query, Name: "query", Value: string(r.body), Plain: true}}
	}
	if r.bodyErr != nil {
		return "", nil, r.bodyErr
	} else if len(queries) != 1 || queries[0].Name != "query" || !queries[0].Plain {
		return "", nil, errors.New(`it does not have one GraphQL document, as "query"`)
	}
	source, given := queries[0].Source, r.Like("variables")
	raw := valueAt(r.document(source), "variables")
	switch own, _ := jsonValues(raw); {
	case len(given) == 1 && given[0].Plain && given[0].Source == source && given[0].Name == "variables":
		raw = jsontext.Value(given[0].Value)
	case len(own) != len(given):
		return "", nil, errors.New("it gives its GraphQL variables in more than one way")
	}
	if len(raw) > 0 && json.Unmarshal(raw, &variables) != nil {
		return "", nil, errors.New("its GraphQL variables are no JSON object")
	}
	return queries[0].Value, variables, nil
}

type graphQLWalk struct {
	request   *Request
	doc       *ast.QueryDocument
	variables map[string]jsontext.Value
	operation *ast.OperationDefinition

	calls []*Request
	// spreads and room bound the work, which fragments and variables can multiply.
	spreads, room int
	err           error
}

func (w *graphQLWalk) selections(set ast.SelectionSet) {
	for _, selection := range set {
		if w.spreads > MaxCalls || len(w.calls) == MaxCalls || len(w.calls)*len(w.request.params) > maxParams {
			w.err = ErrTooManyCalls
		}
		if w.err != nil {
			return
		}
		switch s := selection.(type) {
		case *ast.Field:
			w.field(s)
		case *ast.InlineFragment:
			w.selections(s.SelectionSet)
		case *ast.FragmentSpread:
			w.spreads++
			for _, fragment := range w.doc.Fragments {
				if fragment.Name == s.Name {
					w.selections(fragment.SelectionSet)
				}
			}
		}
	}
}

func (w *graphQLWalk) field(f *ast.Field) {
	var arguments ast.ChildValueList
	for _, a := range f.Arguments {
		arguments = append(arguments, &ast.ChildValue{Name: a.Name, Value: a.Value})
	}
	raw, err := json.Marshal(map[string]any{"type": w.operation.Operation, "fields": []string{f.Name}, "arguments": w.object(arguments)}, json.Deterministic(true))
	if err != nil {
		w.err = errors.New("its GraphQL arguments cannot be read")
		return
	}
	call := *w.request
	if call.setDocument(GraphQL, raw); call.bodyErr != nil {
		w.err = call.bodyErr
	}
	w.calls = append(w.calls, &call)
}

func (w *graphQLWalk) object(children ast.ChildValueList) map[string]any {
	object, seen := map[string]any{}, map[string]bool{}
	for _, child := range children {
		if seen[child.Name] {
			w.err = errors.New("its GraphQL document repeats an argument")
		}
		seen[child.Name] = true
		// A variable that is not given leaves its argument out.
		if value, given := w.value(child.Value); given {
			object[child.Name] = value
		}
	}
	return object
}

func (w *graphQLWalk) value(v *ast.Value) (value any, given bool) {
	switch v.Kind {
	case ast.Variable:
		if raw, given := w.variables[v.Raw]; given {
			if w.room -= len(raw); w.room < 0 {
				w.err = errors.New("its GraphQL arguments are too large")
				return nil, false
			}
			return raw, true
		} else if declared := w.operation.VariableDefinitions.ForName(v.Raw); declared != nil && declared.DefaultValue != nil {
			return w.value(declared.DefaultValue)
		}
		return nil, false
	case ast.IntValue, ast.FloatValue, ast.BooleanValue, ast.NullValue:
		return jsontext.Value(v.Raw), true
	case ast.ObjectValue:
		return w.object(v.Children), true
	case ast.ListValue:
		list := []any{}
		for _, child := range v.Children {
			item, _ := w.value(child.Value)
			list = append(list, item)
		}
		return list, true
	default:
		return v.Raw, true
	}
}
