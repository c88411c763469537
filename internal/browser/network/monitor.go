// Package network decides on every request that a session's browser makes:
// where it goes, who caused it, and what the policy's request rules say of it.
//
// Chromium pauses a request in its browser process and announces it, with its
// stack, from the page. A Monitor joins the two, which come in either order.
package network

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"sync"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/egress"
	"github.com/statelock/statelock/internal/browser/page"
	"github.com/statelock/statelock/internal/browser/secrets"
	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/gate"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/tasks"
)

// The built-in rules on requests.
const (
	RuleAgentCode = "agent_code_request"
	RuleForm      = "untrusted_form_submission"
	ruleLate      = "attribution_timeout"
	ruleInternal  = "internal_address"
)

// A Session is what a Monitor needs of the session that it serves. A frame is nil when a worker sent the request.
type Session interface {
	// Ended reports whether no request may leave any more.
	Ended() bool
	// Cause returns the number of the action that led to a request, or 0.
	Cause(*page.Frame) int
	// Pass takes a request through the gate, which logs it and, if it may go, calls release.
	// It may wait for a reviewer, until the context ends.
	Pass(wanted context.Context, f *page.Frame, r gate.Request, release func(*gate.Write)) (v policy.Verdict, released bool)
	// Remember keeps the fields of an answer.
	Remember(*policy.Source, policy.Response)
	// Block has the gate log a request that a built-in rule stops, as a violation.
	// With declined set, the session goes on. It does not wait.
	Block(f *page.Frame, line evidence.Request, v policy.Verdict, declined bool)
}

// Params holds what a Monitor needs.
type Params struct {
	Policy   *policy.Agent
	Settings *config.Settings
	Tasks    *tasks.Group
	Evidence interface{ Request(evidence.Request) }
	// Server is Statelock's own listener.
	Server  net.Addr
	Session Session
	Secrets *secrets.Keeper
	// InUploads reports whether a file that the agent sent may hold a form's boundary.
	InUploads func(boundary string) bool
	// Uploaded describes the files from disk that pages have been given.
	Uploaded func() []policy.Content
}

// A Monitor follows one browser's requests. It is safe for concurrent use.
type Monitor struct {
	Params
	ctx         context.Context
	browser     *page.Browser
	carriers    carriers
	fetches     fetches
	unreachable unreachable

	mu      sync.Mutex // guards the fields below
	origins map[string]*origin
	// expected holds the agent's last navigation command for each frame.
	expected map[string]navigation
	// stopped lists the URLs of agent code's latest blocked requests, which a service worker may send on.
	stopped []string
	// challenged lists the latest pauses that were answered with a secret.
	challenged []string
	// sent holds the writes that have no answer yet, by the id of their pause.
	sent map[string]*sent
	// redirected holds those that are to be sent again, and sources the requests whose answers fields are read from.
	redirected map[string]*gate.Write
	sources    map[string]*policy.Source
	// cached holds the URLs of such answers that the browser may have kept.
	cached  map[string]bool
	sockets map[string]socket
	// socketsChanged is closed and replaced when sockets gains an entry.
	socketsChanged chan struct{}
}

// New returns a Monitor that works until its tasks end.
func New(p Params) *Monitor {
	return &Monitor{
		Params: p, ctx: p.Tasks.Context(), origins: map[string]*origin{}, expected: map[string]navigation{},
		redirected: map[string]*gate.Write{}, sources: map[string]*policy.Source{}, cached: map[string]bool{},
		sent: map[string]*sent{}, sockets: map[string]socket{}, socketsChanged: make(chan struct{}),
	}
}

// Watch names the browser, before any of its events is handled.
func (m *Monitor) Watch(browser *page.Browser) { m.browser = browser }

// Rules returns the rules for the browser's proxy, which also sees what Chromium does not pause.
// The proxy asks on goroutines of its own, and is refused once the Monitor's tasks have ended.
func (m *Monitor) Rules() egress.Rules {
	return egress.Rules{
		Server: m.Server, AllowInternal: m.Settings.AllowInternalAddresses,
		Named: func(host string, port int) bool { return m.Policy.Origins().NameHost(host, port) },
		Host: func(host string, port int) (allowed bool) {
			m.Tasks.Run(func() { allowed = !m.Session.Ended() && m.Policy.Origins().AllowHost(host, port, false) })
			return allowed
		},
		Socket: func(ctx context.Context, host string, port int) (allowed bool) {
			m.Tasks.Run(func() { allowed = m.Policy.Origins().AllowHost(host, port, true) && m.admitSocket(ctx, host, port) })
			return allowed
		},
		Judged: m.judgedInFlight, Unreachable: m.unreachable.note,
		Refused: func(host string, port int, reason string) {
			line := evidence.Request{Method: "CONNECT", URL: net.JoinHostPort(host, fmt.Sprint(port))}
			m.Tasks.Run(func() { m.log(line, policy.Block(ruleInternal, reason)) })
		},
	}
}

// Handle takes an event of the Network or Fetch domain. It does not wait.
func (m *Monitor) Handle(t *page.Target, event cdp.Message) {
	switch event.Method {
	case "Network.requestWillBeSent", "Network.responseReceived", "Network.loadingFailed":
		m.heard(event)
	}
	switch event.Method {
	case "Fetch.requestPaused":
		m.Tasks.Go(func() { m.paused(event) })
	case "Fetch.authRequired":
		params, _ := m.AnswerChallenge(event)
		m.browser.Send("Fetch.continueWithAuth", params)
	case "Network.requestWillBeSent":
		m.announced(t, event)
	case "Network.webSocketCreated":
		m.socketCreated(t, event)
	case "Network.loadingFinished", "Network.loadingFailed", "Network.webSocketClosed", "Network.webSocketHandshakeResponseReceived":
		var e struct {
			ID string `json:"requestId"`
		}
		if cdp.Decode(event.Params, &e) == nil {
			m.finished(e.ID)
		}
	}
}

// Reach says whether the browser may load a page from url, or write to it.
func (m *Monitor) Reach(url string) policy.Verdict { return m.reach(url, false) }

func (m *Monitor) reach(url string, asset bool) policy.Verdict {
	if v := m.Policy.Origins().Reach(url, asset); !v.Allowed {
		return v
	}
	if reason := m.Rules().Internal(m.ctx, url); reason != "" {
		return policy.Block(ruleInternal, fmt.Sprintf("Blocked %s: %s", address(url), reason))
	}
	return policy.Verdict{Allowed: true}
}

// guard covers a request from a guarded page, and one to a guarded site from anywhere.
func (m *Monitor) guard(f *page.Frame, url string) policy.Guard {
	if f == nil {
		return m.Policy.Guard(url)
	}
	return m.Policy.Guard(append(f.Addresses(), url)...)
}

// address leaves out the parts of a URL that may hold what a reason should not.
func address(raw string) string {
	u, err := url.Parse(raw)
	if err != nil {
		return "an invalid URL"
	}
	return u.Scheme + "://" + u.Host + u.EscapedPath()
}
