package gate

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/statelock/statelock/internal/policy"
)

// An outcome is what the post-conditions of an action made of the page after it.
type outcome struct {
	seen    *Observation
	verdict policy.Verdict
	// at is when the page was judged. The verdict takes no account of a later request.
	at time.Time
	// final is set on a block that waiting cannot lift, and early on a verdict that need not wait for the site's answers.
	final, early bool
	// premature is set on one that rests on nothing having happened, which a timer of the page may yet change.
	premature bool
	// unknown says, if so, why the verdict tells nothing of what the site did. It still decides whether the session goes on.
	unknown string
	// unsettled is set on one that came while the page was still loading.
	unsettled bool
	// await is set while an answer is worth waiting for, and returns when one may have come.
	await func(context.Context)
}

// A watch follows the page after an action, for one policy's post-conditions or for all that are enforced.
type watch struct {
	*pendingCheck
	gate    *Gate
	checks  *policy.Checks
	effects Effects
}

func (g *Gate) watch(p *pendingCheck, checks *policy.Checks) *watch {
	return &watch{pendingCheck: p, gate: g, checks: checks, effects: p.before.Page.Effects(p.since)}
}

// outcome judges the page, and anew whenever the site has answered the action's writes.
func (w *watch) outcome() outcome {
	ctx, cancel := w.before.Page.Within(w.gate.ctx, w.gate.Settings.HeldResponseTimeout)
	defer cancel()
	for {
		if w.gate.Session.Frozen() {
			refusal, blocked := w.blocked()
			if !blocked {
				refusal = policy.Verdict{}
			}
			return outcome{verdict: refusal}
		}
		o := w.awaitSettled()
		if o.await == nil {
			return o
		}
		for o.await != nil && ctx.Err() == nil && !w.gate.Session.Frozen() {
			w.gate.awaitEither(ctx, w.effects.AwaitChange, o.await)
			o = w.judgeOutcome()
		}
		if o.await != nil || o.early {
			return o
		}
	}
}

// awaitSettled judges the page once the work that the action started is done, and
// again at each change until the verdict can be trusted or time is up.
func (w *watch) awaitSettled() outcome {
	ctx, cancel := w.before.Page.Within(w.gate.ctx, w.gate.Settings.SettleTimeout)
	defer cancel()
	var watchUntil time.Time
	for {
		// At the bound the page is judged as it is, since some pages never go quiet.
		w.effects.Settle(ctx)
		if watchUntil.IsZero() {
			watchUntil = time.Now().Add(w.gate.Settings.PostCaptureSettle)
		}
		late, watched := ctx.Err() != nil, !time.Now().Before(watchUntil)
		switch o := w.judgeOutcome(); {
		case o.unsettled && !late:
		case o.final, o.early, o.await != nil:
			return o
		case o.premature && !watched:
			watching, stop := context.WithDeadline(w.gate.ctx, watchUntil)
			w.effects.AwaitChange(watching)
			stop()
		case o.premature, o.verdict.Allowed, late:
			return o
		default:
			w.effects.AwaitChange(ctx)
		}
	}
}

// judgeOutcome judges the page as it is. Until the action's writes are answered, only what it newly shows counts.
func (w *watch) judgeOutcome() outcome {
	at := time.Now()
	if refusal, blocked := w.blocked(); blocked {
		return outcome{verdict: refusal, at: at, premature: true}
	}
	// This is asked first, or an answer could come between the reading and the question.
	now := w.before.Page.Place()
	write, await := w.unanswered(now)
	if w.followPopup(); w.effects.Pending(Writing) {
		await = w.awaiting(Writing)
	}
	loading, was := w.effects.Pending(Loading), w.judgeEarlier()
	o := w.judgePages(was)
	// A forbidden text that has gone is no sign of success.
	newly := was != nil && o.verdict.Allowed && !was.verdict.Allowed && !was.final
	shown := newly && !w.checks.Forbids()
	o.at, o.premature = at, o.verdict.Allowed && (w.checks.Forbids() || was != nil && !shown && now.Awaited == w.since.Awaited)
	writing := write != nil || await != nil
	if !writing && (!loading || newly) {
		if o.verdict.Allowed && !newly {
			o.unknown = cmp.Or(w.shortfall(), o.unknown)
		}
		return o
	} else if o.early = shown || was != nil && o.seen != nil && o.final && !was.final; o.early {
		return o
	}
	o.unknown = "The site's answer was not whole in time."
	if write != nil {
		o.unknown = fmt.Sprintf("The page got no whole answer to %s.", write)
	}
	// A read may be a long poll, so it holds up only a session that would otherwise end.
	if o.await, o.unsettled = await, !writing; !writing && !o.verdict.Allowed {
		o.await = w.awaiting(Loading)
	}
	return o
}

func (w *watch) awaiting(kind Work) func(context.Context) {
	effects := w.effects
	return func(ctx context.Context) { effects.Await(ctx, kind) }
}

// judgeEarlier judges the page as it was before the action. It returns nil if that would take a call.
func (w *watch) judgeEarlier() *outcome {
	if w.earlier == nil {
		return nil
	}
	was, q := new(outcome), w.gate.inquiryAfter(w.sequence, w.earlier)
	if was.verdict, was.final = w.checks.On(q.occasion).With(q).Judge(w.earlier.Observation, w.gate.Memory.Recall()); q.wanted != nil {
		return nil
	}
	return was
}

func (w *watch) judgePage(shown Effects) (o outcome) {
	failed := func(rule, reason string) policy.Verdict {
		return policy.Verdict{Phase: policy.Post, Rule: rule, Reason: reason}
	}
	ctx, cancel := w.before.Page.Within(w.gate.ctx, w.gate.Settings.CaptureTimeout)
	defer cancel()
	seen, err := shown.Observe(ctx, Plan{Reads: w.checks.Reads})
	if err != nil {
		return outcome{verdict: failed("state_capture", fmt.Sprintf("The page could not be read after the action: %v", err)), final: true}
	}
	memory, q := w.gate.Memory.Recall(), w.gate.inquiryAfter(w.sequence, seen)
	judge := func(page policy.Observation) policy.Verdict {
		return q.settle(func() (v policy.Verdict) {
			v, o.final = w.checks.On(q.occasion).With(q).Judge(page, memory)
			return v
		})
	}
	if w.gate.Explain != nil {
		w.gate.Explain(q.findings(func(agent *policy.Agent) []policy.Finding {
			return agent.ExplainAfter(w.act, w.before.Observation, seen.Observation, memory)
		}))
	}
	if o.seen, o.verdict = seen, judge(seen.Observation); !o.verdict.Allowed {
		return o
	}
	if forgery := w.gate.forgery(seen, o.verdict, judge, false); forgery != "" {
		// The site may yet show the same by itself.
		o.verdict = failed(RuleTampering, "The outcome of the action cannot be trusted because the agent "+forgery+". "+policy.FreeWouldAllow)
	}
	o.final = false
	return o
}
