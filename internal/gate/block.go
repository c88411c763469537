package gate

import (
	"context"
	"time"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/policy"
)

// block records an action that may not happen. Unless the policy says to refuse it, the session ends.
func (g *Gate) block(a *Action) Result {
	abandoned := g.reviews.abandoned(a)
	if a.Request != nil {
		line := a.Request.Line.With(a.Verdict)
		if abandoned {
			line.Rule = "review_cancelled"
		}
		g.Recorder.Request(line)
	}
	switch {
	case a.Verdict.Quiet:
		return LeftOut
	case abandoned:
		if err := g.write(a, g.intent(a), true); err != nil {
			g.Unrecorded(a.Sequence, err)
		}
		return Ended
	case a.gesture != nil && a.Page.Place().Gone:
		return PageGone
	case g.outlivesPage(a):
		return LeftOut
	}
	if a.Request != nil {
		g.noteRefusal(a)
		if a.Request.Line.Matters() {
			g.reviews.amend(a.Request.step, a.Verdict)
		}
	}
	url := ""
	if place := a.place(); place.Addresses != nil {
		url = place.Addresses[0]
	}
	goesOn := a.Declined || g.Control.excuses(a) || a.Verdict.Rule == ruleRepeat || g.Policy.Refuses(a.Verdict, url)
	if goesOn && g.Session.Frozen() || !goesOn && !g.Session.Freeze() {
		return Ended
	}
	if goesOn {
		g.Session.Refused(a)
	}
	if a.Paused {
		g.Go(func() { g.recordBlock(a, goesOn) })
	} else {
		defer g.Unfinished.Begin()()
		g.recordBlock(a, goesOn)
	}
	if g.Session.Frozen() {
		return Ended
	}
	return Refused
}

func (g *Gate) recordBlock(a *Action, goesOn bool) {
	intent := g.intent(a)
	var jpeg []byte
	if page := a.page(); page != nil {
		intent.State, jpeg = g.showBlock(page, intent.State)
	}
	err := g.write(a, intent, true)
	g.Recorder.Screenshot(a.Sequence, evidence.Before, jpeg)
	switch {
	case !goesOn:
		g.Session.Violated(a.Verdict, a.Sequence)
	case err != nil:
		g.Unrecorded(a.Sequence, err)
	default:
		g.Logger.Warn("refused", "rule", a.Verdict.Rule, "sequence", a.Sequence)
	}
}

// showBlock fills in what the record of a block lacks of its page, and takes a screenshot.
func (g *Gate) showBlock(page Page, state *evidence.State) (_ *evidence.State, jpeg []byte) {
	ctx, cancel := context.WithTimeout(g.ctx, picturePatience)
	defer cancel()
	picture := page.Picture("")
	if state == nil || state.Text == nil {
		seen, err := page.Observe(ctx, Plan{Reads: func(url string) policy.Reads {
			reads := g.Policy.Reads(url, policy.Action{})
			reads.Text = true
			return reads
		}})
		switch {
		case err == nil && state == nil:
			state = g.state(seen)
		case err == nil:
			state.Text = seen.Documents[0].Text
		case state == nil:
			place := page.Place()
			state = &evidence.State{URL: place.URL, TargetID: place.Tab, CaptureError: err.Error()}
		}
	}
	return state, picture.Wait(ctx)
}

// Unrecorded ends the session because its evidence could not be written.
func (g *Gate) Unrecorded(sequence int, cause error) {
	if g.Session.Freeze() {
		g.Logger.Error("cannot write evidence", "error", cause)
		g.Session.Violated(policy.Block("evidence", "Blocked action because its evidence could not be written; the server's log has the cause"), sequence)
	}
}

// End freezes the session for a reason of Statelock's own, records that and then calls tell,
// unless the session was frozen already.
func (g *Gate) End(a *Action, tell func()) {
	defer g.Unfinished.Begin()()
	if g.Session.Freeze() {
		_ = g.write(a, g.intent(a), true) // Closing the evidence reports a failure.
		tell()
	}
}

// Go starts work that the evidence waits for.
func (g *Gate) Go(work func()) {
	end := g.Unfinished.Begin()
	g.Tasks.Go(func() {
		defer end()
		work()
	})
}

// Close lets no more input through, and cancels the reviews.
func (g *Gate) Close() { g.close() }

// Closed reports whether the session is ending, so that nothing that waited may happen any more.
func (g *Gate) Closed() bool { return g.Session.Frozen() || g.open.Err() != nil }

// Finish lets the last action be judged, so that leaving does not spare an agent its post-conditions.
// It reports whether there was time enough.
func (g *Gate) Finish(patience time.Duration) bool {
	done := make(chan struct{})
	g.AfterInput(func() {
		g.Pictures.Leaving()
		g.Unfinished.AtZero(func() { close(done) })
	})
	select {
	case <-done:
		return true
	case <-time.After(patience):
		return false
	}
}
