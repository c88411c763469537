package network

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/page"
	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/policy"
)

// An origin is how a request came about. Its redirects share it.
type origin struct {
	// known is closed once the announcement has filled in the fields below it.
	known     chan struct{}
	target    *page.Target
	initiator initiator
	author    page.Author
	// blocked is set when the announcement alone was enough to block the request.
	blocked bool
	// givenUp is called when the request ends, and sent has its hops that were writes. The Monitor's mu guards them.
	givenUp func()
	sent    []*sent
	// url is that of its latest hop. The Monitor's mu guards it.
	url string

	attributed sync.Once
	attribution
}

// An attribution says who caused a request, and whether it sends a form.
type attribution struct {
	by   string
	form bool
	// late is set if its page did not say in time whether the agent's code had a part in it.
	late bool
}

type initiator struct {
	Type  string      `json:"type"`
	Stack *page.Stack `json:"stack"`
	// Request is the request for which a preflight asks leave.
	Request string `json:"requestId"`
}

// A navigation is a command of the agent's. Its url is empty for a page of the history.
type navigation struct {
	url string
	at  time.Time
}

const (
	// maxOrigins bounds the requests that are remembered, since Chromium reports no end for some.
	maxOrigins = 10_000
	maxStopped = 64
	maxFrames  = 10
)

// Expect says that the agent is about to send a frame to url.
func (m *Monitor) Expect(frame, url string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.expected[frame] = navigation{url, time.Now()}
}

// ExpectNothing ends that expectation. A step through the history within one document sends no request to end it.
func (m *Monitor) ExpectNothing(frame string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.expected, frame)
}

// originOf returns the origin of a request, which may not be known yet. The caller holds mu.
func (m *Monitor) originOf(id string) *origin {
	o := m.origins[id]
	if o == nil {
		if len(m.origins) >= maxOrigins {
			for id, old := range m.origins {
				if old.isKnown() && old.author != page.Agent || m.Policy.Free() {
					delete(m.origins, id)
				}
			}
		}
		o = &origin{known: make(chan struct{})}
		m.origins[id] = o
	}
	return o
}

func (o *origin) isKnown() bool {
	select {
	case <-o.known:
		return true
	default:
		return false
	}
}

func (m *Monitor) finished(id string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.sockets, id)
	// A request that the page has given up, such as a beacon, may still be on its way to being paused.
	if o := m.origins[id]; o != nil {
		if o.givenUp != nil {
			o.givenUp()
		}
		m.Tasks.After(2*m.Settings.AttributionTimeout, func() {
			m.mu.Lock()
			defer m.mu.Unlock()
			if m.origins[id] == o {
				delete(m.origins, id)
			}
		})
	}
}

// announced notes who sends a request. Agent code's is blocked here and now, since one that a service worker takes is never paused.
func (m *Monitor) announced(t *page.Target, event cdp.Message) {
	var e struct {
		ID        string    `json:"requestId"`
		Frame     string    `json:"frameId"`
		Type      string    `json:"type"`
		Initiator initiator `json:"initiator"`
		Request   struct {
			URL    string `json:"url"`
			Method string `json:"method"`
		} `json:"request"`
	}
	if cdp.Decode(event.Params, &e) != nil || !strings.HasPrefix(e.Request.URL, "http") {
		return
	}
	author, f := t.Author(e.Initiator.Stack), m.browser.Frame(e.Frame)
	blocked := author == page.Agent && m.guard(f, e.Request.URL).On
	m.mu.Lock()
	o := m.originOf(e.ID)
	first := !o.isKnown()
	o.url = e.Request.URL
	if first {
		o.target, o.initiator, o.author, o.blocked = t, e.Initiator, author, blocked
		defer close(o.known)
	}
	if first && blocked {
		m.stopped = append(m.stopped[max(0, len(m.stopped)-maxStopped):], e.Request.URL)
	}
	m.mu.Unlock()
	if first && blocked {
		line := m.line(f, e.Request.Method, e.Request.URL, e.Type)
		line.InitiatedBy, line.InitiatorType, line.Frames = evidence.ByAgentCode, e.Initiator.Type, frames(e.Initiator.Stack)
		m.Session.Block(f, line, byAgentCode(line), false)
	}
}

