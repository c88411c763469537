package session

import (
	"fmt"
	"hash/maphash"
	"regexp"
	"sync"
	"time"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/network"
	"github.com/statelock/statelock/internal/browser/page"
	"github.com/statelock/statelock/internal/gate"
	"github.com/statelock/statelock/internal/policy"
)

// refusals is what it takes to tell an agent of a block after which its session goes on.
type refusals struct {
	*core
	mu sync.Mutex // guards the fields below
	// last is the latest that no command was waiting for.
	last *cdp.Error

	// search identifies Playwright's latest search for an element.
	search uint64
	// retry answers that search if it is repeated before retryUntil.
	retry      *cdp.Error
	retryUntil time.Time
}

func refusal(v policy.Verdict) *cdp.Error { return declined(fmt.Sprintf("[%s] %s", v.Rule, v.Reason)) }

// block stops what a page, or else nil, has paused for.
func (r *refusals) block(f *page.Frame, a *gate.Action) {
	// Clients decorate their first, blank page with pictures. It is enough that those do not load.
	a.Declined = a.Declined || a.Verdict.Rule == network.RuleAgentCode && f != nil && f.IsTop() && f.Addresses()[0] == "about:blank"
	r.released(a, r.gate.Enforce(a))
}

// released reports whether an action that no command waits for was released, and notes its refusal.
func (r *refusals) released(a *gate.Action, result gate.Result) bool {
	if result == gate.Refused && !a.Declined {
		r.note(refusal(a.Verdict))
	}
	return result == gate.Released
}

// note has the commands that are running fail.
func (r *refusals) note(why *cdp.Error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.last = new(*why)
}

// watch returns a function that gives the latest refusal from now on, or nil.
func (r *refusals) watch() (since func() *cdp.Error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	before := r.last
	return func() *cdp.Error {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.last == before {
			return nil
		}
		return r.last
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
	r.retry, r.retryUntil = why, time.Now().Add(retryWindow)
}

// stopRetry answers a command with the reason for the refusal if it is the search that led to it, repeated.
func (r *refusals) stopRetry(c *command) bool {
	if !searchMark.Match(c.Params) {
		return false
	}
	search := maphash.Bytes(searchSeed, objectID.ReplaceAll(c.Params, nil))
	r.mu.Lock()
	why, repeated := r.retry, r.retry != nil && r.search == search && time.Now().Before(r.retryUntil)
	r.search, r.retry = search, nil
	r.mu.Unlock()
	if repeated {
		c.answer(cdp.Message{Result: cdp.Thrown(why.Message)})
	}
	return repeated
}
