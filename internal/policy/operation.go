package policy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/statelock/statelock/internal/policy/amount"
	"github.com/statelock/statelock/internal/policy/expr"
	"github.com/statelock/statelock/internal/policy/scope"
	"github.com/statelock/statelock/internal/yamlfile"
)

// An operation is one thing that the agent may ask of a site.
type operation struct {
	name   string
	policy *policy
	entry  *yamlfile.Node
	// methods is empty for any, which only an operation that drops may have.
	methods []string
	// written is the URL as the policy has it.
	written           string
	address           scope.Template
	locale            *amount.Locale
	query, parameters nameList
	when, rejected    *expr.Program
	drop, person      bool
	// shapes has that of each placeholder, in the path and in the query.
	shapes map[string]string
}

// operationsSpec holds a policy's keys on the requests that may leave.
type operationsSpec struct {
	Operations    []*yamlfile.Node `yaml:"operations"`
	UnlistedReads string           `yaml:"unlisted_reads"`
}

// operations reads a policy's. judge is the agent, or the Agent of a shadow policy.
func (l *loader) operations(a, judge *Agent, p *policy, n *yamlfile.Node, spec operationsSpec) {
	l.choice(n.Pos, "unlisted_reads", spec.UnlistedReads, "allow", "block")
	_, entry := n.Cut("operations")
	if entry == nil {
		if n.Pos.Has("unlisted_reads") {
			l.fail(n.Pos.Key("unlisted_reads"), `"unlisted_reads" needs "operations" in the same policy`)
		}
		return
	}
	// An empty list allows no write at all.
	list := &judge.operations
	list.blocksReads = list.blocksReads || spec.UnlistedReads == "block"
	if list.listing == nil {
		list.listing = &condition{policy: p, phase: Pre, name: RuleUnlisted, entry: entry, trigger: trigger{request: new(requestTrigger)}}
	}
	for _, n := range spec.Operations {
		if n.Kind == yamlfile.Null {
			continue
		}
		op := l.operation(p, n)
		if other := a.operationNamed[op.name]; other != nil {
			l.fail(n.Pos.Key("name"), "the name %q is already used at %s", op.name, other.entry.Pos)
		}
		if a.operationNamed == nil {
			a.operationNamed = map[string]*operation{}
		}
		a.operationNamed[op.name], list.all = op, append(list.all, op)
	}
}

func (l *loader) operation(p *policy, n *yamlfile.Node) *operation {
	var spec struct {
		Name       string         `yaml:"name,required"`
		Request    *yamlfile.Node `yaml:"request,required"`
		Query      *yamlfile.Node `yaml:"query"`
		Parameters *yamlfile.Node `yaml:"parameters"`
		When       string         `yaml:"when"`
		Drop       bool           `yaml:"drop"`
		For        string         `yaml:"for"`
		Rejected   string         `yaml:"rejected_when"`
	}
	var request struct {
		Method *yamlfile.Node `yaml:"method"`
		URL    string         `yaml:"url,required"`
		Locale string         `yaml:"locale"`
	}
	ok := l.decode(n, "an operation", &spec)
	op := &operation{name: spec.Name, policy: p, entry: n, drop: spec.Drop, shapes: map[string]string{}}
	if !ok || !l.decode(spec.Request, "an operation's request", &request) {
		return op
	}
	at := spec.Request.Pos
	l.choice(n.Pos, "for", spec.For, "agent", "person")
	if op.person = spec.For == "person"; op.person && op.drop {
		l.fail(n.Pos.Key("for"), `an operation that is dropped is for nobody; remove "for" or "drop"`)
	}
	if !nameForm.MatchString(strings.ReplaceAll(op.name, "-", "_")) {
		l.fail(n.Pos.Key("name"), `"name" has letters, digits, _ and -, and does not start with a digit`)
	}
	l.address(op, at, request.URL)
	if op.methods = l.methods(request.Method); op.methods == nil && !op.drop {
		l.fail(at, `an operation needs "method", such as POST or [PUT, PATCH]`)
	}
	op.locale = l.locale(at, request.Locale)
	l.parameters(op, spec.Query, spec.Parameters, spec.When)
	if n.Pos.Has(RuleRejected) {
		l.rejectedWhen(op, spec.Rejected)
	}
	return op
}

func (l *loader) address(op *operation, at yamlfile.Pos, url string) {
	var err error
	if op.address, err = scope.ParseTemplate(url); err != nil {
		l.fail(at.Key("url"), `"url": %v`, err)
	} else if !op.drop {
		op.policy.origins.name(op.address.Origins()...)
	}
	op.written, op.shapes = strings.TrimSpace(url), op.address.Shapes()
}

func (l *loader) parameters(op *operation, query, parameters *yamlfile.Node, when string) {
	op.query, op.parameters = l.nameList(query, "query", op.shapes), l.nameList(parameters, "parameters", nil)
	if op.entry.Pos.Has("when") {
		l.when(op, when)
	}
}

