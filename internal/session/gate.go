package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/page"
	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/policy"
)

// hands is what earlier input leaves for later input. Only the queue of actions uses it.
type hands struct {
	// pressed is the frame in which a button, a finger or Space is down.
	pressed *page.Frame
	// refused is why the last press was refused. Its release is refused with it.
	refused *cdp.Error
	touch   *page.Point
	// owed holds the post-conditions of an Enter that has not been let go.
	owed *aftermath
	// keyDown is what stood when a key last went down, until other input comes.
	keyDown  *activation
	password []string
}

// An activation is what stood when something in a tab was last activated.
type activation struct {
	observation policy.Observation
	mark        page.Mark
	sequence    int
	sight       *page.Sight
}

// perform takes an action through the gate, and reports whether the page got it.
func (s *session) perform(a *action) bool {
	defer s.Telemetry.Action(a.kind, a.method)()
	// Enter may already have led to a page on which the rest of its events would be blocked.
	a.optional = a.Key == "Enter" && s.hands.owed != nil && s.hands.owed.tab == a.target.Tab && (a.KeyUp || !s.hands.owed.typed)
	if !a.optional {
		s.checkOwed()
	}
	if s.frozen.Load() || s.agent.stopped.Load() {
		return false
	}
	if why := s.hands.refused; why != nil && !a.passive {
		if s.hands.refused = nil; a.releases {
			s.refuseInput(a, why)
			return false
		}
	}
	if a.kind == evidence.KindTouch {
		if a.aim.Point == nil {
			a.aim.Point = s.hands.touch
		}
		s.hands.touch = a.aim.Point
	}

	top := cmp.Or(a.frame, a.target.Frame())
	var verdict policy.Verdict
	if top != nil && (!a.optional || !top.Tab.Busy()) {
		verdict = s.judgeSecret(a, s.judge(top, a))
	}
	switch {
	case top == nil || top.Gone():
		s.answerInput(a, cdp.Message{Error: errNoSession})
	case verdict.Allowed:
		return s.release(a, verdict)
	case a.optional, s.outlivesPage(a):
		s.omit(a)
	default:
		s.blockInput(a, top, verdict)
	}
	return false
}

// examineOnce observes the frame, arms the lock and decides. It sets the action's sight, if the page could be read.
func (s *session) examineOnce(f *page.Frame, a *action) policy.Verdict {
	ctx, cancel := f.Tab.Within(s.ctx, s.Settings.CaptureTimeout)
	defer cancel()
	sight, err := observe(ctx, f, page.Plan{
		Reads: func(url string) policy.Reads { return s.Policy.Reads(url, a.Action) }, Aim: &a.aim,
		// A gesture touches the page, and a question in the middle of it would lose the rest.
		Lock: !a.passive || strings.HasPrefix(a.method, "Input.synthesize"),
	})
	if err != nil {
		return policy.Block("state_capture", fmt.Sprintf("Blocked action because the page could not be read: %v", err))
	}
	a.sight = sight
	// Only the page knows whether Space or a shortcut operates something.
	if a.Activation && !sight.Activates {
		a.Activation, a.Commit, a.presses, a.releases = false, false, false, false
	}
	if a.scripted && !sight.Scripted {
		return policy.Block(ruleSynthetic, "Blocked a click by the agent's code because another element covers its target")
	}
	memory := s.remember(sight, "action")
	decide := func(seen policy.Observation) policy.Verdict { return a.inquiry.before(s.Policy, sight, seen, memory) }
	verdict := decide(sight.Observation)
	if judgeable(verdict) {
		// A reviewer, too, must be shown the values as the site made them.
		waived := func(seen policy.Observation) policy.Verdict { return decide(seen).Waiving(verdict.Objections) }
		if forgery := s.forgery(sight, verdict, waived, a); forgery != "" {
			return policy.Block(ruleTampering, "Blocked action because the agent "+forgery)
		}
	}
	return verdict
}

// observe looks again if an iframe on the way to the target goes away meanwhile.
func observe(ctx context.Context, f *page.Frame, plan page.Plan) (*page.Sight, error) {
	for {
		sight, err := f.Observe(ctx, plan)
		if !errors.Is(err, page.ErrClosed) || f.Gone() || ctx.Err() != nil {
			return sight, err
		}
	}
}

// admit records an action that was judged and allowed.
func (s *session) admit(a *action, verdict policy.Verdict) (sequence int, ok bool) {
	intent := a.intent()
	intent.State, intent.Verdict = s.state(a.sight), verdict.WithShadow(s.shadowAction(a))
	intent.AwaitsOutcome = s.awaitsOutcome(a)
	if sequence, ok = s.record(intent, a.Activation); ok && a.Activation {
		tab := a.sight.Frame().Tab
		last := activation{a.sight.Observation, tab.Mark(), sequence, a.sight}
		s.network.ExpectNothing(tab.ID)
		s.mu.Lock()
		maps.DeleteFunc(s.activations, func(other *page.Tab, _ activation) bool { return other.Top() == nil })
		s.activations[tab] = last
		s.mu.Unlock()
	}
	return sequence, ok && !s.frozen.Load()
}

