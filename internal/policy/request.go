package policy

import (
	"regexp"
	"slices"
	"strings"

	"github.com/statelock/statelock/internal/policy/amount"
	"github.com/statelock/statelock/internal/policy/params"
	"github.com/statelock/statelock/internal/policy/scope"
	"github.com/statelock/statelock/internal/yamlfile"
)

// A Request is an HTTP request that the browser is about to send.
type Request struct {
	Method, URL string
	Headers     map[string]string
	Body        []byte
	// BodyUnreadable is set when the request has a body that Body does not hold.
	BodyUnreadable bool
	// WithoutFiles is set when Body is a whole multipart form, but for what its files from disk hold.
	WithoutFiles bool
	// Given holds parameters by their fields' names, where a record stands in for the body.
	Given map[string]string
	// Names, if set, are those of the parameters of such a request, as a [Summary] has them.
	Names []string
	// Beacon is set on a beacon, a ping or a report of the browser's.
	Beacon bool
	// Person is who has control of the browser, if the agent does not.
	Person string
}

// IsBeacon reports whether the browser's word for a request's type is that of one whose answer no page sees.
func IsBeacon(resourceType string) bool {
	return resourceType == "Ping" || resourceType == "CSPViolationReport"
}

// A requestTrigger brings a rule to bear on requests, whichever page sent them.
type requestTrigger struct {
	// methods is empty for any method.
	methods []string
	scope   scope.Scope
	locale  *amount.Locale
	// written is url_contains as the policy has it.
	written string
	// operations is set in place of all else by trigger: {operation: NAME}.
	operations []*operation
}

var methodForm = regexp.MustCompile(`^[A-Za-z-]+$`)

func (l *loader) requestTrigger(n *yamlfile.Node) *requestTrigger {
	var spec struct {
		Method *yamlfile.Node `yaml:"method"`
		Scope  string         `yaml:"url_contains"`
		Locale string         `yaml:"locale"`
	}
	l.decode(n, `"request"`, &spec)
	t := &requestTrigger{scope: l.scope(n.Pos, "url_contains", spec.Scope).OfRequests(), locale: l.locale(n.Pos, spec.Locale), written: spec.Scope}
	t.methods = l.methods(spec.Method)
	return t
}

func (l *loader) methods(n *yamlfile.Node) (methods []string) {
	if n == nil {
		return nil
	}
	for _, m := range itemsOf(n) {
		if !methodForm.MatchString(m.Text) {
			l.fail(m.Pos, "write one method, such as POST, or a list, such as [POST, PUT]")
		}
		methods = append(methods, strings.ToUpper(m.Text))
	}
	return methods
}

// matches returns an error when the method may be hidden in the body.
func (t *requestTrigger) matches(r *judgedRequest) (bool, error) {
	if !t.scope.Covers(r.url) {
		return false, nil
	}
	if (r.method == "GET" || r.method == "HEAD") && !t.scope.CoversRead(r.url) {
		if overrides, err := r.params.MethodOverrides(); overrides == nil {
			return false, err
		}
	}
	listed := func(method string) bool {
		method = strings.ToUpper(strings.TrimSpace(method))
		// Servers answer HEAD by running their handler for GET.
		return slices.Contains(t.methods, method) || (method == "HEAD" && slices.Contains(t.methods, "GET"))
	}
	if t.methods == nil || listed(r.method) {
		return true, nil
	}
	overrides, err := r.params.MethodOverrides()
	if slices.ContainsFunc(overrides, listed) {
		return true, nil
	}
	return false, err
}

type judgedRequest struct {
	method string
	person string
	url    scope.URL
	params *params.Request
	given  map[string]string
	// read holds the parameters that rules have read.
	read                        map[string]any
	recorded, beacon, preflight bool
	// hasBody makes a write of a GET, whose body some servers read as they do a POST's.
	hasBody bool

	// These are set where it stands for one of the request's calls, from 0, as an operation.
	call      int
	operation *operation
	path      map[string]string
	// inBatch is its place in a batch, from 1, or 0.
	inBatch int
	// graphQL is set if the call is a field of a GraphQL document, and notGraphQL says otherwise why not.
	graphQL    bool
	notGraphQL error
}

func judging(req Request) *judgedRequest {
	r := &judgedRequest{
		method: req.Method, url: scope.ParseURL(req.URL), given: req.Given, read: map[string]any{}, beacon: req.Beacon, person: req.Person,
		params: params.New(req.URL, req.Headers, req.Body, req.BodyUnreadable), hasBody: len(req.Body) > 0 || req.BodyUnreadable,
	}
	if r.recorded = req.Names != nil; r.recorded {
		r.params = params.Recorded(req.URL, req.Names, req.Given)
	}
	for name := range req.Headers {
		r.preflight = r.preflight || req.Method == "OPTIONS" && strings.EqualFold(name, "Access-Control-Request-Method")
	}
	return r
}

