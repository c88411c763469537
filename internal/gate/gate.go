// Package gate holds the steps that everything takes before it may have an effect:
//
//	observe > decide > review > reserve > record > release > confirm
//
// Gestures (gesture.go), requests (request.go) and files (download.go) each have a way in,
// and all go on through this file. The gate knows no browser, protocol or database,
// only the interfaces in ports.go, so the policy tools run it on recorded pages.
package gate

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/input"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/tasks"
)

// Params holds what a gate works with.
type Params struct {
	Policy   *policy.Agent
	Task     *policy.Task
	Settings *config.Settings
	Tasks    *tasks.Group
	Logger   *slog.Logger
	Now      func() time.Time

	Session  Session
	Recorder Recorder
	Ledger   Ledger
	Callouts Callouts
	Memory   Memory
	// Reviewers is nil where nothing can wait, and an objection then blocks.
	Reviewers Reviewers
	// PicturesAfter has input that no post-condition judges get a picture of the page after it too.
	PicturesAfter bool
	// Explain, if set, is given what each rule made of an action or of its outcome.
	Explain func([]policy.Finding)
}

// A Gate serves one session. It is safe for concurrent use.
type Gate struct {
	Params
	ctx context.Context
	// open ends when the session takes no more commands.
	open  context.Context
	close context.CancelFunc
	// turns runs input and navigations one at a time, in the order in which they came.
	turns *tasks.Queue
	// Unfinished counts the work that the evidence still waits for.
	Unfinished tasks.Count
	password   passwordKeys
	keys       keyRun

	counting sync.Mutex // makes a reservation in counts and one in the Ledger a single step
	counts   policy.Ledger

	onRecord onRecord
	Pictures afterPictures
	Control  control

	recording sync.Mutex // guards sequence, and keeps records in its order
	sequence  int

	mu      sync.Mutex // guards the fields below and every clearance. Nothing is called under it.
	tracker input.Tracker[clearance]
	lock    lock
	reviews reviews
	// step is the last gesture's, and untold one with a refusal that the agent has yet to hear of.
	step   *step
	untold *step
	// shadowed holds the origins that were noted as outside a shadow policy's allowed_origins.
	shadowed map[string]bool
}

// New returns an open gate.
func New(p Params) *Gate {
	g := &Gate{Params: p, ctx: p.Tasks.Context(), turns: p.Tasks.NewQueue(), shadowed: map[string]bool{}}
	g.open, g.close = context.WithCancel(g.ctx)
	g.onRecord.policy, g.Pictures.gate, g.Control.gate = p.Policy.First(), g, g
	g.reviews = reviews{gate: g, requests: map[string]context.Context{}}
	return g
}

// pass takes an action through every step. A review is cancelled when wanted ends.
func (g *Gate) pass(wanted context.Context, a *Action) Result {
	verdict := g.reviews.withApproval(a, g.examine(a))
	verdict = g.Control.confirmed(wanted, a, verdict)
	// A refused claim is an objection too, so until reviewers have decided, reserve only tries the claims.
	a.Verdict = g.reserve(a, verdict)
	if a.Verdict.Objections != nil && g.reviews.mayWait(a) {
		a.Verdict = g.reviews.decide(wanted, a)
	}
	if !g.recordReload() {
		return Ended
	}
	return g.Enforce(a)
}

// Enforce takes the steps from the record on, for an action that has its verdict.
// That may come from a check that is built into Statelock.
func (g *Gate) Enforce(a *Action) Result {
	if a.Request != nil && a.Request.step == nil {
		a.Request.step = g.stepOf(a)
	}
	if !a.Verdict.Allowed {
		return g.block(a)
	}
	if !g.record(a) || g.Session.Frozen() {
		return Ended
	}
	if a.gesture != nil {
		g.releaseInput(a)
	} else if a.Release != nil {
		a.Release()
	}
	return Released
}

