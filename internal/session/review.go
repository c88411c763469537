package session

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/coder/websocket"

	"github.com/statelock/statelock/internal/browser/page"
	"github.com/statelock/statelock/internal/callout/review"
	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/server/auth"
)

// reviewAction holds an action until reviewers have decided, and then judges the page again.
func (s *session) reviewAction(f *page.Frame, a *action, verdict policy.Verdict, c *clearance) policy.Verdict {
	about, err := s.subjectOf(a)
	if err != nil {
		return policy.Block("state_capture", fmt.Sprintf("Blocked action because the page could not be read: %v", err))
	}
	if repeat, is := s.holds.repeats(verdict, about); is {
		return repeat
	}
	intent := a.intent()
	intent.State, intent.Verdict = s.state(a.sight), verdict
	end := s.beginHold()
	defer end()
	verdict, approved := s.hold(s.holds.ctx, f.Tab, intent, actionDraft(a), f.Tab.Picture(a.sight.Look))
	if approved == nil {
		if s.holds.settle(verdict, verdict.Objections, about); s.over() {
			s.freeze()
			s.recordAbandoned(intent, verdict)
		}
		return verdict
	}
	approved.subject = about
	s.approve(c, approved)

	again := s.examine(f, a)
	if judgeable(again) {
		now, err := s.subjectOf(a)
		if again.Allowed && len(again.Claims) == 0 {
			// No rule objects to the values as they are now.
			now.fields = about.fields
		}
		covered := approved.cover(again)
		switch change := now.differsFrom(about); {
		case err != nil:
			again = withReason(verdict, "Blocked action because the page could not be read again")
		case covered.Allowed && change != "":
			again = withReason(verdict, "Blocked action because "+change)
		default:
			again = s.reserve(covered, c)
			approved.subject = now
		}
	}
	again = approved.conclude(again)
	s.holds.settle(again, verdict.Objections, about)
	return again
}

func withReason(v policy.Verdict, reason string) policy.Verdict {
	v.Reason = reason
	return v
}

// conclude returns the verdict on what was judged again after its approval.
func (p *approval) conclude(again policy.Verdict) policy.Verdict {
	if again.Review = &p.review; !again.Allowed {
		again.Reason = "Checked again after the approval by " + approvers(p.review) + ": " + again.Reason
	}
	return again
}

// hold puts an intent's objections before reviewers and waits, until ctx ends or the tab's page is gone.
// It returns an approval, or else the verdict that blocks. tab and picture may be nil.
func (s *session) hold(ctx context.Context, tab *page.Tab, intent evidence.Intent, draft review.Review, picture *page.Picture) (policy.Verdict, *approval) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.holds.ctx, cancel)()
	if tab != nil {
		defer tab.StopClock()()
		mark := tab.Mark()
		go func() {
			if tab.AwaitGone(ctx, mark) == nil {
				cancel()
			}
		}()
	}
	var jpeg []byte
	if picture != nil {
		taking, stop := context.WithTimeout(ctx, s.Settings.CDPCommandTimeout)
		jpeg = picture.Wait(taking)
		stop()
	}
	var r *review.Review
	err := s.fillDraft(&draft, intent, jpeg != nil)
	if err == nil {
		r, err = s.Reviews.Hold(ctx, draft, jpeg)
	}
	if err != nil {
		return s.storeFailed(err), nil
	}
	s.holds.keepPicture(r.ID, jpeg)

	verdict := intent.Verdict
	switch verdict.Review = &r.Review; {
	case r.Status == review.Denied:
		verdict.Reason = "Denied by reviewer " + *r.ReviewerID + ": " + verdict.Reason
	case r.Status != review.Approved:
		verdict.Reason = "Review " + r.Status + ": " + verdict.Reason
	case s.over():
		verdict.Reason = "The session ended before the approved action could happen: " + verdict.Reason
	default:
		return intent.Verdict, &approval{review: r.Review, objections: verdict.Objections}
	}
	return verdict, nil
}

// over reports whether the session is ending, so that nothing that waited may happen any more.
func (s *session) over() bool { return s.frozen.Load() || s.holds.ctx.Err() != nil }

// recordAbandoned records a review that nothing waits for any more, which is no violation.
func (s *session) recordAbandoned(intent evidence.Intent, verdict policy.Verdict) {
	intent.Verdict = verdict
	if sequence, err := s.write(intent, true); err != nil {
		s.unrecorded(sequence, err)
	}
}

func approvers(r policy.Review) string {
	var names []string
	for _, vote := range r.Votes {
		names = append(names, vote.ReviewerID)
	}
	if len(names) == 1 {
		return "reviewer " + names[0]
	}
	return "reviewers " + strings.Join(names, " and ")
}

// fileReview joins a review and its action's record: the record gets the picture, and the review the outcome.
func (s *session) fileReview(v policy.Verdict, sequence int) {
	if v.Review == nil {
		return
	}
	jpeg, first := s.holds.takePicture(v.Review.ID)
	if !first {
		return
	}
	s.Evidence.Screenshot(sequence, evidence.Reviewed, jpeg)
	result := review.Result{Released: v.Allowed, Reason: s.Evidence.Redact(v.Reason)}
	if err := s.Reviews.Report(context.WithoutCancel(s.ctx), s.TenantID, v.Review.ID, sequence, result); err != nil {
		s.Logger.Error("cannot note a review's result", "error", err)
	}
}

// reviewOf returns what a violation tells the agent of its review, if it had one.
func reviewOf(v policy.Verdict) any {
	if v.Review == nil {
		return nil
	}
	return map[string]any{"review_id": v.Review.ID, "status": v.Review.Status, "reviewer_id": v.Review.ReviewerID, "comment": v.Review.Comment}
}

// interrupted ends a session that the server has called off, for a reviewer or because it is stopping.
func (s *session) interrupted(cause error) ending {
	order, byReviewer := errors.AsType[*review.EndOrder](cause)
	v := policy.Block("key_revoked", "Ended the session because its key has been revoked")
	if byReviewer {
		v = policy.Block("ended_by_reviewer", order.Error())
	} else if !errors.Is(cause, auth.ErrRevoked) {
		return ending{websocket.StatusGoingAway, "Statelock is shutting down"}
	}
	if s.freeze() {
		sequence, _ := s.write(evidence.Intent{Method: "Statelock.endSession", Kind: evidence.KindProtocol, Verdict: v}, true) // Close logs a failure.
		s.violated(v, sequence)
	}
	s.holds.cancel()
	return <-s.ended
}
