package learn

import (
	"slices"
	"strings"

	"github.com/statelock/statelock/internal/evidence/scrub"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/policy/params"
	"github.com/statelock/statelock/internal/policy/scope"
)

// unknown stands for a value that the source did not keep.
const unknown = "[not kept]"

// A call is a request, or one part of a batch, with each of its parameters understood.
type call struct {
	*Exchange
	site    *site
	params  *params.Request
	methods []string
	write   bool
	origin  string
	address address
	// all holds its parameters, and listed the names that an operation has for them.
	all    []parameter
	listed []string
	// unparsed says why its body may hold more.
	unparsed error
	signsIn  bool
	// looksUp is set on a remote procedure or a GraphQL query that only reads.
	looksUp bool
	// unnamed is set if a parameter has no name that could be listed.
	unnamed bool
}

type parameter struct {
	params.Named
	listed string
	role   role
}

// A role is what a parameter's value is to the policy.
type role int

const (
	// free is a record's data, or a token. Its value is never written down.
	free role = iota
	// blank is an empty value, which is free unless the parameter is a choice elsewhere.
	blank
	notKept
	choice
	// selector tells the calls that share a URL apart.
	selector
)

func (p parameter) field() string { return "request." + string(p.Source) + "." + p.Name }

var (
	// No page lets anyone type into these.
	selectorNames = set(`action _action method op cmd do params.method params.model __EVENTTARGET __CALLBACKID javax.faces.source jakarta.faces.source`)
	// These are as often a record's data, so the site must have served the value.
	likelySelectorNames = set(`act command dispatch func function handler intent operation task controller module option view page`)
	routeNames          = set(`rest_route route _route r path_info`)
)

const persistedQuery = "extensions.persistedQuery.sha256Hash"

func (s *site) call(e *Exchange, u scope.URL, request *params.Request) *call {
	c := &call{Exchange: e, site: s, params: request, origin: u.Origin(), methods: []string{strings.Replace(e.Method, "HEAD", "GET", 1)}}
	overrides, _ := request.MethodOverrides() // A body that may hide one is listed as unparsed.
	for _, method := range overrides {
		if method = strings.ToUpper(strings.TrimSpace(method)); methodForm.MatchString(method) {
			c.methods = with(c.methods, method)
		}
	}
	c.write = isWrite(e.Method) || overrides != nil || request.ForgeryToken() != ""

	var names []params.Named
	names, c.unparsed = request.Names()
	if request.IsGraphQL() {
		c.unparsed = nil
	}
	arrays := tuples(names)
	for _, p := range names {
		if !p.Doubtful && !c.isEnvelope(p) {
			c.all = append(c.all, parameter{Named: p, listed: s.listedName(p, request, arrays)})
		}
	}
	c.signsIn = c.isSignIn(u)
	for i := range c.all {
		p := &c.all[i]
		p.role = c.roleOf(*p)
		reads := p.field() == "request.graphql.type" && p.Value == "query" ||
			p.Source == params.JSON && p.role == selector && lastWord(p.Name) == "method" && readsOnly(p.Value)
		c.looksUp, c.unnamed = c.looksUp || reads, c.unnamed || p.listed == ""
		c.listed = with(c.listed, p.listed)
	}
	// First, since the path may repeat what the body says.
	c.noteTyped()
	c.address = s.address(u, request)
	return c
}

// isEnvelope reports whether a parameter only carries a GraphQL document, whose arguments are listed in its place.
func (c *call) isEnvelope(p params.Named) bool {
	root, _, _ := strings.Cut(p.Path, ".")
	if p.Source == params.GraphQL {
		return p.Path == "arguments"
	}
	return c.params.IsGraphQL() && (p.Path == "query" || p.Path == "operationName" || root == "variables")
}

func (c *call) isSignIn(u scope.URL) bool {
	passwords, named := 0, signInName.MatchString(strings.TrimPrefix(u.Address(), u.Origin()))
	for _, p := range c.all {
		if passwordName.MatchString(p.Name) {
			passwords++
		}
		if (selectorNames[p.Name] || p.Source == params.GraphQL && p.Name == "fields.0") && signInName.MatchString(p.Value) {
			named = true
		}
	}
	return c.write && passwords == 1 && (named || len(c.all) <= 8 && c.user() != nil)
}

