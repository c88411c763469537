package gate

import (
	"slices"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/input"
	"github.com/statelock/statelock/internal/policy"
)

// The last step of a write: its answer is judged, recorded and, if the site turned the write down, given back.

// An expectation is what the enforced policies, or one in shadow, ask of an answer.
type expectation struct {
	*policy.Expectation
	reserved policy.Reservation
	shadow   bool
}

// JudgesAnswer reports whether the page must not get the answer before Answer has returned.
func (w *Write) JudgesAnswer() bool { return w != nil && w.expects != nil }

// ReadsBody reports whether Answer needs the answer's body.
func (w *Write) ReadsBody() bool {
	return w != nil && slices.ContainsFunc(w.expects, func(e expectation) bool { return e.ReadsBody() })
}

// Answer takes the site's answer, or one without a status that says why none came. Call it once.
// It returns the verdict of the post-conditions, or nil. It waits only if JudgesAnswer is set.
func (w *Write) Answer(r policy.Response) *policy.Verdict {
	g := w.gate
	defer w.finish()
	answer, undone := w.judge(r)
	// What is given back must be on record as turned down, or a second payment would look like a repeat of the first.
	if err := g.Recorder.Answer(answer, undone != nil); err != nil {
		g.requestUnrecorded(err)
		undone = nil
	}
	for _, reservation := range undone {
		w.giveBack(reservation)
	}
	if v := answer.Verdict; v != nil && v.Allowed {
		g.Session.Decided("post", *v, w.sequence)
	} else if v != nil {
		a := &Action{Event: input.Event{Method: evidence.MethodResponse, Kind: evidence.KindProtocol}, Verdict: *v}
		a.Params = encode(map[string]any{"method": w.method, "url": w.url, "status": r.Status, "action": w.sequence})
		g.reviews.amend(w.step, *v)
		g.End(a, func() { g.Session.Violated(*v, a.Sequence) })
	}
	if answer.Rejected {
		g.reviews.amend(w.step, policy.Verdict{Phase: policy.Post, Reason: "The site turned down " + w.String()})
	}
	w.change(func() {
		if w.answered, w.lost = r.Status != 0, w.lost || r.Status == 0; answer.Rejected {
			w.step.writes = slices.DeleteFunc(w.step.writes, func(other *Write) bool { return other == w })
		}
		if answer.Rejected || answer.RejectedCalls != nil {
			w.step.rejected = w
		}
	})
	return answer.Verdict
}

func (w *Write) judge(r policy.Response) (answer evidence.Answer, undone []policy.Reservation) {
	g := w.gate
	if answer = (evidence.Answer{Request: w.number, Status: r.Status}); r.Status == 0 {
		answer.Failure = r.Unread
	}
	var shadowed []policy.Verdict
	for _, e := range w.expects {
		var finish policy.Finish
		q := g.inquiryAfter(w.sequence, nil)
		q.settle(func() policy.Verdict {
			finish = e.Judge(r, q, g.Memory.Recall())
			return policy.Verdict{}
		})
		if finish.GivesBack && e.reserved.Claims != nil {
			undone = append(undone, e.reserved)
		}
		if !e.shadow {
			answer.Verdict, answer.Fields, answer.Rejected, answer.RejectedCalls = finish.Verdict, finish.Fields, finish.Rejected, finish.RejectedCalls
		} else if finish.Verdict != nil && !finish.Verdict.Allowed {
			shadowed = append(shadowed, *finish.Verdict)
		}
		if g.Explain != nil {
			g.Explain(finish.Findings)
		}
	}
	answer.Shadow = shadowed
	return answer, undone
}

// giveBack leaves a reservation standing if the database fails, which errs on the safe side.
func (w *Write) giveBack(r policy.Reservation) {
	g := w.gate
	own, shared := g.split(r)
	_ = g.counts.GiveBack(g.ctx, own) // Memory does not fail.
	if shared.Claims == nil {
		return
	}
	if err := g.Ledger.GiveBack(g.ctx, shared); err != nil {
		g.Logger.Error("cannot give back what a rejected request reserved; release it with `statelock controls`", "error", err)
	}
}