// examine observes and decides.
func (g *Gate) examine(a *Action) policy.Verdict {
	a.inquiry = g.newInquiry(a)
	for again := false; ; again = true {
		if err := g.observe(a); err != nil {
			return unreadable(a, err)
		}
		// A model takes seconds. If the page has changed meanwhile, it is asked once more.
		if verdict := g.decide(a); again || a.inquiry.picture == nil || !verdict.Allowable() {
			return verdict
		}
	}
}

// observe reads the page, finds the target and arms the lock, as far as the action's plan asks.
func (g *Gate) observe(a *Action) error {
	if a.plan == nil {
		return nil
	} else if a.Seen = g.keys.assume(a, g.Policy); a.Seen != nil {
		return nil
	}
	ctx, cancel := a.Page.Within(g.ctx, g.Settings.CaptureTimeout)
	defer cancel()
	seen, err := a.Page.Observe(ctx, *a.plan)
	if err != nil && a.Download != nil && a.Page.Place().Gone {
		return nil
	} else if err != nil {
		return err
	}
	a.Seen, seen.Password = seen, seen.Password || g.Control.typesCode(seen.Target)
	g.keys.note(a)
	// Only the page knows whether Space or a shortcut operates something.
	if !seen.Activates {
		a.Activation, a.Commit = false, false
	}
	g.Memory.Remember(seen, "action")
	return nil
}

func unreadable(a *Action, err error) policy.Verdict {
	if a.Method == methodJudgeAgain {
		return policy.Block("state_changed", "Blocked action because the page changed after it was judged, and could not be read again")
	}
	return policy.Block("state_capture", fmt.Sprintf("Blocked action because the page could not be read: %v", err))
}

// decide applies the pre-conditions, to the page as it is and as it would be without the agent's edits.
func (g *Gate) decide(a *Action) policy.Verdict {
	memory := g.Memory.Recall()
	verdict := a.inquiry.judge(g.Policy, a.facts(), memory)
	if a.Seen != nil && verdict.Allowable() {
		// A reviewer, too, must be shown the values as the site made them.
		waived := func(seen policy.Observation) policy.Verdict {
			return a.inquiry.judge(g.Policy, seen, memory).Waiving(verdict.Objections)
		}
		if forgery := g.forgery(a.Seen, verdict, waived, a.Activation); forgery != "" {
			verdict = policy.GuardBlock(RuleTampering, "Blocked action because the agent "+forgery)
		}
	}
	if g.Explain != nil {
		g.explain(a, memory)
	}
	if a.Check != nil {
		return a.Check(verdict)
	}
	return verdict
}

// reserve counts a verdict's claims, once for each gesture. While the verdict waits for a reviewer, they are only tried.
func (g *Gate) reserve(a *Action, v policy.Verdict) policy.Verdict {
	c := a.clearance
	r := policy.Reservation{DryRun: !v.Allowed, At: g.Now()}
	g.mu.Lock()
	r.Claims = slices.DeleteFunc(slices.Clone(v.Claims), func(claim policy.Claim) bool { return slices.Contains(c.claims, claim.ID()) })
	if c.approval != nil {
		r.Approved = c.approval.objections
	}
	g.mu.Unlock()
	if len(r.Claims) == 0 || !v.Allowable() {
		return v
	}
	if a.standing == input.RestOfEnter {
		// The page has moved on, perhaps to the next value, which this key did not ask for.
		return policy.Verdict{}
	}
	refusals, err := g.count(r)
	if err != nil {
		return g.databaseFailed(err)
	}
	if v = v.Refusing(refusals...); v.Allowed {
		g.mu.Lock()
		defer g.mu.Unlock()
		for _, claim := range r.Claims {
			c.claims = append(c.claims, claim.ID())
		}
		if v.Expects != nil {
			a.Request.reserved[v.Expects] = r
		}
	}
	return v
}

// split parts the claims that a session counts by itself from those over all of its agent's.
func (g *Gate) split(r policy.Reservation) (own, shared policy.Reservation) {
	own, shared = r, r
	own.Claims, shared.Claims = nil, nil
	for _, claim := range r.Claims {
		if claim.Text = g.Recorder.Redact(claim.Text); claim.OfSession() {
			own.Claims = append(own.Claims, claim)
		} else {
			shared.Claims = append(shared.Claims, claim)
		}
	}
	return own, shared
}