// user returns the parameter that names the account at a sign-in, or nil.
func (c *call) user() *parameter {
	for i, p := range c.all {
		if words := wordsOf(p.Name); p.Source != params.Query && !passwordName.MatchString(p.Name) && c.site.controls.get(p.Name) != lone &&
			(userNames[lastWord(p.Name)] || len(words) > 1 && userNames[strings.Join(words[len(words)-2:], "")]) {
			return &c.all[i]
		}
	}
	return nil
}

func (c *call) hasUnknowns() bool {
	return c.BodyUnreadable || policy.IsRedacted(c.URL) || slices.ContainsFunc(c.all, func(p parameter) bool { return p.role == notKept })
}

func (c *call) roleOf(p parameter) role {
	s, value := c.site, p.Value
	form := noControl
	if p.Source == params.Form || p.Source == params.Query {
		form = s.controls.get(withoutRows(p.Name))
	}
	code := callNameForm.MatchString(value) && !looksLikeID(value)
	switch {
	case p.Source == params.GraphQL && (p.Name == "type" || p.Name == "fields.0"):
		return selector
	case value == unknown || policy.IsRedacted(value):
		return notKept
	case p.Source == params.JSON && p.Name == persistedQuery && len(value) == 64 && callNameForm.MatchString("h"+value):
		return selector
	case !p.Plain || form == textInput || scrub.IsCredential(p.Name, value):
		return free
	case value == "":
		return blank
	case selectorNames[p.Name] && callNameForm.MatchString(value) && !s.brought(folded(value)),
		p.Source == params.Query && routeNames[p.Name] && strings.Contains(value, "/") && !strings.ContainsAny(value, ":?#"),
		p.Source == params.Query && likelySelectorNames[p.Name] && code && s.offers(value):
		return selector
	case c.isChoice(p, form):
		return choice
	}
	return free
}

// isChoice reports whether a value is one that the site offered, and says what is to happen rather than to which record.
func (c *call) isChoice(p parameter, form control) bool {
	s, value, last := c.site, p.Value, lastWord(p.Name)
	named := choiceNames[last] || likelySelectorNames[p.Name] && form != noControl
	if last == "state" && slices.ContainsFunc(c.all, func(other parameter) bool { return lastWord(other.Name) == "city" }) {
		return false
	}
	// A number under a name such as access_code is as likely a PIN.
	flag := value == "true" || value == "false" || len(value) <= 4 && digits.MatchString(value) && (len(value) <= 2 || !slices.Contains(wordsOf(p.Name), "code"))
	picked := s.served.has(option("", value)) && !s.brought(folded(value))
	offered := len(value) <= maxWord && (picked || s.served.has(option(p.Name, value)))
	lower := strings.ToLower(value)
	// A form's button sends its label.
	label := p.Source == params.Form && verbs[lower]
	common := (label || (verbs[lower] || states[lower]) && codeForm.MatchString(value)) && !s.brought(lower)
	switch {
	case c.signsIn || !c.write && !named:
		return false
	case named:
		return flag || offered && !strings.Contains(value, "@") || common || codeForm.MatchString(value) && !looksLikeID(value) && s.offers(value)
	case form == lone:
		// Such as the 0 that a form sends for a box that is not ticked.
		return value == "0" || value == "1" || value == "true" || value == "false"
	case form == menu || picked:
		return offered && !looksLikeID(value)
	}
	return form == noControl && common && !textNames[last]
}

func (c *call) noteTyped() {
	for _, p := range c.all {
		kind := c.site.controls.get(withoutRows(p.Name))
		// A page's address is in many a hidden field, and a look-up is full of the site's own names.
		if p.role == free && p.Plain && (kind == textInput || kind == noControl && !c.looksUp && !strings.Contains(p.Value, "/") && (c.write || textNames[lastWord(p.Name)])) {
			c.site.noteTyped(p.Value)
		}
	}
}

