package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/statelock/statelock/internal/policy/params"
)

// The rules of the verdicts on requests that no operation lets go.
const (
	RuleUnlisted = "unlisted_operation"
	RuleDropped  = "drop"
)

// A listing is what an agent's operations make of a request.
type listing struct {
	*operations
	scene   *scene
	request *judgedRequest
	// methods holds the request's own and those that it asks a server to use in its place.
	methods []string
	write   bool
	near    []*operation

	// matches holds each call with each operation that it is, of all its calls.
	matches []*judgedRequest
	calls   []*judgedRequest
	// dropped is the operation that drops the request, and why says otherwise why it may not go.
	dropped *operation
	why     string
	// fields holds what pins and when have read.
	fields []Value
}

func (list *operations) list(s *scene, r *judgedRequest) *listing {
	l := &listing{operations: list, scene: s, request: r, methods: []string{r.method}}
	if list.listing == nil && list.all == nil {
		return l
	}
	overrides, hidden := r.params.MethodOverrides()
	for _, method := range overrides {
		l.methods = append(l.methods, strings.ToUpper(strings.TrimSpace(method)))
	}
	l.write = !r.reads() || r.hasBody || overrides != nil || hidden != nil || !r.preflight && r.params.ForgeryToken() != ""
	for _, i := range list.index.Near(r.url, l.write) {
		l.near = append(l.near, list.all[i])
	}
	if r.preflight && !l.write {
		// It only asks leave for the request that follows, which is judged itself.
		if l.blocksReads && !slices.ContainsFunc(l.near, func(op *operation) bool { return !op.drop }) {
			l.why = "no operation lists its address"
		}
		return l
	}
	var err error
	l.calls, err = l.split()
	drops := 0
	for _, call := range l.calls {
		if why, drop := l.match(call); drop == nil {
			l.why = cmp.Or(l.why, why)
		} else {
			l.dropped, drops = drop, drops+1
		}
	}
	if err != nil {
		l.why = err.Error()
	} else if 0 < drops && drops < len(l.calls) {
		l.why, l.dropped = cmp.Or(l.why, fmt.Sprintf(`the operation %s drops only some of its calls. To let such a batch go, remove its "drop"`, l.dropped.name)), nil
	}
	return l
}

// split returns the request's calls. Where a rule or a when at its address reads request.graphql, each top-level field is one.
func (l *listing) split() (calls []*judgedRequest, err error) {
	batch, err := []*params.Request{l.request.params}, error(nil)
	if l.near != nil && !l.request.recorded {
		batch, err = l.request.params.Batch()
	}
	for i, call := range batch {
		fields, graphQLErr := []*params.Request{call}, error(nil)
		graphQL := slices.ContainsFunc(l.near, l.readsGraphQL)
		if graphQL {
			if fields, graphQLErr = call.GraphQLCalls(); graphQLErr != nil {
				fields = []*params.Request{call}
			}
		}
		for _, field := range fields {
			next := *l.request
			next.params, next.call, next.graphQL, next.notGraphQL = field, len(calls), graphQL && graphQLErr == nil, graphQLErr
			if call != l.request.params {
				next.inBatch = i + 1
			}
			calls = append(calls, &next)
		}
		if len(calls) > params.MaxCalls {
			return nil, params.ErrTooManyCalls
		}
	}
	return calls, err
}

func (list *operations) hasRules(op *operation) bool {
	return list.rules[op] != nil || list.post[op] != nil
}

func (list *operations) readsGraphQL(op *operation) bool {
	among := func(fields []string) bool {
		return slices.ContainsFunc(fields, func(name string) bool { return strings.HasPrefix(name, "request.graphql") })
	}
	return among(list.reads[op]) || slices.ContainsFunc(list.post[op], func(c *condition) bool { return among(c.fields) })
}

// as returns the input that takes a call for an operation.
func (l *listing) as(call *judgedRequest, op *operation) *Input {
	r := *call
	r.operation, r.read, r.graphQL = op, map[string]any{}, call.graphQL && l.readsGraphQL(op)
	return &Input{scene: l.scene, condition: &condition{trigger: trigger{request: new(requestTrigger)}}, request: &r}
}