// count makes a reservation in the session's own counts and in the agent's, or in neither.
func (g *Gate) count(r policy.Reservation) ([]policy.Refusal, error) {
	own, shared := g.split(r)
	if own.Claims == nil {
		return g.Ledger.Reserve(g.ctx, shared)
	}
	// Two requests must not both take what is left of a limit.
	g.counting.Lock()
	defer g.counting.Unlock()
	if shared.Claims != nil {
		trial := own
		trial.DryRun = true
		refusals, err := g.counts.Reserve(g.ctx, trial)
		if err != nil {
			return nil, err
		}
		shared.DryRun = shared.DryRun || refusals != nil
		if more, err := g.Ledger.Reserve(g.ctx, shared); err != nil || more != nil || shared.DryRun {
			return append(refusals, more...), err
		}
	}
	return g.counts.Reserve(g.ctx, own)
}

func (g *Gate) databaseFailed(err error) policy.Verdict {
	g.Logger.Error("cannot use the database", "error", err)
	return policy.Block("database", "Blocked action because Statelock's database failed; the server's log has the cause")
}

// record stores the intent of an allowed action. If it cannot, the session ends.
func (g *Gate) record(a *Action) bool {
	if a.unrecorded != nil && a.unrecorded() {
		return true
	}
	shadowed := g.shadow(a)
	a.Verdict = a.Verdict.WithShadow(shadowed)
	var picture Picture
	if a.Seen != nil {
		g.password.note(a, g.Recorder)
		picture = g.pictureOfPress(a)
	}
	// Of most requests, their line in the network log says all.
	if a.Request == nil || a.Verdict.Review != nil || shadowed != nil {
		intent := g.intent(a)
		intent.AwaitsOutcome = a.gesture != nil && a.standing != input.RestOfEnter && g.Policy.After(a.Completed(), a.facts()) != nil
		// A sync takes as long as the rest of a key stroke, so it is spent only on what may change something.
		if err := g.write(a, intent, a.Activation || a.Verdict.Review != nil || a.gesture == nil && !a.Aim.Asked); err != nil {
			g.Unrecorded(a.Sequence, err)
			return false
		}
	}
	if a.Request != nil {
		if err := g.recordRequest(a); err != nil {
			g.requestUnrecorded(err)
			return false
		}
	}
	if picture != nil {
		g.keepPicture(a.Sequence, picture)
	}
	return true
}

// keepPicture waits until the picture is taken, or it would show the page after the action, but not for its masks.
func (g *Gate) keepPicture(sequence int, picture Picture) {
	ctx, cancel := context.WithTimeout(g.ctx, picturePatience)
	defer cancel()
	if picture.Taken(ctx) {
		g.Go(func() { g.Recorder.Screenshot(sequence, evidence.Before, picture.Wait(g.ctx)) })
	}
}

// write gives an action its number and its record.
func (g *Gate) write(a *Action, intent evidence.Intent, durable bool) error {
	defer g.reviews.file(a)
	if intent.State != nil {
		intent.State.Unguarded = g.Policy.Free()
	}
	g.recording.Lock()
	defer g.recording.Unlock()
	g.sequence++
	a.Sequence, intent.Sequence = g.sequence, g.sequence
	g.Session.Decided("pre", intent.Verdict, a.Sequence)
	// The first picture stands, and that is to be the one that a model judged.
	g.Recorder.Screenshot(a.Sequence, evidence.Before, intent.Verdict.Picture)
	return g.Recorder.Record(intent, durable)
}

// nextSequence returns the number that the next record will get, unless another comes first.
func (g *Gate) nextSequence() int {
	g.recording.Lock()
	defer g.recording.Unlock()
	return g.sequence + 1
}

// picturePatience bounds the wait for a screenshot. A page that is hidden or busy may never give one.
const picturePatience = time.Second

func (g *Gate) await(picture Picture, patience time.Duration) []byte {
	ctx, cancel := context.WithTimeout(g.ctx, patience)
	defer cancel()
	return picture.Wait(ctx)
}
