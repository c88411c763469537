package params

import (
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// MaxCalls bounds those of one request.
const MaxCalls = 200

// ErrTooManyCalls reports a batch past MaxCalls.
var ErrTooManyCalls = fmt.Errorf("the request makes more than %d calls", MaxCalls)

// Batch returns each call of a JSON-RPC or GraphQL batch as a request of its own, and any other request alone.
// A batch is a JSON array in which some object has a "method" or a "query".
func (r *Request) Batch() ([]*Request, error) {
	r.parse()
	var elements []jsontext.Value
	isCall := func(element jsontext.Value) bool {
		return valueAt(element, "method") != nil || valueAt(element, "query") != nil
	}
	if raw := r.document(JSON); raw.Kind() != '[' || json.Unmarshal(raw, &elements) != nil || !slices.ContainsFunc(elements, isCall) {
		return []*Request{r}, nil
	} else if len(elements) > MaxCalls {
		return nil, ErrTooManyCalls
	}
	others := slices.DeleteFunc(slices.Clone(r.params), func(p Param) bool { return p.source == JSON })
	if len(others)*len(elements) > maxParams {
		return nil, errors.New("the request has too many parameters for its calls")
	}
	var calls []*Request
	for _, element := range elements {
		call := *r
		call.params = others
		call.setDocument(JSON, element)
		calls = append(calls, &call)
	}
	return calls, nil
}

// Calls returns each call of a batch and each field of a GraphQL document, or else the request alone. It is for
// telling of a request: what judges one must hear why it could not be taken apart.
func (r *Request) Calls() (calls []*Request) {
	batch, _ := r.Batch()
	for _, call := range batch {
		fields, err := call.GraphQLCalls()
		if err != nil {
			fields = []*Request{call}
		}
		if calls = append(calls, fields...); len(calls) > MaxCalls {
			return []*Request{r}
		}
	}
	if calls == nil {
		return []*Request{r}
	}
	return calls
}

// IsGraphQL reports whether the request stands for one field of a GraphQL document.
func (r *Request) IsGraphQL() bool { return r.graphQL != nil }