// match finds the operations that a call is, with any that drops it, and says why it may not go, or returns "".
func (l *listing) match(call *judgedRequest) (why string, drop *operation) {
	var matched []*operation
	misfits, mustMatch := map[*operation]*misfit{}, l.write || l.blocksReads && !call.params.NamesAsset(call.url)
	nearest := &misfit{}
	try := func(op *operation, methods []string) {
		in := l.as(call, op)
		m := in.fit(methods)
		if l.readsGraphQL(op) && call.notGraphQL != nil && (m == nil || m.nearness >= otherCall) {
			m = op.misfit(otherCall, "is for GraphQL, and %v", call.notGraphQL)
		}
		l.fields = append(l.fields, in.fields...)
		l.request.noteRead(in.request)
		switch misfits[op] = m; {
		case m == nil && op.drop:
			drop = op
		case m == nil:
			matched, l.matches = append(matched, op), append(l.matches, in.request)
		case !op.drop && m.why != "" && (nearest.why == "" || m.nearness > nearest.nearness):
			nearest = m
		}
	}
	var covering []*operation
	for _, op := range l.near {
		in := l.as(call, op)
		hasMethod := slices.ContainsFunc(l.methods, op.hasMethod)
		// Many servers route a GET to the code for a write, and read its query as the form.
		asWrite := !op.drop && call.reads() && slices.ContainsFunc(op.methods, isWrite) && l.carriesWhatIsRead(call, op) && in.pinsResemble()
		if asWrite && !hasMethod {
			try(op, l.methods[1:])
		} else {
			try(op, l.methods)
		}
		if misfits[op] != nil && (asWrite || hasMethod && (l.hasRules(op) || op.person) && in.pinsResemble() && in.whenResembles()) {
			covering = append(covering, op)
		}
	}
	// What a server may take for an operation must be another for that very address.
	for _, op := range covering {
		if !slices.ContainsFunc(matched, func(other *operation) bool { return !other.wider(op) }) {
			return cmp.Or(misfits[op].why, fmt.Sprintf("a server may take it for the operation %s (%s), whose address is exactly %s", op.name, op.entry.Pos, op.written)), drop
		}
	}
	switch {
	case matched != nil || !mustMatch:
		return "", drop
	case nearest.nearness > otherCall || nearest.nearness == otherMethod:
		return nearest.why, drop
	}
	return cmp.Or(nearest.why, "no operation lists it") + l.asWriteBecause(call) + `. To allow it, add this to "operations": - ` + l.suggest(call), drop
}

// carriesWhatIsRead reports whether the query has a parameter that the operation's rules or when read.
func (l *listing) carriesWhatIsRead(call *judgedRequest, op *operation) bool {
	return slices.ContainsFunc(l.reads[op], func(field string) bool {
		parts := append(strings.SplitN(field, ".", 4), "", "")
		switch source, name := params.Source(parts[1]), parts[2]; {
		case parts[0] != "request" || source == "path":
			return false
		case source == params.GraphQL:
			return call.params.Like("query") != nil
		default:
			return call.params.Like(name) != nil
		}
	})
}

func (l *listing) asWriteBecause(call *judgedRequest) string {
	if token := call.params.ForgeryToken(); call.reads() && token != "" {
		return fmt.Sprintf(". It counts as a write, since its query has the token %.100q", token)
	}
	return ""
}

// verdict returns the block of a request that may not go, and whether there is one.
func (l *listing) verdict() (v Verdict, blocks bool) {
	switch {
	case l.dropped != nil:
		v = Block(RuleDropped, fmt.Sprintf("Dropped %s, as the operation %s says", l.request, l.dropped.name))
		v.PolicyID, v.Quiet = l.dropped.policy.id, true
		return v, true
	case l.why != "" && l.listing != nil:
		v = l.listing.block(fmt.Sprintf("Blocked %s because %s", l.request, l.why), nil)
		// Sites send these by themselves, and nothing waits for them.
		v.Quiet = l.request.beacon
		return v, true
	case l.forPerson() != nil && l.request.person == "":
		return l.forPerson().withoutPerson(l.request), true
	}
	return v, false
}

// names returns those of the operations that the request is.
func (l *listing) names() (names []string) {
	if l.dropped != nil {
		return []string{l.dropped.name}
	}
	for _, m := range l.matches {
		if !slices.Contains(names, m.operation.name) {
			names = append(names, m.operation.name)
		}
	}
	return names
}

// noteRead adds what was read of one of the request's calls.
func (r *judgedRequest) noteRead(call *judgedRequest) {
	for name, value := range call.read {
		r.read[call.numbered(name)] = value
	}
}

// numbered has a field's name end in its call's number, from the second call on.
func (r *judgedRequest) numbered(name string) string {
	if r.call == 0 {
		return name
	}
	return name + " #" + strconv.Itoa(r.call+1)
}
