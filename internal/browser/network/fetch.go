package network

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/statelock/statelock/internal/browser/page"
	"github.com/statelock/statelock/internal/browser/secrets"
	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/policy/scope"
)

// A fetch is a request that Statelock is making for the agent.
type fetch struct {
	frame    *page.Frame
	request  page.Fetch
	sequence int
	redirect func(policy.Request) policy.Verdict

	// The mutex of fetches guards blocked.
	blocked *policy.Verdict
}

// fetches holds those that are running, by the name of the script that sends each.
type fetches struct {
	mu      sync.Mutex // guards running
	running map[string]*fetch
}

// Fetch makes a request from a page, for the action with that sequence number. Each hop
// is judged as any request is, and each after the first by redirect too. The secrets that its
// headers name are put in as it leaves, so that no page holds them.
// blocked is the verdict on a hop that was not sent.
func (m *Monitor) Fetch(
	ctx context.Context, f *page.Frame, request page.Fetch, sequence int, redirect func(policy.Request) policy.Verdict,
) (response page.Response, blocked *policy.Verdict, err error) {
	name, own, all := "statelock:fetch:"+rand.Text(), &fetch{frame: f, request: request, sequence: sequence, redirect: redirect}, &m.fetches
	all.mu.Lock()
	if all.running == nil {
		all.running = map[string]*fetch{}
	}
	all.running[name] = own
	all.mu.Unlock()

	response, err = f.Fetch(ctx, name, request)

	all.mu.Lock()
	defer all.mu.Unlock()
	delete(all.running, name)
	return response, own.blocked, err
}

// Fetching reports whether a fetch from the frame is asking for url.
func (m *Monitor) Fetching(f *page.Frame, url string) bool {
	m.fetches.mu.Lock()
	defer m.fetches.mu.Unlock()
	return slices.ContainsFunc(slices.Collect(maps.Values(m.fetches.running)), func(own *fetch) bool { return own.frame == f && own.asksFor(url) })
}

func (f *fetch) asksFor(url string) bool {
	canonical, _ := scope.Canonical(url)
	return canonical == f.request.URL
}

// fillHeaders gives a hop the secrets that the fetch's headers name.
func (m *Monitor) fillHeaders(r *request, own *fetch) policy.Verdict {
	for name, value := range own.request.Headers {
		if secrets.Names(value) == nil {
			continue
		}
		filled, err := m.Secrets.FillHeader(name, value, r.Request.URL)
		if err != nil {
			return policy.Block(ruleSecret, fmt.Sprintf("Blocked the header %.100s because %v", name, err))
		} else if r.newHeaders == nil {
			r.newHeaders = map[string]string{}
		}
		r.newHeaders[strings.ToLower(name)] = filled
	}
	return policy.Verdict{Allowed: true}
}

// pausedFetch answers a paused request if it belongs to a fetch, and reports whether it did.
func (m *Monitor) pausedFetch(r *request, f *page.Frame, line evidence.Request) bool {
	m.fetches.mu.Lock()
	running := maps.Clone(m.fetches.running)
	m.fetches.mu.Unlock()
	if r.Type == "Document" || !slices.ContainsFunc(slices.Collect(maps.Values(running)), func(own *fetch) bool { return own.frame == f }) {
		return false
	}
	o := m.await(r.NetworkID, f)
	preflight := o != nil && o.initiator.Request != ""
	if preflight {
		o = m.await(o.initiator.Request, f)
	}
	if o == nil {
		if r.Previous == "" {
			return false
		}
		// This could be a fetch's redirect, which must not go unjudged.
		m.log(line, policy.Block(policy.RuleRequestAccess, "Blocked a redirect because it could not be told who had sent the request"))
		m.answer(r, false)
		return true
	}
	stack := o.initiator.Stack
	if stack == nil || len(stack.Calls) == 0 || running[stack.Calls[0].URL] == nil || o.author == page.Agent {
		return false
	}
	own := running[stack.Calls[0].URL]
	line.InitiatedBy, line.InitiatorType, line.Sequence = evidence.ByStatelock, o.initiator.Type, own.sequence
	verdict, released := policy.Verdict{Allowed: true}, false
	// An agent that has entered the guard's world can have it ask for something else.
	changed := m.Policy.Free() && (!own.asksFor(r.Request.URL) || r.Request.Method != own.request.Method)
	if (r.Previous != "" || changed) && !preflight {
		verdict = own.redirect(m.forRules(r))
	}
	if verdict.Allowed && !preflight {
		verdict = m.fillHeaders(r, own)
	}
	if verdict.Allowed {
		// No activation caused it, so request rules get no frame to read fields from.
		verdict, released = m.pass(r, nil, line)
	} else {
		m.log(line, verdict)
	}
	if !released {
		m.fetches.mu.Lock()
		own.blocked = &verdict
		m.fetches.mu.Unlock()
		m.answer(r, false)
	}
	return true
}
