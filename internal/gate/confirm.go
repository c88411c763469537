package gate

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/input"
	"github.com/statelock/statelock/internal/policy"
)

// A pendingCheck is an action that has happened, with the post-conditions that it must meet.
type pendingCheck struct {
	// checks is nil if there are none.
	checks *policy.Checks
	act    policy.Action
	before *Observation
	// since is the moment of the release, and sequence the record that gets the outcome.
	since    Mark
	sequence int
}

// keyPatience is how long the post-conditions of an Enter wait for the key to be let go.
const keyPatience = time.Second

// releaseInput gives the page an event, and confirms what came of it.
func (g *Gate) releaseInput(a *Action) {
	if !a.plan.Lock {
		a.Release()
		return
	}
	since := a.place().Mark
	g.mu.Lock()
	g.lock.armed, g.lock.releasing = a, true
	g.mu.Unlock()
	got := a.Release()
	g.mu.Lock()
	g.lock.releasing, a.Seen = false, cmp.Or(a.seenAgain, a.Seen)
	g.mu.Unlock()
	if a.denied {
		g.refused(a, a.clearance.refusal)
	}
	if a.denied || !got || a.Part == input.Move {
		return
	}
	g.acceptBlur(a)

	c, pending := a.clearance, g.pending(a, since)
	continues := a.standing == input.RestOfEnter && (a.KeyUp || sameLabel(c.pending.before.Target, a.Seen.Target))
	if !continues {
		// The focus may have moved between an Enter and its character, which then activated something else.
		g.confirmEnter()
		c.pending = pending
	}
	if !a.KeyUp {
		c.seen = a.Seen
	}
	g.mu.Lock()
	enterDown := g.tracker.Delivered(a.gesture, &a.Event)
	g.mu.Unlock()
	switch {
	case continues && a.KeyUp:
		c.pending.sequence = a.Sequence
		g.confirmEnter()
	case enterDown:
		g.Tasks.After(keyPatience, func() { g.InTurn(func() { g.giveUpOnRelease(a) }) })
	default:
		g.confirm(pending)
	}
}

func (g *Gate) pending(a *Action, since Mark) *pendingCheck {
	return &pendingCheck{g.Policy.After(a.Completed(), a.Seen.Observation), a.Completed(), a.Seen, since, a.Sequence}
}

// Confirm judges the post-conditions of an action that happened some other time, on the page in its Seen.
func (g *Gate) Confirm(a *Action) {
	p := g.pending(a, Mark{})
	if p.checks == nil && g.Explain != nil {
		// Each rule can still say why it did not apply.
		g.Explain(g.Policy.ExplainAfter(p.act, a.Seen.Observation, a.Seen.Observation, nil))
	}
	g.confirm(p)
}

func (g *Gate) giveUpOnRelease(enter *Action) {
	g.mu.Lock()
	state, _ := g.tracker.State(enter.gesture, &enter.Event)
	g.mu.Unlock()
	if state == input.RestOfEnter {
		g.confirmEnter()
	}
}

// confirmEnter judges the post-conditions of an Enter that has not had them judged.
func (g *Gate) confirmEnter() {
	g.mu.Lock()
	enter := g.tracker.EndEnter()
	g.mu.Unlock()
	if enter != nil {
		g.confirm(enter.Value.pending)
	}
}

// confirm judges an action's post-conditions, and records its outcome.
func (g *Gate) confirm(p *pendingCheck) {
	if p.checks == nil || g.Session.Frozen() {
		return
	}
	seen, verdict := g.awaitOutcomes(p)
	if g.ctx.Err() != nil {
		return
	}
	g.Session.Decided("post", verdict, p.sequence)
	ends := !verdict.Allowed && g.Session.Freeze()
	outcome := evidence.Outcome{Sequence: p.sequence, Verdict: &verdict}
	if seen != nil {
		outcome.State = g.state(seen)
	}
	err := g.Recorder.Finish(outcome)
	g.Recorder.Screenshot(p.sequence, evidence.After, verdict.Picture)
	keepPicture := func() {
		if seen != nil {
			g.Recorder.Screenshot(p.sequence, evidence.After, g.await(seen.Page.Picture(seen.Look), picturePatience))
		}
	}
	switch {
	case ends:
		keepPicture()
		g.Session.Violated(verdict, p.sequence)
	case err != nil:
		g.Unrecorded(p.sequence, err)
	default:
		g.Go(keepPicture)
	}
}

// awaitOutcome judges the page once the work that the action started is done, and
// again at each change until the verdict can be trusted or time is up.
func (g *Gate) awaitOutcome(p *pendingCheck, checks *policy.Checks) (*Observation, policy.Verdict) {
	ctx, cancel := p.before.Page.Within(g.ctx, g.Settings.SettleTimeout)
	defer cancel()
	effects := p.before.Page.Effects(p.since)
	var watchUntil time.Time
	for {
		// At the bound the page is judged as it is, since some pages never go quiet.
		effects.Settle(ctx)
		if watchUntil.IsZero() && checks.Forbids() {
			watchUntil = time.Now().Add(g.Settings.PostCaptureSettle)
		}
		late, watched := ctx.Err() != nil, !time.Now().Before(watchUntil)
		seen, verdict, final := g.judgeOutcome(p, checks, effects)
		switch {
		case final, verdict.Allowed && watched, !verdict.Allowed && late:
			return seen, verdict
		case verdict.Allowed:
			watching, stop := context.WithDeadline(g.ctx, watchUntil)
			effects.AwaitChange(watching)
			stop()
		default:
			effects.AwaitChange(ctx)
		}
	}
}

func (g *Gate) judgeOutcome(p *pendingCheck, checks *policy.Checks, effects Effects) (seen *Observation, verdict policy.Verdict, final bool) {
	failed := func(rule, reason string) policy.Verdict {
		return policy.Verdict{Phase: policy.Post, Rule: rule, Reason: reason}
	}
	ctx, cancel := p.before.Page.Within(g.ctx, g.Settings.CaptureTimeout)
	defer cancel()
	seen, err := effects.Observe(ctx, Plan{Reads: checks.Reads})
	if err != nil {
		return nil, failed("state_capture", fmt.Sprintf("The page could not be read after the action: %v", err)), true
	}
	memory, q := g.Memory.Recall(), g.inquiryAfter(p.sequence, seen)
	judge := func(page policy.Observation) policy.Verdict {
		return q.settle(func() (v policy.Verdict) {
			v, final = checks.With(q).Judge(page, memory)
			return v
		})
	}
	if g.Explain != nil {
		g.Explain(q.findings(func(agent *policy.Agent) []policy.Finding {
			return agent.ExplainAfter(p.act, p.before.Observation, seen.Observation, memory)
		}))
	}
	if verdict = judge(seen.Observation); !verdict.Allowed {
		return seen, verdict, final
	}
	if forgery := g.forgery(seen, verdict, judge, false); forgery != "" {
		// The site may yet show the same by itself.
		verdict = failed(RuleTampering, "The outcome of the action cannot be trusted because the agent "+forgery)
	}
	return seen, verdict, false
}
