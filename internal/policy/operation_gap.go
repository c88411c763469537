package policy

import (
	"slices"

	"github.com/statelock/statelock/internal/policy/params"
	"github.com/statelock/statelock/internal/policy/scope"
)

// A Gap says what keeps a call from being one of an agent's operations.
type Gap struct {
	// Listed is set if nothing does, or if it need not be one.
	Listed bool
	// Operation names the one that it would be, but for the parameters in Names, which that
	// does not list, and those in Pins, which have another value than the pinned name allows.
	Operation string
	Names     []params.Named
	Pins      map[params.Named]string
	// Rules names the operations that a server may take it for, and that have rules or are for a person.
	Rules []string
	// Taken is set if an operation that is not dropped has its address, or one like it.
	Taken bool
}

// Gap takes one of the calls of a request.
func (a *Agent) Gap(method, url string, call *params.Request) (gap Gap) {
	a = a.Latest()
	l := a.operations.list(newScene(a, Observation{}, nil), &judgedRequest{method: method, url: scope.ParseURL(url), params: call, read: map[string]any{}})
	gap.Taken = slices.ContainsFunc(l.near, func(op *operation) bool { return !op.drop })
	if gap.Listed = l.why == "" || l.dropped != nil; gap.Listed || len(l.calls) == 0 {
		return gap
	}
	names, _ := l.calls[0].params.Names() // An operation for a body that cannot be read has nothing to be added to it.
	for _, op := range l.near {
		in := l.as(l.calls[0], op)
		if (l.hasRules(op) || op.person) && in.pinsResemble() && in.whenResembles() {
			gap.Rules = append(gap.Rules, op.name)
		}
		if m := in.fit(l.methods); op.drop || m == nil || m.nearness < otherValue {
			continue
		}
		unlisted, pins := in.request.differences(names)
		if gap.Operation == "" || len(unlisted)+len(pins) < len(gap.Names)+len(gap.Pins) {
			gap.Operation, gap.Names, gap.Pins = op.name, unlisted, pins
		}
	}
	return gap
}

// differences returns the parameters that the call's operation does not list, and those that it pins to other values.
func (r *judgedRequest) differences(names []params.Named) (unlisted []params.Named, pins map[params.Named]string) {
	pins = map[params.Named]string{}
	for _, p := range names {
		if key, _ := r.unlisted(p); key != "" {
			unlisted = append(unlisted, p)
		}
		for _, pin := range r.operation.parameters.pinned() {
			if p.Source != params.Query && slices.ContainsFunc(r.listedAs(p), pin.matches) && !slices.Contains(pin.values, p.Value) {
				pins[p] = pin.written
			}
		}
	}
	return unlisted, pins
}
