package network

import (
	"context"
	"net/textproto"
	"slices"
	"strings"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/page"
	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/gate"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/policy/params"
)

// A request is one that Chromium has paused.
type request struct {
	ID        string `json:"requestId"`
	NetworkID string `json:"networkId"`
	Previous  string `json:"redirectedRequestId"`
	Frame     string `json:"frameId"`
	Type      string `json:"resourceType"`
	Request   struct {
		URL     string            `json:"url"`
		Method  string            `json:"method"`
		Headers map[string]string `json:"headers"`
		HasBody bool              `json:"hasPostData"`
		Body    []struct {
			Bytes *[]byte `json:"bytes"`
		} `json:"postDataEntries"`
	} `json:"request"`

	// One of these is set when it is paused again, with its answer.
	Status        int      `json:"responseStatusCode"`
	Failure       string   `json:"responseErrorReason"`
	AnswerHeaders []header `json:"responseHeaders"`

	attribution `json:"-"`
	// followed is set to have it paused again.
	followed bool
	// newHeaders holds, by lower-case name, those that it leaves with in place of its own. An empty one is left out.
	newHeaders map[string]string
	// source is set if fields are read from its answer.
	source *policy.Source
}

func (r *request) contentType() string {
	var types []string
	for name, value := range r.Request.Headers {
		if strings.EqualFold(name, "Content-Type") {
			types = append(types, value)
		}
	}
	return strings.Join(types, ",")
}

type header struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

func (r *request) headersToSend() (all []header) {
	for name, value := range r.Request.Headers {
		// The browser adds its cookies afterwards.
		if _, replaced := r.newHeaders[strings.ToLower(name)]; !replaced && !strings.EqualFold(name, "Cookie") {
			all = append(all, header{name, value})
		}
	}
	for name, value := range r.newHeaders {
		if value != "" {
			all = append(all, header{textproto.CanonicalMIMEHeaderKey(name), value})
		}
	}
	return all
}

func (m *Monitor) forRules(r *request) policy.Request {
	sent := r.Request
	judged := policy.Request{Method: sent.Method, URL: sent.URL, Headers: sent.Headers, BodyUnreadable: sent.HasBody && len(sent.Body) == 0}
	judged.Beacon = policy.IsBeacon(r.Type)
	// Chromium leaves out what it would read from disk.
	var gaps []int
	for _, part := range sent.Body {
		if part.Bytes == nil {
			gaps = append(gaps, len(judged.Body))
		} else {
			judged.Body = append(judged.Body, *part.Bytes...)
		}
	}
	if gaps != nil {
		boundary, err := params.Boundary(r.contentType())
		judged.WithoutFiles = err == nil && params.LacksOnlyFiles(r.contentType(), judged.Body, gaps) && !m.InUploads(boundary)
		judged.BodyUnreadable = !judged.WithoutFiles
	}
	return judged
}

func (r *request) isAsset() bool {
	return policy.Request{Method: r.Request.Method, URL: r.Request.URL, Headers: r.Request.Headers}.IsAsset(r.Type)
}

func (m *Monitor) paused(event cdp.Message) {
	var r request
	if err := cdp.Decode(event.Params, &r); err != nil {
		m.answer(&r, false)
		return
	}
	if r.Status != 0 || r.Failure != "" {
		m.responded(&r)
		return
	}
	f := m.browser.Frame(r.Frame)
	m.browser.Requested(f)
	line := m.line(f, r.Request.Method, r.Request.URL, r.Type)

	// Chromium opens a file that is dropped where no page takes it, and a page from the disk can open any other file.
	if strings.HasPrefix(line.URL, "file:") {
		m.log(line, policy.Block("navigation_url", "Blocked because the browser may not open files on the server"))
		m.answer(&r, false)
		return
	}
	if verdict, strays := m.strays(&r); strays {
		m.log(line, verdict)
		m.answer(&r, false)
		return
	}
	if m.pausedFetch(&r, f, line) {
		return
	}
	if m.Policy.Free() {
		m.passUnattributed(&r, f, line)
		return
	}
	// Where no agent code has run, who sent a read matters only to the log.
	answered := false
	if r.Type != "Document" && !evidence.IsWrite(line.Method) && len(m.browser.Reached(nil)) == 0 && !m.Secrets.HasStandIns() &&
		!m.Policy.WatchesRequest(line.Method, line.URL) && m.reach(line.URL, r.isAsset()).Allowed {
		m.answer(&r, true)
		answered = true
	}
	o := m.await(r.NetworkID, f)
	if o != nil && o.blocked {
		m.answer(&r, false)
		return
	}
	if f == nil {
		// An iframe's request may be paused before its page has told of the frame.
		f = m.browser.Frame(r.Frame)
	}
	r.attribution = m.attribute(o, &r, f)
	line.InitiatedBy = r.by
	if o != nil {
		line.InitiatorType, line.Frames = o.initiator.Type, frames(o.initiator.Stack)
	}
	if r.by == evidence.BySite {
		line.Sequence = m.Session.Cause(f)
	}
	if answered {
		m.Evidence.Request(line)
	} else if _, released := m.pass(&r, f, line); !released {
		m.answer(&r, false)
	}
}