func isWrite(method string) bool { return method != "GET" && method != "HEAD" && method != "OPTIONS" }

func (r *judgedRequest) reads() bool { return !isWrite(r.method) }

// value returns the field at a path such as form.amount. An operation has placeholders, and its own locale.
func (r *judgedRequest) value(path string, locale *amount.Locale) Value {
	if r.operation == nil {
		return r.field(path, locale)
	}
	if name, ok := strings.CutPrefix(path, "path."); ok {
		text, found := r.path[name]
		if found {
			r.read["request."+path] = text
		}
		return Value{Text: text, Found: found, strict: true, bare: true, exact: true}
	}
	v := r.field(path, r.operation.locale)
	v.bare = r.operation.locale == nil
	return v
}

func hiddenOverride(r *judgedRequest, why error) *Failure {
	return blocked("%s may hold a method override: %v", r, why)
}

// String leaves out the query, which may hold what a reason should not.
func (r *judgedRequest) String() string { return r.method + " " + r.url.Address() }

// field returns the parameter at a path such as form.amount.
func (r *judgedRequest) field(path string, locale *amount.Locale) Value {
	source, name, _ := strings.Cut(path, ".")
	p, err := r.params.Get(params.Source(source), name)
	given, recorded := r.given["request."+path]
	if recorded {
		if p, err = (&params.Param{Value: given}), nil; given == "" {
			p = nil
		}
	}
	if r.read["request."+path] = nil; p != nil {
		r.read["request."+path] = p.Value
	}
	switch {
	case err != nil:
		return Value{Problem: err.Error()}
	case p == nil:
		return Value{}
	case p.Number:
		return Value{Text: p.Value, Found: true, plain: true}
	}
	// A record does not say whether JSON had a number or a string.
	v := Value{Text: p.Value, Found: true, strict: true, plain: recorded && source == "json"}
	if locale == nil {
		return v
	}
	// The trigger's locale is for the amounts, and leaves the other parameters text.
	v.plain, v.dates = true, locale
	_, errPlain := v.Amount()
	v.locale = locale
	if _, err := v.Amount(); err != nil && errPlain != nil {
		v.locale = nil
	}
	return v
}

// absent says why a rule cannot rely on it that the request has no parameter at a path. Read lists the rule's fields.
func (r *judgedRequest) absent(path string, read []string) (problem string) {
	source, name, _ := strings.Cut(path, ".")
	for _, other := range r.params.Elsewhere(params.Source(source), name) {
		if field := "request." + string(other) + "." + name; !slices.Contains(read, field) {
			return "the request gives it as " + field + ", which a server may take for it"
		}
	}
	return ""
}

// HasRequestRules reports whether the agent has operations, or a rule with a request trigger.
func (a *Agent) HasRequestRules() bool { return len(a.Latest().requestRules) > 0 || a.HasOperations() }

// WatchesRequest reports whether some rule could match a request, whatever its
// headers and body hold. The method rules nothing out, as a header can override it.
func (a *Agent) WatchesRequest(method, url string) bool {
	a = a.Latest()
	if a.HasOperations() || a.shadowsWatch(method, url) || a.nearSource(scope.ParseURL(url)) {
		return true
	} else if !a.HasRequestRules() {
		return false
	}
	u := scope.ParseURL(url)
	return slices.ContainsFunc(a.urlRules, func(c *condition) bool { return c.trigger.request.scope.Covers(u) })
}

// inputFor gives a request rule the page that led to the request.
func (s *scene) inputFor(c *condition, r *judgedRequest) *Input {
	in := &Input{scene: s, request: r}
	if pages := s.pagesOf(c.policy); pages != nil {
		// The innermost is the one nearest to what was activated.
		page := pages[len(pages)-1]
		// Any site can match a scope without a host, and would then vouch for its own request to another.
		if in.foreign = !c.policy.scope.Absolute() && s.agent.origins.only(false) == nil && !page.url.SameHost(r.url); !in.foreign {
			in.page = page
		}
	}
	return in
}

// BodyLimit says how many bytes of a request's body the rules may read.
func (a *Agent) BodyLimit(method, url string) int {
	if a.WatchesRequest(method, url) {
		return params.MaxBodyBytes
	}
	return 0
}