// await returns the origin of a paused request, or nil if none is announced.
func (m *Monitor) await(id string, f *page.Frame) *origin {
	if id == "" {
		return nil
	}
	m.mu.Lock()
	o := m.originOf(id)
	m.mu.Unlock()
	timeout := time.NewTimer(m.Settings.AttributionTimeout)
	defer timeout.Stop()
	select {
	case <-o.known:
		return o
	case <-m.ctx.Done():
		return nil
	case <-timeout.C:
	}
	// Agent code could keep the page too busy to announce its request in time.
	m.catchUp(m.ctx, f)
	if o.isKnown() {
		return o
	}
	m.finished(id)
	return nil
}

// catchUp returns once the pages in which agent code has run have announced all that it has sent.
func (m *Monitor) catchUp(ctx context.Context, f *page.Frame) {
	for _, t := range m.browser.Reached(f) {
		if !t.Busy() {
			_ = t.Ping(ctx) // A page that has closed has nothing left to announce.
		}
	}
}

// attribute gives a busy page as long to answer as a page load gets.
func (m *Monitor) attribute(o *origin, r *request, f *page.Frame) attribution {
	if o == nil {
		return attribution{by: evidence.ByUnknown}
	}
	o.attributed.Do(func() {
		ctx, cancel := context.WithTimeout(m.ctx, m.Settings.HeldResponseTimeout)
		defer cancel()
		switch {
		case o.author == page.Agent:
			o.by = evidence.ByAgentCode
		case o.initiator.Request != "":
			o.attribution = m.attribute(m.await(o.initiator.Request, f), r, f)
		case o.target.Type == "service_worker":
			o.by = m.attributeRelayed(ctx, r)
		case r.Type == "Document" && o.author == page.Nobody && f != nil:
			o.by, o.form = m.attributeLoad(ctx, r, f)
		case f != nil && f.RunsAgentMarkup(ctx, o.author == page.Nobody && !f.Tab.Busy()):
			o.by = evidence.ByAgentCode
		default:
			o.by = evidence.BySite
		}
		// A request is the site's only because nothing points to the agent, which a page that is silent cannot show.
		if o.by == evidence.BySite && ctx.Err() != nil {
			o.by, o.late = evidence.ByUnknown, true
		}
	})
	return o.attribution
}

// attributeRelayed tells a service worker's own request from one that it sends on for agent code.
func (m *Monitor) attributeRelayed(ctx context.Context, r *request) string {
	m.catchUp(ctx, nil)
	m.mu.Lock()
	defer m.mu.Unlock()
	if i := slices.Index(m.stopped, r.Request.URL); i >= 0 {
		m.stopped = slices.Delete(m.stopped, i, i+1)
		return evidence.ByAgentCode
	}
	return evidence.BySite
}

// commanded reports, once, whether a page load is the one that the agent's command asked for.
func (m *Monitor) commanded(r *request, f *page.Frame) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	command, found := m.expected[f.ID]
	delete(m.expected, f.ID)
	return found && time.Since(command.at) < m.Settings.AgentNavigationWindow && (command.url == "" || r.Request.Method == "GET")
}

// attributeLoad attributes a page load that no script was seen to start.
func (m *Monitor) attributeLoad(ctx context.Context, r *request, f *page.Frame) (by string, form bool) {
	if m.commanded(r, f) {
		return evidence.ByAgentNavigation, false
	}
	posts := r.Request.Method != "GET"
	if f.Reloading() {
		return evidence.ByUnknown, false
	}
	news, cancel := context.WithTimeout(ctx, m.Settings.AttributionTimeout)
	defer cancel()
	sent, found := m.browser.Form(news, r.Request.URL, m.Settings.TrustedSubmitWindow, posts)
	switch {
	case found && sent.Author == page.Agent:
		return evidence.ByAgentCode, true
	case !found && posts:
		return evidence.ByUnknown, true
	case f.RunsAgentMarkup(ctx, !f.IsTop() && !f.Tab.Busy()):
		return evidence.ByAgentCode, found
	}
	return evidence.BySite, found
}

func byAgentCode(line evidence.Request) policy.Verdict {
	return policy.GuardBlock(RuleAgentCode, "Blocked "+line.Method+" "+address(line.URL)+" because the agent's code started it")
}

func frames(stack *page.Stack) []evidence.Frame {
	var all []evidence.Frame
	for s := stack; s != nil; s = s.Parent {
		for _, call := range s.Calls {
			if len(all) < maxFrames && !call.IsStatelocks() {
				all = append(all, evidence.Frame{Function: call.Function, Line: call.Line, URL: call.URL})
			}
		}
	}
	return all
}
