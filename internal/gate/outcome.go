package gate

import (
	"context"
	"fmt"
	"time"

	"github.com/statelock/statelock/internal/policy"
)

// An outcome is what the post-conditions of an action made of the page after it.
type outcome struct {
	seen    *Observation
	verdict policy.Verdict
	// final is set on a block that waiting cannot lift, and early on a verdict that need not wait for the site's answers.
	final, early bool
	// premature is set on one that rests on nothing having happened, which a timer of the page may yet change.
	premature bool
	// unknown says, if so, why the verdict tells nothing of what the site did. It still decides whether the session goes on.
	unknown string
	// news is set while the page waits for the answer to a write, and is closed when one may have come.
	news <-chan struct{}
}

// awaitOutcome judges the page after an action, and anew whenever the site has answered its writes.
func (g *Gate) awaitOutcome(p *pendingCheck, checks *policy.Checks) outcome {
	effects := p.before.Page.Effects(p.since)
	ctx, cancel := p.before.Page.Within(g.ctx, g.Settings.HeldResponseTimeout)
	defer cancel()
	for {
		o := g.awaitSettled(p, checks, effects)
		if o.news == nil {
			return o
		}
		for o.news != nil && ctx.Err() == nil && !g.Session.Frozen() {
			g.awaitNews(ctx, effects, o.news)
			o = g.judgeOutcome(p, checks, effects)
		}
		if o.news != nil || o.early {
			return o
		}
	}
}

// awaitSettled judges the page once the work that the action started is done, and
// again at each change until the verdict can be trusted or time is up.
func (g *Gate) awaitSettled(p *pendingCheck, checks *policy.Checks, effects Effects) outcome {
	ctx, cancel := p.before.Page.Within(g.ctx, g.Settings.SettleTimeout)
	defer cancel()
	var watchUntil time.Time
	for {
		// At the bound the page is judged as it is, since some pages never go quiet.
		effects.Settle(ctx)
		if watchUntil.IsZero() {
			watchUntil = time.Now().Add(g.Settings.PostCaptureSettle)
		}
		late, watched := ctx.Err() != nil, !time.Now().Before(watchUntil)
		switch o := g.judgeOutcome(p, checks, effects); {
		case o.final, o.early, o.news != nil:
			return o
		case o.premature && !watched:
			watching, stop := context.WithDeadline(g.ctx, watchUntil)
			effects.AwaitChange(watching)
			stop()
		case o.premature, o.verdict.Allowed, late:
			return o
		default:
			effects.AwaitChange(ctx)
		}
	}
}

// judgeOutcome judges the page as it is. Until the action's writes are answered, only what it newly shows counts.
func (g *Gate) judgeOutcome(p *pendingCheck, checks *policy.Checks, effects Effects) outcome {
	if refusal, blocked := g.blocked(p.step); blocked {
		return outcome{verdict: refusal, premature: true}
	}
	// This is asked first, or an answer could come between the reading and the question.
	now := p.before.Page.Place()
	write, awaited, news := g.unanswered(p.step, now)
	awaited = awaited || effects.Writing()
	o := g.judgePage(p, checks, effects)
	was := g.judgeEarlier(p, checks)
	shown := was != nil && o.verdict.Allowed && !was.verdict.Allowed && !checks.Forbids()
	o.premature = o.verdict.Allowed && (checks.Forbids() || was != nil && !shown && now.Work == p.since.Work)
	if write == nil && !awaited {
		return o
	} else if o.early = shown || was != nil && o.seen != nil && o.final && !was.final; o.early {
		return o
	}
	o.unknown = "The site's answer was not whole in time."
	if write != nil {
		o.unknown = fmt.Sprintf("No answer to %s was seen.", write)
	}
	if awaited {
		o.news = news
	}
	return o
}

// judgeEarlier judges the page as it was before the action. It returns nil if that would take a call.
func (g *Gate) judgeEarlier(p *pendingCheck, checks *policy.Checks) *outcome {
	if p.earlier == nil {
		return nil
	}
	was, q := new(outcome), g.inquiryAfter(p.sequence, p.earlier)
	if was.verdict, was.final = checks.With(q).Judge(p.earlier.Observation, g.Memory.Recall()); q.wanted != nil {
		return nil
	}
	return was
}

func (g *Gate) judgePage(p *pendingCheck, checks *policy.Checks, effects Effects) (o outcome) {
	failed := func(rule, reason string) policy.Verdict {
		return policy.Verdict{Phase: policy.Post, Rule: rule, Reason: reason}
	}
	ctx, cancel := p.before.Page.Within(g.ctx, g.Settings.CaptureTimeout)
	defer cancel()
	seen, err := effects.Observe(ctx, Plan{Reads: checks.Reads})
	if err != nil {
		return outcome{verdict: failed("state_capture", fmt.Sprintf("The page could not be read after the action: %v", err)), final: true}
	}
	memory, q := g.Memory.Recall(), g.inquiryAfter(p.sequence, seen)
	judge := func(page policy.Observation) policy.Verdict {
		return q.settle(func() (v policy.Verdict) {
			v, o.final = checks.With(q).Judge(page, memory)
			return v
		})
	}
	if g.Explain != nil {
		g.Explain(q.findings(func(agent *policy.Agent) []policy.Finding {
			return agent.ExplainAfter(p.act, p.before.Observation, seen.Observation, memory)
		}))
	}
	if o.seen, o.verdict = seen, judge(seen.Observation); !o.verdict.Allowed {
		return o
	}
	if forgery := g.forgery(seen, o.verdict, judge, false); forgery != "" {
		// The site may yet show the same by itself.
		o.verdict = failed(RuleTampering, "The outcome of the action cannot be trusted because the agent "+forgery)
	}
	o.final = false
	return o
}
