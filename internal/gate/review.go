package gate

import (
	"context"
	"fmt"
	"time"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/input"
	"github.com/statelock/statelock/internal/policy"
)

// reviews keeps a session's reviews to one for each thing that the agent means to do. The gate's mu guards it.
type reviews struct {
	gate *Gate
	// requests holds the requests that wait, each for as long as its page wants it.
	requests map[string]context.Context
	decided  []decided
}

// A decided review is one whose action is not put to reviewers again.
type decided struct {
	objections []policy.Objection
	subject    subject
	reason     string
	// until is zero after a denial, which lasts.
	until time.Time
}

const (
	// ruleRepeat declines what would repeat a review. The session goes on.
	ruleRepeat = "review_repeat"
	// lateRetries is how long a client that kept trying during a review must stop for its next try to count as new.
	lateRetries = 30 * time.Second

	maxWaitingRequests = 10
	maxDecided         = 100
)

// mayWait reports whether an action can wait for reviewers, and adds to its verdict if that needs saying.
func (rs *reviews) mayWait(a *Action) bool {
	if a.Aim.Asked {
		a.Verdict.Reason += "; this cannot wait for a reviewer, since the page changed during the input or code made the change"
	}
	return rs.gate.Reviewers != nil && (a.Request != nil || a.gesture != nil && a.standing != input.RestOfEnter)
}

// InReview reports whether anything is waiting for a reviewer.
func (g *Gate) InReview() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.tracker.InReview()
}

// decide holds an action until reviewers have decided. If they approve, it is judged again, and reserved.
func (rs *reviews) decide(wanted context.Context, a *Action) policy.Verdict {
	about, err := rs.subjectOf(a)
	if err != nil {
		return unreadable(a, err)
	}
	objections := a.Verdict.Objections
	a.Row, a.Person = about.Row, rs.gate.Control.behind(a)
	if why := rs.begin(wanted, a, about); why != "" {
		return policy.Block(ruleRepeat, why)
	}
	defer rs.end(wanted, about)
	defer rs.gate.Unfinished.Begin()()
	verdict, approved := rs.hold(wanted, a)
	if approved {
		verdict = rs.judgeApproved(a, verdict, about)
	}
	rs.noteDecision(verdict, decided{objections: objections, subject: about})
	return verdict
}

// begin has the agent's input turned away, or says why the action would only repeat another review.
func (rs *reviews) begin(wanted context.Context, a *Action, about subject) (why string) {
	now := rs.gate.Now()
	rs.gate.mu.Lock()
	defer rs.gate.mu.Unlock()
	for i, old := range rs.decided {
		if (old.until.IsZero() || now.Before(old.until)) && a.Verdict.Repeats(old.objections) && about.differsFrom(old.subject) == "" {
			if !old.until.IsZero() {
				rs.decided[i].until = now.Add(lateRetries)
			}
			return old.reason
		}
	}
	switch other := rs.requests[about.request]; {
	case a.Request == nil:
	case other != nil && other.Err() == nil:
		rs.gate.tracker.NoteRetry()
		return "Blocked a request because the same one is waiting for a reviewer"
	case len(rs.requests) >= maxWaitingRequests:
		return "Blocked a request because too many of this session's are waiting for a reviewer"
	default:
		rs.requests[about.request] = wanted
	}
	rs.gate.tracker.BeginReview()
	return ""
}

func (rs *reviews) end(wanted context.Context, about subject) {
	rs.gate.mu.Lock()
	defer rs.gate.mu.Unlock()
	if rs.requests[about.request] == wanted {
		delete(rs.requests, about.request)
	}
	if !rs.gate.tracker.Retried() {
		rs.gate.tracker.EndReview()
		return
	}
	// The next try must not slip in behind the rest of the click.
	rs.gate.InTurn(func() {
		rs.gate.mu.Lock()
		defer rs.gate.mu.Unlock()
		rs.gate.tracker.EndReview()
	})
}

