package session

import (
	"context"
	"strings"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/page"
	"github.com/statelock/statelock/internal/gate"
	"github.com/statelock/statelock/internal/input"
	"github.com/statelock/statelock/internal/server/telemetry"
)

// An action is one event of input, with what it takes to send it to the browser and to answer for it.
type action struct {
	gate.Action
	target *page.Target
	// command is nil for an action of Statelock's own making, and answer is nil if nobody waits for one.
	command *command
	answer  func(cdp.Message)
	// injection is set in place of the text if that has placeholders.
	injection *injection
	byPerson  bool
}

func newAction(target *page.Target, e input.Event, params jsontext.Value) *action {
	e.Tab = target.Tab.ID
	return &action{Action: gate.Action{Event: e, Params: params}, target: target}
}

// from makes the action that of a command.
func (a *action) from(c *command) *action {
	a.command, a.answer, a.MessageID, a.CDPSession = c, c.relay, c.ID, c.Session
	return a
}

// actions takes input to the gate, and from there to the browser.
type actions struct {
	*core
	refusals  *refusals
	requests  *requests
	secrets   *secretInput
	typing    *typing
	uploads   *uploads
	telemetry *telemetry.Session
	// press is the last mouse press that was taken in.
	press atomic.Pointer[action]
}

// take is the handler of every Input command.
func (s *actions) take(c *command) {
	var p input.Params
	if !c.decode(&p) || !c.onPage() {
		return
	}
	if p.Taps > 1 {
		c.decline("each tap is judged by itself; send them one at a time")
		return
	}
	a := newAction(c.target, input.Parse(c.Method, p), c.Params).from(c)
	a.Run = s.typing.run.Load()
	if s.uploads.drag(c, a, p.Data.Files) && s.arrive(a) {
		s.gate.InTurn(func() { s.typing.enter(a) })
	}
}

var errWaiting = declined("an earlier action is waiting for a reviewer, and happens once it is approved; " +
	"this input was not sent. Wait, and do not repeat the action")

// arrive reports whether an action, and the rest of its gesture, get a turn, and answers it if not.
func (s *actions) arrive(a *action, rest ...*gate.Action) bool {
	switch s.gate.Arrive(append([]*gate.Action{&a.Action}, rest...)...) {
	case input.Taken:
		if a.Method == input.MouseMethod && a.Part == input.Down {
			s.press.Store(a)
		}
		return true
	case input.RetryOfClick:
		press := s.press.Load()
		event := input.Parse(press.Method, input.Params{Type: "mouseReleased", Point: *press.Aim.Point})
		release := newAction(press.target, event, cdp.With(press.Params, cdp.Object{"type": "mouseReleased", "buttons": nil}))
		if s.gate.Arrive(&release.Action) == input.Taken {
			s.gate.InTurn(func() { s.perform(release) })
		}
	case input.Retry:
	}
	s.refuse(a, errWaiting)
	return false
}

// perform takes an action through the gate in its turn, answers it, and reports whether the page got it.
func (s *actions) perform(a *action) bool {
	// The agent's commands wait, but its code may click by itself.
	if !a.byPerson && s.gate.Control.Person() != "" {
		a.tell(cdp.Message{Error: declined("a person has taken control; this input was not sent")})
		return false
	}
	defer s.telemetry.Action(a.Kind, a.Method)()
	if a.Page == nil {
		a.Page = pageOf(a.target.Frame())
	}
	var answer cdp.Message
	var refusedSince func() *cdp.Error
	a.Release = func() bool {
		s.requests.noteActivation(&a.Action)
		if a.Part == input.Move {
			// Chromium answers these with its next frame, and later input must not wait for that.
			s.send(a, a.tell)
			return true
		}
		refusedSince = s.refusals.watch()
		answer = s.deliver(a)
		return answer.Error == nil
	}
	switch s.gate.Input(&a.Action) {
	case gate.Released:
		if a.Part == input.Move {
			return true
		} else if why := refusedSince(); why != nil {
			s.refuse(a, why)
			return false
		}
		// A client that is told of a failure at a press may never send the release.
		if a.Part == input.Up || a.Part == input.Whole {
			if why := s.gate.TakeRefusalOf(&a.Action); why != nil {
				s.refuse(a, refusal(*why))
				return false
			}
		}
		a.tell(answer)
		return answer.Error == nil
	case gate.Refused:
		if a.StillDown != nil {
			s.letGo(a)
		}
		s.refuse(a, refusal(a.Verdict))
	case gate.LeftOut:
		a.tell(cdp.Message{})
	case gate.PageGone:
		a.tell(cdp.Message{Error: errNoSession})
	case gate.Ended:
	}
	return false
}

// deliver gives the browser an action and returns its answer, which a dialog holds up for as long as it is open.
func (s *actions) deliver(a *action) cdp.Message {
	ctx, cancel := a.target.Tab.Within(s.ctx, s.Settings.HeldResponseTimeout)
	defer cancel()
	repeatable := a.injection == nil && strings.HasPrefix(a.Method, "Input.dispatch")
	for {
		lost, answers := frameOf(a.Seen).WatchInput(), make(chan cdp.Message, 1)
		s.send(a, func(m cdp.Message) { answers <- m })
		select {
		case m := <-answers:
			// A page may close itself in answer to the input, before it has said that it got it.
			if m.Error != nil && m.Error.Code == cdp.CodeNoSession {
				return cdp.Message{}
			}
			if m.Error != nil || !repeatable || !lost(ctx) || a.Questioned() {
				return m
			}
		case <-ctx.Done():
			// The page may yet act on it, so its post-conditions still apply.
			return cdp.Message{}
		}
	}
}

func frameOf(seen *gate.Observation) *page.Frame { return seen.Page.(*page.Frame) }

func (s *actions) send(a *action, done func(cdp.Message)) {
	if a.Part != input.Move {
		a.target.Tab.GetsInput()
	}
	if a.Part != input.Move && a.Part != input.Up {
		// An agent that has gone on to other input is no locator that tries again.
		s.refusals.expectRetry(nil)
	}
	switch {
	case s.life.Frozen():
		done(cdp.Message{Error: declined("the session has ended")})
	case a.injection != nil:
		f := frameOf(a.Seen)
		s.tasks.Go(func() { done(s.secrets.typeInto(f, a)) })
	// An action that waited for a reviewer may have outlived its connection.
	case a.command != nil && a.command.connection.channel(a.command.Session) != nil:
		a.command.connection.pipe.Send(a.command.Session, a.Method, a.Params, done)
	default:
		a.target.Send(a.Method, a.Params, done)
	}
}

func (a *action) tell(m cdp.Message) {
	if a.answer != nil {
		a.answer(m)
	}
}

func (s *actions) refuse(a *action, why *cdp.Error) {
	if a.command == nil {
		s.refusals.note(why)
	}
	s.refusals.expectRetry(why)
	a.tell(cdp.Message{Error: why})
}

// letGo ends a press whose release was refused, out of the site's sight.
func (s *actions) letGo(release *action) {
	ctx, cancel := context.WithTimeout(s.ctx, s.Settings.CDPCommandTimeout)
	defer cancel()
	under := release.Page
	if release.Seen != nil {
		under = release.Seen.Page
	}
	for _, p := range []gate.Page{release.StillDown, under} {
		if f := p.(*page.Frame); f.Swallow(ctx) != nil && !f.Gone() {
			return
		}
	}
	// If this fails, the lock still judges whatever the next release would click.
	_ = release.target.Call(ctx, release.Method, release.Params, nil)
}
