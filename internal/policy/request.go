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
}

// A requestTrigger brings a rule to bear on requests, whichever page sent them.
type requestTrigger struct {
	// methods is empty for any method.
	methods []string
	scope   scope.Scope
	locale  *amount.Locale
	// written is url_contains as the policy has it.
	written string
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
	if spec.Method == nil {
		return t
	}
	methods := spec.Method.Items
	if len(methods) == 0 {
		methods = []*yamlfile.Node{spec.Method}
	}
	for _, m := range methods {
		if !methodForm.MatchString(m.Text) {
			l.fail(m.Pos, "write one method, such as POST, or a list, such as [POST, PUT]")
		}
		t.methods = append(t.methods, strings.ToUpper(m.Text))
	}
	return t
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
	url    scope.URL
	params *params.Request
	given  map[string]string
	// read holds the parameters that rules have read.
	read map[string]any
}

func judging(req Request) *judgedRequest {
	return &judgedRequest{
		method: req.Method, url: scope.ParseURL(req.URL), given: req.Given, read: map[string]any{},
		params: params.New(req.URL, req.Headers, req.Body, req.BodyUnreadable),
	}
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
	v.plain = true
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

// HasRequestRules reports whether any rule has a request trigger.
func (a *Agent) HasRequestRules() bool { return len(a.Latest().requestRules) > 0 }

// WatchesRequest reports whether some rule could match a request, whatever its
// headers and body hold. The method rules nothing out, as a header can override it.
func (a *Agent) WatchesRequest(method, url string) bool {
	a = a.Latest()
	if a.shadowsWatch(method, url) {
		return true
	} else if !a.HasRequestRules() {
		return false
	}
	u := scope.ParseURL(url)
	return slices.ContainsFunc(a.requestRules, func(c *condition) bool { return c.trigger.request.scope.Covers(u) })
}

// Request judges a request. Locked is the observation at the activation that
// led to it, and is empty if none did.
func (a *Agent) Request(req Request, locked Observation, mem Memory) (verdict Verdict) {
	a = a.Latest()
	r := judging(req)
	judged := false
	defer func() { verdict.Parameters, verdict.Judged = r.read, judged }()
	s := newScene(a, locked, mem)
	for _, c := range a.requestRules {
		matched, err := c.trigger.request.matches(r)
		if err != nil {
			return c.block(hiddenOverride(r, err).Reason, nil)
		}
		if !matched {
			continue
		}
		judged = true
		in := s.inputFor(c, r)
		if v, failure := c.check(in); failure != nil && !s.object(c, v) {
			return v
		}
	}
	return s.conclude(Verdict{Allowed: true, Reason: "No policy rule blocked this request."}, true)
}

// inputFor gives a request rule the page that led to the request.
func (s *scene) inputFor(c *condition, r *judgedRequest) *Input {
	in := &Input{scene: s, request: r}
	if pages := s.pagesOf(c.policy); pages != nil {
		// The innermost is the one nearest to what was activated.
		page := pages[len(pages)-1]
		// Any site can match a scope without a host, and would then vouch for its own request to another.
		if in.foreign = !c.policy.scope.Absolute() && !s.agent.RestrictsOrigins() && !page.url.SameHost(r.url); !in.foreign {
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
