package session

import (
	"fmt"
	"hash/maphash"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/network"
	"github.com/statelock/statelock/internal/browser/page"
	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/gate"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/policy/scope"
)

// refusals is what it takes to tell an agent of a block after which its session goes on.
type refusals struct {
	*core
	connection *connection

	mu sync.Mutex // guards the fields below
	// all holds the latest, for the agent to ask for.
	all []Refusal
	// last is the latest that no command was waiting for.
	last *cdp.Error
	// lastRequest is the latest of a request.
	lastRequest *cdp.Error

	// search identifies Playwright's latest search for an element.
	search uint64
	// retry answers the search that was the latest at its refusal, if that is repeated before retryUntil.
	retry      *cdp.Error
	retried    uint64
	retryUntil time.Time
}

// A Refusal is a block after which the session goes on, as agents are told of it.
type Refusal struct {
	Rule   string `json:"rule"`
	Reason string `json:"reason"`
	// PolicyID is nil for a check that is built into Statelock.
	PolicyID *string `json:"policy_id"`
	// Method is that of the command or, with a URL, of the request.
	Method string    `json:"method"`
	URL    *string   `json:"url"`
	At     time.Time `json:"at"`
}

const maxRefusals = 1000

// publish adds a refusal to the list, and sends it as an event on the sessions of the browser and its tabs.
func (r *refusals) publish(a *gate.Action) {
	if r.gate.Control.Person() != "" || a.Request != nil && a.Request.Person != "" {
		r.connection.takeover.tell(refusal(a.Verdict))
		return
	}
	told := Refusal{Rule: a.Verdict.Rule, Reason: a.Verdict.Reason, PolicyID: nullable(a.Verdict.PolicyID), Method: a.Method, At: time.Now().UTC()}
	if a.Request != nil {
		told.Method, told.URL = a.Request.Line.Method, new(scope.ParseURL(a.Request.Line.URL).Address())
	}
	r.mu.Lock()
	r.all = append(r.all[max(0, len(r.all)+1-maxRefusals):], told)
	if a.Request != nil {
		r.lastRequest = refusal(a.Verdict)
	}
	r.mu.Unlock()
	r.connection.broadcast("Statelock.refused", told)
}

func (r *refusals) list(c *command) {
	r.mu.Lock()
	all := slices.Clone(r.all)
	r.mu.Unlock()
	c.reply(cdp.Object{"refusals": all})
}

// refusal is one line, since clients put their own after it.
func refusal(v policy.Verdict) *cdp.Error {
	return declined(fmt.Sprintf("[%s] %s", v.Rule, strings.Join(strings.Fields(v.Reason), " ")))
}

// block stops what a page, or else nil, has paused for.
func (r *refusals) block(f *page.Frame, a *gate.Action) {
	// Clients decorate their first, blank page with pictures. It is enough that those do not load.
	a.Declined = a.Declined || a.Verdict.Rule == network.RuleAgentCode && f != nil && f.IsTop() && f.Addresses()[0] == "about:blank"
	r.released(a, r.gate.Enforce(a))
}

// released reports whether an action that no command waits for was released, and notes its refusal.
// That of a request is left to the gate, unless the agent's code sent it.
func (r *refusals) released(a *gate.Action, result gate.Result) bool {
	if result == gate.Refused && !a.Declined && (a.Request == nil || a.Request.Line.InitiatedBy == evidence.ByAgentCode) {
		r.note(refusal(a.Verdict))
	}
	return result == gate.Released
}

// note has the commands that are running fail.
func (r *refusals) note(why *cdp.Error) {
	if r.gate.Control.Person() != "" {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.last = new(*why)
}

// watch returns a function that gives the latest refusal from now on, or nil.
func (r *refusals) watch() (since func() *cdp.Error) { return r.changeOf(&r.last) }

// watchRequests is watch for the refusals of requests, whoever sent them.
func (r *refusals) watchRequests() (since func() *cdp.Error) { return r.changeOf(&r.lastRequest) }

func (r *refusals) changeOf(latest **cdp.Error) func() *cdp.Error {
	r.mu.Lock()
	defer r.mu.Unlock()
	before := *latest
	return func() *cdp.Error {
		r.mu.Lock()
		defer r.mu.Unlock()
		if *latest == before {
			return nil
		}
		return *latest
	}
}

// retryWindow is longer than Playwright takes to try again, and shorter than a model takes to think.
const retryWindow = 400 * time.Millisecond

var (
	searchMark = regexp.MustCompile(`injected\d*\.querySelectorAll\(`)
	objectID   = regexp.MustCompile(`"objectId":"[^"]*"`)
	searchSeed = maphash.MakeSeed()
)

// expectRetry is called before an input command fails. A Playwright locator hides
// that error and starts again until its timeout, but stops at an exception in its search.
func (r *refusals) expectRetry(why *cdp.Error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.retry, r.retried, r.retryUntil = why, r.search, time.Now().Add(retryWindow)
}

// stopRetry answers a command with the reason for the refusal if it is the search that led to it, repeated.
func (r *refusals) stopRetry(c *command) bool {
	if !searchMark.Match(c.Params) {
		return false
	}
	search := maphash.Bytes(searchSeed, objectID.ReplaceAll(c.Params, nil))
	r.mu.Lock()
	why, repeated := r.retry, r.retry != nil && r.retried == search && time.Now().Before(r.retryUntil)
	// A locator within a frame searches for that first.
	if r.search = search; repeated {
		r.retry = nil
	}
	r.mu.Unlock()
	if repeated {
		c.answer(cdp.Message{Result: cdp.Thrown(why.Message)})
	}
	return repeated
}
