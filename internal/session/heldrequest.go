package session

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/statelock/statelock/internal/browser/page"
	"github.com/statelock/statelock/internal/callout/review"
	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/policy"
)

// judgeRequest decides on a request in full, and waits for reviewers while the page wants it.
// cause is the activation that led to it, or nil.
func (s *session) judgeRequest(wanted context.Context, f *page.Frame, request policy.Request, cause *activation) policy.Verdict {
	c := &clearance{}
	verdict := s.weigh(f, request, cause, c)
	if verdict.Objections == nil {
		return verdict
	}
	about := subject{urls: []string{request.Method, request.URL, fmt.Sprintf("%x", sha256.Sum256(request.Body))}}
	if repeat, is := s.holds.repeats(verdict, about); is {
		return repeat
	}
	leave, why := s.holds.enter(wanted, fmt.Sprint(about.urls))
	if why != "" {
		return policy.Block(ruleRepeat, why)
	}
	defer leave()
	defer s.unfinished.begin()()
	defer s.beginHold()()

	intent := evidence.Intent{Method: "Statelock.request", Kind: evidence.KindSynthetic, Params: requestParams(request), Verdict: verdict, State: &evidence.State{}}
	var draft review.Review
	var tab *page.Tab
	var picture *page.Picture
	if f != nil {
		tab, intent.State.URL = f.Tab, f.URL()
	}
	if cause != nil {
		// A page whose navigation is paused gives no new picture.
		intent.State, draft.Page, picture = s.state(cause.sight), shownPage(cause.sight), cause.sight.Frame().Tab.LatestPicture()
	} else if tab != nil && !tab.Busy() {
		picture = tab.Picture("")
	}
	draft.Action.Description = "send " + request.Method + " " + request.URL

	verdict, c.approval = s.hold(wanted, tab, intent, draft, picture)
	if c.approval != nil {
		verdict = c.approval.conclude(s.weigh(f, request, cause, c))
	}
	s.holds.settle(verdict, intent.Verdict.Objections, about)
	switch {
	case verdict.Allowed:
		intent.Verdict = verdict
		_, verdict.Allowed = s.record(intent, true)
	case verdict.Review != nil && (s.over() || verdict.Review.Status == review.Cancelled):
		s.recordAbandoned(intent, verdict)
		verdict.Rule = ruleAbandoned
	}
	return verdict
}

// ruleAbandoned marks a request that its page or its session gave up during a review. It has its record.
const ruleAbandoned = "review_cancelled"

// weigh applies the request rules, and counts the request if it is allowed.
func (s *session) weigh(f *page.Frame, request policy.Request, cause *activation, c *clearance) policy.Verdict {
	q := s.inquiryOnRequest(f)
	return q.decide(func() policy.Verdict { return s.weighWith(q, request, cause, c) })
}

func (s *session) weighWith(answers policy.Answers, request policy.Request, cause *activation, c *clearance) policy.Verdict {
	var locked *policy.Observation
	if cause != nil {
		locked = &cause.observation
	}
	// Two requests must not both take what is left of a limit.
	s.mu.Lock()
	defer s.mu.Unlock()
	verdict, _ := s.Policy.With(answers).Request(request, locked, s.Policy.Aged(s.memory, time.Now()), s.usage)
	if c.approval != nil {
		verdict = c.approval.cover(verdict)
	}
	if verdict = s.reserve(verdict, c); verdict.Allowed {
		s.usage = verdict.Usage
	}
	return verdict
}