// noteDecision notes how a review ended, if the same action must not be reviewed again.
func (rs *reviews) noteDecision(v policy.Verdict, d decided) {
	until := rs.gate.Now().Add(lateRetries)
	rs.gate.mu.Lock()
	defer rs.gate.mu.Unlock()
	switch {
	case v.Review != nil && v.Review.Status == policy.Denied:
		d.reason = v.Reason
	case v.Allowed && rs.gate.tracker.Retried():
		d.reason, d.until = "Blocked a repeat of an action that was just approved and carried out", until
	default:
		return
	}
	rs.decided = append(rs.decided[max(0, len(rs.decided)+1-maxDecided):], d)
}

// hold puts an action's objections before reviewers and waits, until it is no longer wanted or its page is gone.
func (rs *reviews) hold(wanted context.Context, a *Action) (verdict policy.Verdict, approved bool) {
	ctx, cancel := context.WithCancel(wanted)
	defer cancel()
	defer context.AfterFunc(rs.gate.open, cancel)()
	if a.Page != nil {
		var resume func()
		ctx, resume = a.Page.Pause(ctx)
		defer resume()
	}
	jpeg := rs.show(a)
	shown := rs.gate.intent(a)
	shown.Sequence = rs.gate.nextSequence()
	r, err := rs.gate.Reviewers.Hold(ctx, a, shown, jpeg)
	if err != nil {
		return rs.gate.databaseFailed(err), false
	}
	verdict = a.Verdict
	verdict.Review, a.reviewed = &r, &jpeg
	switch {
	case r.Status == policy.Denied:
		verdict.Reason = fmt.Sprintf("Denied by reviewer %s: %s", *r.ReviewerID, verdict.Reason)
		if r.Comment != nil && *r.Comment != "" {
			verdict.Reason += ". The reviewer's comment: " + *r.Comment
		}
	case r.Status != policy.Approved:
		verdict.Reason = fmt.Sprintf("Review %s: %s", r.Status, verdict.Reason)
	case rs.gate.Closed():
		verdict.Reason = "The session ended before the approved action could happen: " + verdict.Reason
	default:
		approved = true
	}
	return verdict, approved
}

// show returns the screenshot for an action's review, and fills in what they are shown of a request.
func (rs *reviews) show(a *Action) (jpeg []byte) {
	seen, place := a.Shown(), a.place()
	if a.Request != nil {
		a.Params, a.State = a.Request.shownParams(a.Verdict.Summary.Operations), &evidence.State{URL: place.URL}
		if seen != nil {
			a.State = rs.gate.state(seen)
		}
	}
	var picture Picture
	switch {
	case a.Request == nil:
		picture = seen.Page.Picture(seen.Look)
	case seen != nil && seen.picture != nil:
		// A page whose navigation is paused gives no new picture.
		picture = seen.picture
	case a.Page != nil && !place.Busy:
		picture = a.Page.Picture("")
	default:
		return nil
	}
	return rs.gate.await(picture, rs.gate.Settings.CDPCommandTimeout)
}

// abandoned reports whether nothing waits any more for an action that was in review, which is no violation.
func (rs *reviews) abandoned(a *Action) bool {
	switch {
	case a.reviewed == nil:
		return false
	case a.Request == nil && rs.gate.Closed():
		// The agent has left in the midst of a gesture, which is no clean end.
		rs.gate.Session.Freeze()
		return true
	}
	return a.Request != nil && (rs.gate.Closed() || a.Verdict.Review.Status == policy.Cancelled)
}

// file joins a review and its action's record: the record gets the picture, and the review the outcome.
func (rs *reviews) file(a *Action) {
	if a.reviewed == nil || a.Verdict.Review == nil {
		return
	}
	rs.gate.Recorder.Screenshot(a.Sequence, evidence.Reviewed, *a.reviewed)
	rs.gate.Reviewers.Report(a.Verdict, a.Sequence)
	s := &a.clearance.step
	if a.Request != nil {
		s = a.Request.step
	}
	rs.gate.mu.Lock()
	defer rs.gate.mu.Unlock()
	if a.Verdict.Allowed {
		s.approved = append(s.approved, a.Verdict.Review)
	}
}

// amend tells those who approved a step that it then failed: its request was blocked, or its outcome was wrong.
func (rs *reviews) amend(s *step, why policy.Verdict) {
	rs.gate.mu.Lock()
	approved := s.approved
	s.approved = nil
	rs.gate.mu.Unlock()
	for _, r := range approved {
		rs.gate.Go(func() { rs.gate.Reviewers.Amend(r.ID, why) })
	}
}