// passUnattributed is for pages that are the agent's, where nothing says whose code sent a request.
func (m *Monitor) passUnattributed(r *request, f *page.Frame, line evidence.Request) {
	m.mu.Lock()
	if r.NetworkID != "" {
		m.originOf(r.NetworkID)
	}
	m.mu.Unlock()
	if r.Type == "Document" && f != nil && m.commanded(r, f) {
		line.InitiatedBy = evidence.ByAgentNavigation
	} else {
		line.InitiatedBy, line.Sequence = evidence.ByUnknown, m.Session.Cause(f)
	}
	if _, released := m.pass(r, f, line); !released {
		m.answer(r, false)
	}
}

// pass applies the built-in rules to a request, and hands it to the gate. The caller fails one that is not released.
func (m *Monitor) pass(r *request, f *page.Frame, line evidence.Request) (verdict policy.Verdict, released bool) {
	if m.Session.Ended() {
		return m.log(line, policy.Block("session_ended", "Blocked because the session had ended")), false
	}
	verdict, declined := m.reach(line.URL, r.isAsset() && line.InitiatedBy != evidence.ByAgentCode), false
	loads := r.Type == "Document" && f != nil
	if !verdict.Allowed && (!loads || !f.IsTop()) {
		if dropped, is := m.Policy.Dropped(m.forRules(r)); is {
			verdict = dropped
		}
		// Sites load from many places, and the agent is not to blame for that.
		return m.log(line, verdict), false
	}
	guard, by, form := m.guard(f, line.URL), line.InitiatedBy, r.form
	what := line.Method + " " + address(line.URL)
	switch {
	case !verdict.Allowed, !guard.On, by == evidence.BySite:
	case r.late:
		verdict, declined = policy.Block(ruleLate, "Blocked "+what+" because its page was too busy to say whether the agent's code started it (STATELOCK_HELD_RESPONSE_TIMEOUT)"), true
	case form && (by == evidence.ByAgentCode || len(m.browser.Reached(nil)) > 0):
		verdict = policy.GuardBlock(RuleForm, "Blocked "+what+" because neither real input nor the site's code submitted the form")
		declined = guard.DeclineForms
	case by == evidence.ByAgentCode:
		verdict = byAgentCode(line)
	case loads && !form && line.Method != "GET":
		verdict = policy.GuardBlock(RuleAgentCode, "Blocked "+what+" because it would send a form a second time; load the page by its URL")
	}
	if verdict.Allowed && m.Policy.RestrictsUploads() {
		verdict = m.judgeFiles(r)
	}
	if !verdict.Allowed {
		m.Session.Block(f, line, verdict, declined)
		return verdict, false
	}
	wanted, done := m.whileWanted(r)
	defer done()
	judged := m.forRules(r)
	r.source = m.Policy.Source(judged)
	return m.Session.Pass(wanted, f, gate.Request{Request: judged, Line: line, Previous: m.previous(r)}, func(w *gate.Write) { m.release(r, w) })
}

// whileWanted returns a context that ends when the page gives a paused request up.
func (m *Monitor) whileWanted(r *request) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(m.ctx)
	m.mu.Lock()
	defer m.mu.Unlock()
	if o := m.origins[r.NetworkID]; o != nil {
		o.givenUp = cancel
	}
	return ctx, cancel
}

func (m *Monitor) answer(r *request, allowed bool) {
	if allowed && !m.Session.Ended() {
		params := m.completed(r)
		if params["interceptResponse"] = r.followed; r.newHeaders != nil {
			params["headers"] = r.headersToSend()
		}
		m.browser.Send("Fetch.continueRequest", params)
		return
	}
	// An error page tells the site that its iframe has failed, but must not replace a page that was judged.
	reason := "BlockedByClient"
	if f := m.browser.Frame(r.Frame); r.Type == "Document" && (f == nil || f.IsTop() || m.Policy.Origins().Allow(r.Request.URL)) {
		reason = "Aborted"
	}
	m.browser.Send("Fetch.failRequest", cdp.Object{"requestId": r.ID, "errorReason": reason})
}

// line starts a request's line of the network log.
func (m *Monitor) line(f *page.Frame, method, url, resourceType string) evidence.Request {
	line := evidence.Request{Method: method, URL: url, ResourceType: resourceType}
	if f != nil {
		line.PageURL, line.TargetID, line.Governed = f.URL(), f.Tab.ID, slices.ContainsFunc(f.Addresses(), m.Policy.Governs)
	}
	return line
}

// log records a request that does not come to the gate, and returns its verdict.
func (m *Monitor) log(line evidence.Request, verdict policy.Verdict) policy.Verdict {
	m.Evidence.Request(line.With(verdict))
	return verdict
}