func (l *loader) when(op *operation, source string) {
	at := op.entry.Pos.Key("when")
	var err error
	if op.when, err = expr.Compile(source, new(Agent).shapeOf); err != nil {
		l.fail(at, "invalid expression: %v", err)
		return
	}
	for _, name := range op.when.Fields() {
		if !requestNameForm.MatchString(name) {
			l.fail(at, `"when" reads only the request, as in request.json.method; check %s in a rule with trigger: {operation: %s}`, name, op.name)
		} else if problem := op.lacks(name); problem != "" {
			l.fail(at, "%s", problem)
		}
	}
}

const pathPrefix = "request.path."

// lacks says why no request of the operation's can have a field, or returns "".
func (op *operation) lacks(field string) string {
	name, inPath := strings.CutPrefix(field, pathPrefix)
	if _, found := op.shapes[name]; inPath && !found {
		return "the operation " + op.name + " has no placeholder {" + name + "}"
	}
	return ""
}

// countedAs is what a control's default name has of the operation: what a request trigger for the same would give it.
func (op *operation) countedAs() []string {
	if op.when != nil || op.query.pins() || op.parameters.pins() {
		return []string{"operation " + op.name}
	}
	return append(slices.Clone(op.methods), op.written)
}

// operationTrigger reads trigger: {operation: NAME}, or a list of names.
func (l *loader) operationTrigger(a *Agent, p *policy, n *yamlfile.Node) *requestTrigger {
	t := new(requestTrigger)
	for _, item := range itemsOf(n) {
		switch op := a.operationNamed[item.Text]; {
		case op == nil && a.operationNamed == nil:
			l.fail(item.Pos, `this trigger needs "operations", in this policy or an earlier one of the agent's`)
		case op == nil:
			l.errs = append(l.errs, item.Pos.Unknown("operation", item.Text, slices.Sorted(maps.Keys(a.operationNamed))))
		case op.drop:
			l.fail(item.Pos, "the operation %s is dropped, so no rule can apply to it", op.name)
		case op.policy.shadow && op.policy != p && !l.enforceAll:
			l.fail(item.Pos, "the operation %s is in another policy with mode: shadow", op.name)
		default:
			t.operations = append(t.operations, op)
		}
	}
	return t
}

// itemsOf takes one value for a list of one.
func itemsOf(n *yamlfile.Node) []*yamlfile.Node {
	if len(n.Items) == 0 {
		return []*yamlfile.Node{n}
	}
	return n.Items
}

// operations holds all of an agent's, ready to be looked up.
type operations struct {
	all []*operation
	// listing stands for the check that a request is listed. It is nil unless a policy has the key.
	listing     *condition
	blocksReads bool

	index scope.Index
	// rules holds each one's pre-conditions, and post its post-conditions.
	rules, post map[*operation][]*condition
	// reads holds the fields that each one's rules and when read.
	reads map[*operation][]string
}

// prepareRequests is called once the agent's expressions are compiled. A shadow policy is judged as if it were added to the others.
func (a *Agent) prepareRequests() {
	list := &a.operations
	list.rules, list.reads = map[*operation][]*condition{}, map[*operation][]string{}
	for i, c := range a.requestRules {
		if c.order = i; c.trigger.request.operations == nil {
			a.urlRules = append(a.urlRules, c)
		}
		for _, op := range c.trigger.request.operations {
			list.rules[op], list.reads[op] = append(list.rules[op], c), append(list.reads[op], c.fields...)
		}
	}
	list.post = map[*operation][]*condition{}
	for _, c := range a.answerRules {
		for _, op := range c.trigger.request.operations {
			list.post[op] = append(list.post[op], c)
		}
	}
	for i, op := range list.all {
		if list.index.Add(op.address, i); op.when != nil {
			list.reads[op] = append(list.reads[op], op.when.Fields()...)
		}
	}
	for _, trial := range a.shadows {
		trial.operations.all = slices.Concat(trial.operations.all, list.all)
		trial.prepareRequests()
	}
}

// HasOperations reports whether only listed writes may leave.
func (a *Agent) HasOperations() bool { return a.Latest().operations.listing != nil }

// Identifier is Field for one whose value names a record.
func (s *Setup) Identifier(option, name string) {
	s.Field(option, name)
	for _, op := range cmp.Or(s.condition.trigger.request, new(requestTrigger)).operations {
		if problem := op.shapeless(name); problem != "" {
			s.Errorf(option, "%s", problem)
		}
	}
}

// shapeless says, if so, why a field cannot name a record.
func (op *operation) shapeless(field string) string {
	placeholder, inPath := strings.CutPrefix(field, pathPrefix)
	if shape, found := op.shapes[placeholder]; !inPath || !found || shape != "" {
		return ""
	}
	return fmt.Sprintf("servers may read 7-a and 7,0 as record 7, so {%s} in the operation %s needs a shape: "+
		"write {%[1]s:int} or {%[1]s:uuid}, or {%[1]s:text} if the site reads it exactly", placeholder, op.name)
}