func (s *session) release(a *action, verdict policy.Verdict) bool {
	tab := a.target.Tab
	s.notePassword(a, a.sight.Password)
	var picture *page.Picture
	if a.presses && !a.optional || a.kind == evidence.KindUpload {
		picture = tab.Picture(a.sight.Look)
	}
	sequence, ok := s.admit(a, verdict)
	if !ok {
		return false
	}
	if picture != nil {
		// A picture that is not waited for shows the page after the action.
		ctx, cancel := context.WithTimeout(s.ctx, picturePatience)
		if jpeg := picture.Wait(ctx); jpeg != nil {
			s.Evidence.Screenshot(sequence, evidence.Before, jpeg)
		}
		cancel()
	}
	if a.passive {
		// Chromium answers these with its next frame, and later input must not wait for that.
		s.dispatchInput(a, func(m cdp.Message) { s.answerInput(a, m) })
		return true
	}
	if a.releases {
		s.hands.pressed = nil
	} else if a.presses && !a.Commit {
		s.hands.pressed = a.sight.Frame()
	}

	after := &aftermath{tab: tab, mark: tab.Mark(), sequence: sequence}
	if a.kind != evidence.KindKeyboard {
		s.hands.keyDown = nil
	} else if !a.KeyUp {
		s.hands.keyDown = &activation{a.sight.Observation, after.mark, sequence, a.sight}
	}
	refusals, _ := s.lastRefusal()
	answer := s.deliver(a)
	s.acceptBlur(a)
	if !a.denied && answer.Error == nil {
		s.follow(a, after)
	}
	if count, why := s.lastRefusal(); count != refusals {
		if a.denied && a.presses && !a.Commit {
			s.hands.refused, s.hands.pressed = why, nil
		}
		s.refuseInput(a, why)
		return false
	}
	s.answerInput(a, answer)
	return answer.Error == nil && !a.denied
}

// deliver gives the browser an action and returns its answer, which a dialog holds up for as long as it is open.
func (s *session) deliver(a *action) cdp.Message {
	s.setActing(a)
	defer s.setActing(nil)
	ctx, cancel := a.target.Tab.Within(s.ctx, s.Settings.HeldResponseTimeout)
	defer cancel()
	f, repeatable := a.sight.Frame(), a.secret == nil && strings.HasPrefix(a.method, "Input.dispatch")
	for {
		lost, answers := f.WatchInput(), make(chan cdp.Message, 1)
		s.dispatchInput(a, func(m cdp.Message) { answers <- m })
		select {
		case m := <-answers:
			// A page may close itself in answer to the input, before it has said that it got it.
			if m.Error != nil && m.Error.Code == cdp.CodeNoSession {
				return cdp.Message{}
			}
			if m.Error != nil || !repeatable || !lost(ctx) || a.questioned.Load() {
				return m
			}
		case <-ctx.Done():
			// The page may yet act on it, so its post-conditions still apply.
			return cdp.Message{}
		}
	}
}

func (s *session) setActing(a *action) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.acting = a
}

func (s *session) dispatchInput(a *action, done func(cdp.Message)) {
	switch {
	case s.frozen.Load():
		done(cdp.Message{Error: declined("the session has ended")})
	case a.secret != nil:
		go func() { done(s.typeSecret(a)) }()
	case a.command != nil:
		s.conn.Send(a.command.Session, a.method, a.params, done)
	default:
		a.target.Send(a.method, a.params, done)
	}
}

func (s *session) answerInput(a *action, m cdp.Message) {
	if a.answer != nil {
		a.answer(m)
	} else if a.command != nil {
		s.relay(a.command, m)
	}
}

func (s *session) refuseInput(a *action, why *cdp.Error) {
	s.expectRetry(why)
	s.answerInput(a, cdp.Message{Error: why})
}

func (s *session) blockInput(a *action, top *page.Frame, verdict policy.Verdict) {
	b := s.actionBlock(a, top, verdict)
	s.stop(b)
	if s.frozen.Load() {
		return
	}
	if a.presses && !a.Commit {
		s.hands.refused = refusal(verdict)
	} else if a.releases && s.hands.pressed != nil {
		s.letGo(a, s.hands.pressed, b.frame)
		s.hands.pressed = nil
	}
	s.refuseInput(a, refusal(verdict))
}

func (s *session) actionBlock(a *action, f *page.Frame, verdict policy.Verdict) block {
	b := block{Intent: a.intent(), frame: f, answered: a.command != nil}
	b.Verdict = verdict
	if a.sight != nil {
		b.State, b.frame = s.state(a.sight), a.sight.Frame()
	}
	return b
}

// outlivesPage reports whether an action only lets go of a key that has led to another page, as the
// last digit of a one-time code does. A key that has post-conditions is not let off.
func (s *session) outlivesPage(a *action) bool {
	down, tab := s.hands.keyDown, a.target.Tab
	if !a.KeyUp || a.Activation || a.sight == nil || down == nil || down.sight.Frame().Tab != tab {
		return false
	}
	movedOn := tab.LoadedSince(down.mark) || a.sight.Documents[0].URL != down.observation.Documents[0].URL
	return movedOn && s.Policy.After(a.Action, down.observation) == nil
}

// omit answers an action that the page does not get.
func (s *session) omit(a *action) {
	intent := a.intent()
	intent.Verdict = policy.Verdict{Allowed: true, Reason: "Not passed on, since the page had moved on after the key went down."}
	if sequence, ok := s.record(intent, false); ok && a.KeyUp && a.optional {
		s.hands.owed.sequence = sequence
		s.checkOwed()
	}
	s.answerInput(a, cdp.Message{})
}
