package gate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/policy/params"
	"github.com/statelock/statelock/internal/policy/scope"
)

// A Request is one that the browser has paused.
type Request struct {
	policy.Request
	// Line is its line in the network log, without the verdict.
	Line evidence.Request
	// Cause is the observation at the activation that led to it, or nil.
	Cause *Observation
	// Write is set before its release, if the gate wants to hear of its answer.
	Write *Write
	// Previous is the write that a redirect has the browser send again as this. What that reserved covers both.
	Previous *Write

	step *step
	// shadows holds what shadow policies ask of its answer, and reserved what was counted for each policy that asks something.
	shadows  []*policy.Expectation
	reserved map[*policy.Expectation]policy.Reservation
}

func (r *Request) String() string { return nameRequest(r.Method, r.URL) }

func nameRequest(method, url string) string { return method + " " + scope.ParseURL(url).Address() }

// NewRequest returns the action of a request that a page, or else nil, is about to send.
func NewRequest(page Page, r Request) *Action {
	a := &Action{Request: &r, Page: page, Paused: true, clearance: new(clearance)}
	if r.reserved = map[*policy.Expectation]policy.Reservation{}; r.Previous != nil {
		a.clearance.claims = slices.Clone(r.Previous.claims)
	}
	a.Method, a.Kind = "Statelock.request", evidence.KindSynthetic
	a.Params = encode(map[string]any{"method": r.Line.Method, "url": r.Line.URL, "initiated_by": r.Line.InitiatedBy})
	return a
}

// Request takes a request through the gate. It waits for reviewers for as long as its page wants it.
func (g *Gate) Request(wanted context.Context, a *Action) Result {
	a.Request.step, a.Request.Person = g.stepOf(a), g.Control.Person()
	a.Request.Line.Person = a.Request.Person
	g.password.noteSent(a.Request, g.Recorder)
	return g.pass(wanted, a)
}

const (
	maxShownParams = 100
	maxShownValue  = 2000
)

// shownParams returns what a reviewer, and the record of a review, are shown of a request.
func (r *Request) shownParams(operations []string) jsontext.Value {
	values, whole := params.New(r.URL, r.Headers, r.Body, r.BodyUnreadable).List(maxShownParams)
	bodyShown := len(r.Body) == 0
	for name, list := range values {
		bodyShown = bodyShown || !strings.HasPrefix(name, "query.")
		for i, value := range list {
			// Not cut short: redaction would not know half a card number or secret.
			if params.IsCredential(name) || len(value) > maxShownValue {
				list[i] = fmt.Sprintf("(%d bytes, not shown)", len(value))
			}
		}
	}
	shown := map[string]any{"method": r.Method, "url": r.URL, "parameters": values, "all_parameters": whole && bodyShown}
	if operations != nil {
		shown["operations"] = operations
	}
	return encode(shown)
}

func encode(members map[string]any) jsontext.Value {
	data, _ := json.Marshal(members, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true), json.Deterministic(true)) // Texts always can be.
	return data
}
