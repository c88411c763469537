package policy

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/statelock/statelock/internal/policy/params"
)

// A dueRule is a rule that applies to a request, or to one of its calls. err says why it only may.
type dueRule struct {
	*condition
	request *judgedRequest
	err     error
}

// dueOn returns the rules that apply to a request, in the order in which they are written.
func (a *Agent) dueOn(l *listing) (due []dueRule) {
	for _, c := range a.urlRules {
		if matched, err := c.trigger.request.matches(l.request); matched || err != nil {
			due = append(due, dueRule{c, l.request, err})
		}
	}
	for _, call := range l.matches {
		for _, c := range l.rules[call.operation] {
			due = append(due, dueRule{c, call, nil})
		}
	}
	slices.SortStableFunc(due, func(a, b dueRule) int { return cmp.Compare(a.order, b.order) })
	// A rule applies once to a call that is two of its operations.
	return slices.CompactFunc(due, func(a, b dueRule) bool { return a.condition == b.condition && a.request.call == b.request.call })
}

// Request judges a request. Locked is the observation at the activation that
// led to it, and is empty if none did.
func (a *Agent) Request(req Request, locked Observation, mem Memory) (verdict Verdict) {
	a = a.Latest()
	locked, mem = a.unforgeable(locked, mem)
	r, s := judging(req), newScene(a, locked, mem)
	l := a.operations.list(s, r)
	due := a.dueOn(l)
	defer func() {
		verdict.Summary, verdict.Judged = l.summary(), due != nil || l.forPerson() != nil || l.write && l.matches != nil || verdict.Expects != nil
		verdict.ForPerson = l.forPerson() != nil
		maps.Copy(r.read, s.vouched)
		verdict.Parameters, verdict.Remembered = r.read, s.recalled
	}()
	if v, blocks := l.verdict(); blocks {
		return v
	}
	for _, d := range due {
		if d.err != nil {
			return d.block(hiddenOverride(r, d.err).Reason, nil)
		}
		v, failure := d.check(s.inputFor(d.condition, d.request))
		if r.noteRead(d.request); failure != nil && !s.object(d.condition, v) {
			return v
		}
	}
	return s.conclude(Verdict{Allowed: true, Reason: "No policy rule blocked this request.", Expects: l.expectation()}, true)
}

// Dropped returns the verdict on a request that an operation drops, wherever it was to go, and whether one does.
func (a *Agent) Dropped(req Request) (Verdict, bool) {
	a = a.Latest()
	l := a.operations.list(newScene(a, Observation{}, nil), judging(req))
	v, _ := l.verdict()
	v.Summary.Operations = l.names()
	return v, l.dropped != nil
}

// ExplainRequest returns a finding for the list of operations and for each request rule, as Request judges them.
func (a *Agent) ExplainRequest(req Request, locked Observation, mem Memory) (found []Finding) {
	a = a.Latest()
	locked, mem = a.unforgeable(locked, mem)
	l := a.operations.list(newScene(a, locked, mem), judging(req))
	if l.listing != nil {
		f := Finding{Condition: Condition{l.listing}, Fields: l.fields, ReadsNames: l.near != nil}
		if v, blocks := l.verdict(); blocks {
			f.Failure = &Failure{Reason: v.Reason}
		} else if l.matches == nil {
			f.Skipped = "it is a read"
		}
		found = append(found, f)
	}
	due := a.dueOn(l)
	for _, c := range a.requestRules {
		if len(due) == 0 || due[0].condition != c {
			near := slices.ContainsFunc(c.trigger.request.operations, func(op *operation) bool { return slices.Contains(l.near, op) })
			found = append(found, Finding{Condition: Condition{c}, Skipped: "this request does not trigger it", ReadsNames: near})
		}
		for ; len(due) > 0 && due[0].condition == c; due = due[1:] {
			if d := due[0]; d.err != nil {
				found = append(found, Finding{Condition: Condition{c}, Failure: hiddenOverride(d.request, d.err)})
			} else {
				f := c.find(newScene(a, locked, mem).inputFor(c, d.request))
				f.ReadsNames = d.request.operation != nil
				found = append(found, f)
			}
		}
	}
	return found
}

// A Summary is what the evidence keeps of a request beyond the values that were read.
type Summary struct {
	// Operations names those that it is.
	Operations []string `json:"operations,omitempty"`
	// Names has those of a write's parameters, such as form.amount.
	Names []string `json:"parameter_names,omitzero"`
	// Overrides has the methods that it asks a server to use in place of its own.
	Overrides []string `json:"method_overrides,omitempty"`
	// Partial is set if Names does not show the whole request: it is a batch or GraphQL, has
	// a method override in a header, or its body could not be read or has too many names.
	Partial bool `json:"parameter_names_partial,omitzero"`
}

const (
	maxNames     = 200
	maxNameBytes = 200
)

// overridable keeps any other text out of the record.
var overridable = map[string]bool{"GET": true, "HEAD": true, "OPTIONS": true, "POST": true, "PUT": true, "PATCH": true, "DELETE": true, "MERGE": true}

// callNames are the parameters whose values say what is asked for, and not with what.
var callNames = []string{"query.action", "form.action", "json.action", "json.method", "graphql.type", "graphql.fields.0"}

// summary also notes the names of the request's calls as read.
func (l *listing) summary() Summary {
	s, r := Summary{Operations: l.names()}, l.request
	if r.reads() && !l.write || l.dropped != nil {
		return s
	}
	calls := l.calls
	if len(calls) == 0 {
		calls = r.takenApart()
	} else if len(calls) == 1 {
		calls = calls[0].takenApart()
	}
	s.Names, s.Partial = []string{}, len(calls) > 1 || calls[0].graphQL || calls[0].params != r.params
	for _, call := range calls {
		names, err := call.params.Names()
		s.Partial = s.Partial || err != nil
		named := &judgedRequest{call: call.call, read: map[string]any{}}
		for _, p := range names {
			name := string(p.Source) + "." + p.Name
			if slices.Contains(callNames, name) && p.Plain && !p.Doubtful && len(p.Value) <= maxNameBytes {
				named.read["request."+name] = p.Value
			}
			switch {
			case p.Doubtful || len(name) > maxNameBytes || len(s.Names) == maxNames:
				s.Partial = true
			case p.Source == params.GraphQL && !strings.HasPrefix(p.Name, "arguments"), len(calls) > 1 && slices.Contains(s.Names, name):
			default:
				s.Names = append(s.Names, name)
			}
		}
		r.noteRead(named)
	}
	overrides, _ := r.params.MethodOverrides()
	for _, method := range overrides {
		if method = strings.ToUpper(strings.TrimSpace(method)); overridable[method] && !slices.Contains(s.Overrides, method) {
			s.Overrides = append(s.Overrides, method)
		}
	}
	s.Partial = s.Partial || overrides != nil
	return s
}
