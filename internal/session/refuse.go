package session

import (
	"context"
	"fmt"
	"hash/maphash"
	"regexp"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/page"
	"github.com/statelock/statelock/internal/policy"
)

// refusals is what it takes to tell an agent of a block after which its session goes on.
type refusals struct {
	// count is the number of those that no command was waiting for, and last the latest.
	count int
	last  *cdp.Error

	// search identifies Playwright's latest search for an element.
	search uint64
	// retry answers that search if it is repeated before retryUntil.
	retry      *cdp.Error
	retryUntil time.Time
}

func refusal(v policy.Verdict) *cdp.Error { return declined(fmt.Sprintf("[%s] %s", v.Rule, v.Reason)) }

// noteRefusal has the commands that are running fail with the verdict's reason.
func (s *session) noteRefusal(v policy.Verdict) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refusals.count++
	s.refusals.last = refusal(v)
}

func (s *session) lastRefusal() (count int, why *cdp.Error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.refusals.count, s.refusals.last
}

// thrown returns the result of code that threw why.
func thrown(why *cdp.Error) jsontext.Value { return cdp.Thrown(why.Message) }

// retryWindow is longer than Playwright takes to try again, and shorter than a model takes to think.
const retryWindow = 400 * time.Millisecond

var (
	searchMark = regexp.MustCompile(`injected\d*\.querySelectorAll\(`)
	objectID   = regexp.MustCompile(`"objectId":"[^"]*"`)
	searchSeed = maphash.MakeSeed()
)

// expectRetry is called before an input command fails. A Playwright locator hides
// that error and starts again until its timeout, but stops at an exception in its search.
func (s *session) expectRetry(why *cdp.Error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refusals.retry, s.refusals.retryUntil = why, time.Now().Add(retryWindow)
}

// stopRetry answers a command with the reason for the refusal if it is the search that led to it, repeated.
func (s *session) stopRetry(c *command) bool {
	if !searchMark.Match(c.Params) {
		return false
	}
	search := maphash.Bytes(searchSeed, objectID.ReplaceAll(c.Params, nil))
	s.mu.Lock()
	r := &s.refusals
	why, repeated := r.retry, r.retry != nil && r.search == search && time.Now().Before(r.retryUntil)
	r.search, r.retry = search, nil
	s.mu.Unlock()
	if repeated {
		s.agent.answer(c, cdp.Message{Result: thrown(why)})
	}
	return repeated
}

// letGo ends a press whose release was refused, out of the site's sight.
// A button that stayed down would click at the next release.
func (s *session) letGo(release *action, frames ...*page.Frame) {
	ctx, cancel := context.WithTimeout(s.ctx, s.Settings.CDPCommandTimeout)
	defer cancel()
	for _, f := range frames {
		if f.Swallow(ctx) != nil && !f.Gone() {
			return
		}
	}
	// If this fails, the lock still judges whatever the next release would click.
	_ = release.target.Call(ctx, release.method, release.params, nil)
}