// operation returns the narrowest one that allows the call, on any record.
func (c *call) operation() *Operation {
	op := &Operation{Methods: c.methods, URL: c.origin + c.address.path, GraphQL: c.params.IsGraphQL(), LooksUp: c.looksUp, Drop: c.Beacon}
	for _, p := range c.all {
		op.JSON = op.JSON || p.Source == params.JSON
		switch {
		case p.Source == params.Query && p.role >= choice:
			value := p.Value
			if routeNames[p.Name] {
				value = c.site.generalize(value, strings.Clone, c.params, c.address.values)
			}
			if !strings.ContainsAny(placeholder.ReplaceAllString(value, ""), "{}*") && !strings.Contains(p.listed, "*") && len(c.params.Like(p.Name)) == 1 {
				op.Query = mergeParameter(op.Query, Parameter{Name: p.listed, Values: []string{value}, Chosen: true})
				continue
			}
			fallthrough
		case p.Source == params.Query:
			op.Query = mergeParameter(op.Query, Parameter{Name: p.listed, Open: true, Doubt: p.role >= choice || c.mayChoose(p)})
		case p.role == selector:
			op.When = append(op.When, Term{Field: strings.Replace(p.field(), "fields.0", "fields[0]", 1), Values: []string{p.Value}})
			if p.Source != params.GraphQL {
				op.Parameters = mergeParameter(op.Parameters, Parameter{Name: p.listed, Open: true})
			}
		default:
			op.Parameters = mergeParameter(op.Parameters, c.listing(p))
			// A record at the end of a list has only one of its neighbours in its form.
			if other := neighbour(p.listed); other != "" && c.site.controls.get(p.Name) == hidden {
				op.Parameters = mergeParameter(op.Parameters, Parameter{Name: other, Open: true})
			}
		}
	}
	op.Name = c.name(op)
	c.remark(op)
	c.trace(op)
	return op
}

func (c *call) listing(p parameter) Parameter {
	if c.looksUp {
		// What is looked up differs from record to record, and changes nothing.
		if root, _, nested := strings.Cut(p.listed, "."); nested || p.Empty {
			p.listed = root + ".**"
		}
		return Parameter{Name: p.listed, Open: true}
	}
	switch p.role {
	case choice:
		return Parameter{Name: p.listed, Values: []string{p.Value}, Chosen: true}
	case blank:
		return Parameter{Name: p.listed, Values: []string{""}, Chosen: c.mayChoose(p)}
	case notKept:
		return Parameter{Name: p.listed, Doubt: c.mayChoose(p)}
	default:
		return Parameter{Name: p.listed, Open: true, Doubt: c.mayChoose(p)}
	}
}

// mayChoose reports whether a write's parameter is named like one that says what is to happen, and so is not left open in silence.
func (c *call) mayChoose(p parameter) bool {
	likely := likelySelectorNames[strings.ToLower(p.Name)] && (p.role == notKept || callNameForm.MatchString(p.Value))
	return (likely || selectorNames[p.Name] || choiceNames[lastWord(p.Name)]) &&
		c.write && !c.looksUp && !c.signsIn && !p.Empty && c.site.controls.get(withoutRows(p.Name)) != textInput
}

// remark says where the operation is wider or narrower than a reader would think.
func (c *call) remark(op *Operation) {
	switch op.AnyBody = c.unparsed != nil; {
	case c.fromPage:
		op.note("The source does not show its body, as happens with a file. These are the names in its form, but for the boxes to tick.")
	case c.BodyUnreadable:
		op.note("The source does not show its body, as happens with a file, so any is allowed.")
	case op.AnyBody:
		op.note("Its body is no form and no JSON, so any is allowed. If the body says what to do, this allows all that it can say.")
	}
	if c.unnamed {
		op.note("TODO: it has a parameter whose name changes. That is not listed.")
	}
	if strings.HasSuffix(op.URL, "/**") {
		op.turnOff("The rest of its path cannot be spelled out, so this would allow every address below it.")
	}
}
