// Package learn writes a policy from the requests of a run that did its job, with no model.
// A Run takes the requests one by one and keeps only their kinds, so its memory does not grow
// with the source. Its Draft holds nothing that was typed, and no credential. Begin with NewRun.
package learn

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/policy/params"
	"github.com/statelock/statelock/internal/policy/scope"
)

// An Exchange is one request, with what is known of its answer.
type Exchange struct {
	policy.Request
	// Type is the browser's word for it, in any letter case, such as document, fetch or ping.
	Type string
	// Blocked is set if it did not leave the browser.
	Blocked bool

	Status      int
	ContentType string
	Content     string

	// fromPage is set if the source lacked the body, and it was made up from the page's form.
	fromPage bool
}

// A Run gathers what the requests of one or more sources show.
type Run struct {
	// under is the policy that is being updated, or nil.
	under *policy.Agent
	site  site
	// parties tells the sites that the run visits from the others.
	parties parties

	draft Draft
	// reads holds those that may turn out to need listing.
	reads      operationSet
	operations operationSet
	gaps       []gap
	// samples holds a request of each kind, on which the draft is tried.
	samples     []sample
	sampled     map[string]bool
	sampleBytes int

	requests int
}

type sample struct {
	policy.Request
	of *Operation
}

// The bounds on what a run keeps.
const (
	maxOperations  = 2000
	maxReads       = 5000
	maxOrigins     = 500
	maxSample      = 64 << 10
	maxSampleBytes = 16 << 20
)

// NewRun begins one. With a policy, the run gathers only what that lacks, for Update.
func NewRun(under *policy.Agent) *Run {
	return &Run{under: under, site: newSite(), sampled: map[string]bool{}}
}

// Requests counts those that were added and went to the web.
func (r *Run) Requests() int { return r.requests }

// Entered says, before any request is added, all that was typed in the run and all that was picked from a menu.
// Any value that was not typed is then the site's.
func (r *Run) Entered(typed, picked []string) {
	for _, value := range typed {
		r.site.declared.add(folded(value))
	}
	for _, value := range picked {
		r.site.served.add(option("", value))
	}
	r.site.knowsAllTyped = true
}

// Add takes the next request of the run.
func (r *Run) Add(e Exchange) error {
	u := scope.ParseURL(e.URL)
	// No host has a * in its name, and a policy would take it for many.
	if u.Origin() == "" || strings.Contains(u.Origin(), "*") || !strings.HasPrefix(strings.ToLower(e.URL), "http") && !u.Socket() {
		return nil
	}
	r.requests++
	e.Method, e.Type = strings.ToUpper(e.Method), strings.ToLower(e.Type)
	if !methodForm.MatchString(e.Method) {
		return nil
	}
	r.site.noteCredentials(e.Headers)
	if names := r.site.forms.get(u.Address()); e.BodyUnreadable && e.Type == "document" && names != nil {
		e.Body, e.BodyUnreadable, e.fromPage = example{body: names}.request().Body, false, true
		e.Headers = map[string]string{"Content-Type": formType}
	}
	telemetry := r.parties.isTelemetry(&e, u)
	if !telemetry {
		r.noteOrigin(u.Origin(), e.Blocked)
	}
	switch whole := params.New(e.URL, e.Headers, e.Body, e.BodyUnreadable); {
	case u.Socket() || e.Type == "websocket":
		r.noteSocket(e, u, telemetry)
	case telemetry:
		r.noteTelemetry(e, u)
	case e.Method == "OPTIONS" || !isWrite(e.Method) && whole.NamesAsset(u):
		r.site.noteAnswer(&e, nil)
	default:
		r.noteCalls(&e, u, whole)
	}
	if len(r.operations.list) > maxOperations || len(r.draft.Origins)+len(r.draft.Wanted) > maxOrigins {
		return fmt.Errorf("the run has more than %d kinds of write or %d origins; record one job on its own", maxOperations, maxOrigins)
	}
	return nil
}

func (r *Run) noteOrigin(origin string, blocked bool) {
	switch d := &r.draft; {
	case r.under != nil && r.under.Origins().Reach(origin, true).Allowed && !r.under.Origins().Listed(), r.under != nil && r.under.Origins().Allow(origin):
	case blocked:
		d.Wanted = with(d.Wanted, origin)
	default:
		d.Origins = with(d.Origins, origin)
	}
}

func (r *Run) noteSocket(e Exchange, u scope.URL, telemetry bool) {
	if !telemetry && len(r.draft.Sockets) < maxOrigins && (r.under == nil || !r.under.AllowsWebSocket(e.URL)) {
		// A scope that grants has no placeholders, and holds every path below its own.
		path, _, _ := strings.Cut(r.site.address(u, nil).path, "{")
		r.draft.Sockets = with(r.draft.Sockets, "ws"+strings.TrimPrefix(u.Origin(), "http")+path)
	}
}

