package network

import (
	"context"
	"slices"
	"strings"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/page"
	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/gate"
	"github.com/statelock/statelock/internal/policy"
)

// A request is one that Chromium has paused.
type request struct {
	ID        string `json:"requestId"`
	NetworkID string `json:"networkId"`
	Previous  string `json:"redirectedRequestId"`
	Frame     string `json:"frameId"`
	Type      string `json:"resourceType"`
	// bySite is set once the request is known to be the site's own.
	bySite  bool
	Request struct {
		URL     string            `json:"url"`
		Method  string            `json:"method"`
		Headers map[string]string `json:"headers"`
		HasBody bool              `json:"hasPostData"`
		Body    []struct {
			Bytes *[]byte `json:"bytes"`
		} `json:"postDataEntries"`
	} `json:"request"`
}

func (r *request) forRules() policy.Request {
	sent := r.Request
	judged := policy.Request{Method: sent.Method, URL: sent.URL, Headers: sent.Headers, BodyUnreadable: sent.HasBody && len(sent.Body) == 0}
	for _, part := range sent.Body {
		if part.Bytes == nil {
			judged.BodyUnreadable = true
		} else {
			judged.Body = append(judged.Body, *part.Bytes...)
		}
	}
	return judged
}

func (m *Monitor) paused(event cdp.Message) {
	var r request
	if err := cdp.Decode(event.Params, &r); err != nil {
		m.answer(&r, false)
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
	// Where no agent code has run, who sent a request matters only to the log.
	answered := false
	if r.Type != "Document" && len(m.browser.Reached(nil)) == 0 && !m.Secrets.HasStandIns() &&
		!m.Policy.WatchesRequest(line.Method, line.URL) && m.Reach(line.URL).Allowed {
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
	var form bool
	line.InitiatedBy, form = m.attribute(o, &r, f)
	if o != nil {
		line.InitiatorType, line.Frames = o.initiator.Type, frames(o.initiator.Stack)
	}
	if r.bySite = line.InitiatedBy == evidence.BySite; r.bySite {
		line.Sequence = m.Session.Cause(f)
	}
	if answered {
		m.Evidence.Request(line)
	} else if _, released := m.pass(&r, f, line, form); !released {
		m.answer(&r, false)
	}
}

// pass applies the built-in rules to a request, and hands it to the gate. The caller fails one that is not released.
func (m *Monitor) pass(r *request, f *page.Frame, line evidence.Request, form bool) (verdict policy.Verdict, released bool) {
	if m.Session.Ended() {
		return m.log(line, policy.Block("session_ended", "Blocked because the session had ended")), false
	}
	verdict, declined := m.Reach(line.URL), false
	loads := r.Type == "Document" && f != nil
	if !verdict.Allowed && (!loads || !f.IsTop()) {
		// Sites load from many places, and the agent is not to blame for that.
		return m.log(line, verdict), false
	}
	guard, by := m.guard(f, line.URL), line.InitiatedBy
	what := line.Method + " " + address(line.URL)
	switch {
	case !verdict.Allowed, !guard.On, by == evidence.BySite:
	case form && (by == evidence.ByAgentCode || len(m.browser.Reached(nil)) > 0):
		verdict = policy.Block(RuleForm, "Blocked "+what+" because neither real input nor the site's code submitted the form")
		declined = guard.DeclineForms
	case by == evidence.ByAgentCode:
		verdict = byAgentCode(line)
	case loads && !form && line.Method != "GET":
		verdict = policy.Block(RuleAgentCode, "Blocked "+what+" because it would send a form a second time; load the page by its URL")
	}
	if !verdict.Allowed {
		m.Session.Block(f, line, verdict, declined)
		return verdict, false
	}
	wanted, done := m.whileWanted(r)
	defer done()
	return m.Session.Pass(wanted, f, gate.Request{Request: r.forRules(), Line: line}, func() { m.answer(r, true) })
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
		m.browser.Send("Fetch.continueRequest", m.completed(r))
		return
	}
	// An error page tells the site that its iframe has failed, but must not replace a page that was judged.
	reason := "BlockedByClient"
	if f := m.browser.Frame(r.Frame); r.Type == "Document" && (f == nil || f.IsTop() || m.Policy.AllowsOrigin(r.Request.URL)) {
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
