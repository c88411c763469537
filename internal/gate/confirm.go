package gate

import (
	"cmp"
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
	// earlier, if set, is what the checks read of the page before the action.
	earlier *Observation
	step    *step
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
	earlier, place := g.readEarlier(a), a.place()
	if a.Part != input.Move {
		g.Pictures.forget()
		defer g.follow(&a.clearance.step, place)()
	}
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
	g.reviews.acceptBlur(a)

	c, pending := a.clearance, g.pending(a, place.Mark)
	pending.earlier, pending.step = earlier, &c.step
	continues := a.standing == input.RestOfEnter && (a.KeyUp || sameLabel(c.pending.before.Target, a.Seen.Target))
	if !continues {
		// The focus may have moved between an Enter and its character, which then activated something else.
		g.confirmEnter()
		c.pending = pending
	}
	if c.pending.checks == nil {
		g.Pictures.owe(a, c.pending.since)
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
	act := a.Completed()
	return &pendingCheck{checks: g.Policy.After(act, a.Seen.Observation), act: act, before: a.Seen, step: new(step), since: since, sequence: a.Sequence}
}

// readEarlier reads the page for an action's post-conditions before it happens, to tell later what is new.
func (g *Gate) readEarlier(a *Action) *Observation {
	checks := g.Policy.After(a.Completed(), a.Seen.Observation)
	if checks == nil || !a.Activation || a.standing == input.RestOfEnter {
		return nil
	}
	ctx, cancel := a.Seen.Page.Within(g.ctx, g.Settings.CaptureTimeout)
	defer cancel()
	seen, _ := a.Seen.Page.Observe(ctx, Plan{Reads: checks.Reads}) // Without it, nothing counts as new.
	return seen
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
		defer g.follow(&enter.Value.step, enter.Value.step.place)()
		g.confirm(enter.Value.pending)
	}
}

// confirm judges an action's post-conditions, and records its outcome.
func (g *Gate) confirm(p *pendingCheck) {
	if p.checks == nil {
		return
	}
	o := g.awaitOutcomes(p)
	// A session that has ended meanwhile lets no request go, so its page shows nothing of the action.
	if g.ctx.Err() != nil || g.Session.Frozen() && o.verdict.Phase != policy.Pre {
		return
	}
	seen, verdict := o.seen, o.verdict
	g.Session.Decided("post", verdict, p.sequence)
	// A step that a refusal has kept from happening has that verdict, and is no violation.
	ends := !verdict.Allowed && verdict.Phase == policy.Post && g.Session.Freeze()
	outcome := evidence.Outcome{Sequence: p.sequence, At: o.at, Verdict: &verdict, Unknown: o.unknown}
	if o.unknown != "" && verdict.Allowed {
		outcome.Verdict = nil
	} else if o.unknown != "" {
		verdict.Reason += ". " + o.unknown + " It may yet have happened."
	}
	if !verdict.Allowed && verdict.Phase == policy.Post {
		g.reviews.amend(p.step, verdict)
	}
	if seen != nil {
		outcome.State = g.state(seen)
	}
	err := g.Recorder.Finish(outcome)
	g.Recorder.Screenshot(p.sequence, evidence.After, verdict.Picture)
	switch {
	case ends:
		if seen != nil {
			g.Recorder.Screenshot(p.sequence, evidence.After, g.await(seen.Page.Picture(seen.Look), picturePatience))
		}
		g.Session.Violated(verdict, p.sequence)
	case err != nil:
		g.Unrecorded(p.sequence, err)
	case seen != nil:
		g.Pictures.ofOutcome(seen, p.sequence)
	}
}