func (r *Run) noteTelemetry(e Exchange, u scope.URL) {
	if r.under != nil {
		if _, dropped := r.under.Dropped(e.Request); dropped {
			return
		} else if r.under.Gap(e.Method, e.URL, params.New(e.URL, e.Headers, e.Body, e.BodyUnreadable)).Taken {
			return
		} else if r.under.Origins().Reach(e.URL, true).Allowed {
			r.draft.allowed = with(r.draft.allowed, u.Origin())
		}
	}
	// Finishing the draft widens it to the origin, unless the pages need something else from there.
	r.operations.add(&Operation{Name: r.parties.name(u), URL: u.Origin() + r.site.address(u, nil).path, Drop: true, Telemetry: true})
}

func (r *Run) noteCalls(e *Exchange, u scope.URL, whole *params.Request) {
	calls := []*params.Request{whole}
	carrier := carriesRequests(e, whole)
	if !carrier {
		calls = whole.Calls()
	}
	var from *source
	for _, p := range calls {
		c := r.site.call(e, u, p)
		op := c.operation()
		if len(calls) == 1 {
			from = c.asSource(op)
		}
		if carrier {
			op.turnOff("It carries other requests inside it, so listing it allows any write.")
		}
		if !r.lacks(c, op) {
			continue
		}
		if e.Blocked && !op.Drop {
			op.turnOff("Only a blocked request asked for this.")
		}
		if c.write || r.under != nil && r.under.HasOperations() {
			r.keepSample(c, r.operations.add(op))
		} else if len(r.reads.list) < maxReads || r.reads.has(op) {
			r.keepSample(c, r.reads.add(op))
		} else {
			r.draft.Notes = with(r.draft.Notes, fmt.Sprintf("The run has more than %d kinds of read, and the rest were left out.", maxReads))
		}
	}
	if e.Type == "document" && e.Status == 200 && e.Content == "" && strings.Contains(e.ContentType, "html") {
		r.draft.Notes = with(r.draft.Notes, "The HAR lacks the text of some pages, as Chrome's does for those that were left. "+
			"So a choice from a menu may not be pinned, nor an amount traced. One from Playwright has it all.")
	}
	r.site.noteAnswer(e, from)
}

func (r *Run) keepSample(c *call, of *Operation) {
	size := len(c.URL) + len(c.Body)
	key := fmt.Sprintf("%p %v", of, c.listed)
	if r.sampled[key] || size > maxSample || r.sampleBytes+size+len(key) > maxSampleBytes || c.hasUnknowns() {
		return
	}
	request := c.Request
	request.Headers = map[string]string{}
	for name, value := range c.Headers {
		if lower := strings.ToLower(name); strings.HasPrefix(lower, "content-") || strings.Contains(lower, "-method") {
			request.Headers[name] = value
		}
	}
	r.sampled[key], r.sampleBytes = true, r.sampleBytes+size+len(key)
	r.samples = append(r.samples, sample{request, of})
}

// Draft returns what the run comes to. It is called once, after the last request.
func (r *Run) Draft() (*Draft, error) {
	d := &r.draft
	d.Operations = slices.Clone(r.operations.list)
	if read := r.changeByGET(); read != nil && r.under == nil {
		d.ChangesByGET = read.URL
	}
	d.finish()
	// Which reads need listing is for the policy to say: all of them, or those that a server may take for a write.
	for _, reads := range []bool{true, false} {
		agent, err := d.Agent()
		if err != nil {
			return nil, fmt.Errorf("the learned policy does not load, which is a fault in Statelock: %w", err)
		}
		for _, s := range r.samples {
			v := agent.Request(s.Request, policy.Observation{}, nil)
			switch listed := slices.Contains(d.Operations, s.of); {
			case v.Rule != policy.RuleUnlisted || listed && s.of.Off:
			case reads && !listed:
				d.Operations = append(d.Operations, s.of)
			case !reads:
				s.of.note("TODO: one of the run's own requests does not fit this. The reason for its block will say why.")
			}
		}
		d.finish()
	}
	return d, nil
}

// changeByGET returns a GET that is named for a change, unless it may only have shown the form for a write.
func (r *Run) changeByGET() *Operation {
	for _, op := range slices.Concat(r.operations.list, r.reads.list) {
		shows := func(other *Operation) bool {
			return other.writesByMethod() && slices.Contains(other.words(), op.verb())
		}
		if !op.writesByMethod() && !op.Drop && !op.Off && changingVerbs[op.verb()] && !slices.ContainsFunc(r.operations.list, shows) {
			return op
		}
	}
	return nil
}

func isWrite(method string) bool { return method != "GET" && method != "HEAD" && method != "OPTIONS" }

// with adds items to a list that does not have them yet.
func with[T comparable](list []T, items ...T) []T {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

func header(headers map[string]string, name string) (value string) {
	for key, text := range headers {
		if strings.EqualFold(key, name) {
			value = cmp.Or(value, text)
		}
	}
	return value
}
