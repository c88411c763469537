package session

import (
	"context"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/credentials"
	"github.com/statelock/statelock/internal/browser/page"
	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/policy"
)

// A channel is one of the agent's CDP sessions. Its commands keep their order.
type channel struct {
	targetID, targetType string
	commands             queue
	// target is set by the first command that waits for it. The session's mu guards it.
	target *page.Target
}

// followed lists the types of target that Statelock attaches to.
var followed = map[string]bool{"page": true, "iframe": true, "worker": true, "shared_worker": true, "service_worker": true}

var errNoSession = &cdp.Error{Code: cdp.CodeNoSession, Message: "Session with given id not found."}

func (s *session) dispatch(c *command) {
	s.Logger.Debug("command", "id", c.ID, "method", c.Method, "cdp_session", c.Session)
	s.mu.Lock()
	c.channel = s.channels[c.Session]
	s.mu.Unlock()
	switch {
	case c.channel == nil:
		s.agent.answer(c, cdp.Message{Error: errNoSession})
	case c.Method == "Page.handleJavaScriptDialog":
		// The commands before it may be waiting for this dialog to close.
		s.forward(c)
	default:
		awaitKeys := s.typing.inTurn(c.Message)
		c.channel.commands.add(func() {
			awaitKeys()
			if !s.frozen.Load() && s.awaitTarget(c) {
				lookUp(c.Method)(s, c)
			}
		})
	}
}

// awaitTarget holds a command until the guard of its target is in place.
func (s *session) awaitTarget(c *command) bool {
	ch := c.channel
	if c.target = ch.target; c.target != nil || !followed[ch.targetType] {
		return true
	}
	ctx, cancel := context.WithTimeout(s.ctx, s.Settings.GuardReadyTimeout)
	defer cancel()
	target, err := s.browser.Target(ctx, ch.targetID)
	switch {
	case err != nil:
		s.stop(s.commandBlock(c, policy.Block("target_setup", "Blocked because Statelock could not set up its guard in a new "+ch.targetType+" in time")))
	case target == nil:
		s.agent.answer(c, cdp.Message{Error: errNoSession})
	}
	s.mu.Lock()
	c.target, ch.target = target, target
	s.mu.Unlock()
	return target != nil
}

func (s *session) forward(c *command) { s.send(c, c.Params, func(m cdp.Message) { s.relay(c, m) }) }

// send passes a command on with these parameters. done runs on the connection's goroutine.
func (s *session) send(c *command, params jsontext.Value, done func(cdp.Message)) {
	if !s.frozen.Load() {
		s.conn.Send(c.Session, c.Method, params, done)
	}
}

// relay gives the agent the browser's answer.
func (s *session) relay(c *command, m cdp.Message) {
	if m.Error == nil {
		m.Result = credentials.Result(c.Method, s.hideAttachment(c.Method, m.Result))
	}
	s.agent.answer(c, m)
}

// reply answers a command in the browser's place.
func (s *session) reply(c *command, result any) {
	s.agent.answer(c, cdp.Message{Result: cdp.Encode(result)})
}

func (s *session) acknowledge(c *command) { s.agent.answer(c, cdp.Message{}) }

// decline answers that a command was not carried out. The session goes on.
func (s *session) decline(c *command, format string, args ...any) {
	s.agent.answer(c, cdp.Message{Error: declined(fmt.Sprintf(format, args...))})
}

func declined(why string) *cdp.Error {
	return &cdp.Error{Code: cdp.CodeInvalidParams, Message: "Statelock: " + why}
}

// decode reads a command's parameters, or declines it.
func (s *session) decode(c *command, params any) bool {
	err := cdp.Decode(c.Params, params)
	if err != nil {
		s.decline(c, "invalid parameters for %s: %v", c.Method, err)
	}
	return err == nil
}

// onPage reports whether a command is sent to a page or an iframe, and declines it if not.
func (s *session) onPage(c *command) bool {
	ok := c.target != nil && c.target.HasPages()
	if !ok {
		s.decline(c, "%s works only in a page or an iframe, where it can be governed", c.Method)
	}
	return ok
}

// forbid treats a command as a violation of a built-in rule.
func (s *session) forbid(c *command, rule, why string) {
	s.stop(s.commandBlock(c, policy.Block(rule, fmt.Sprintf("Blocked %s because %s", c.Method, why))))
}

func (s *session) commandBlock(c *command, v policy.Verdict) block {
	b := block{command: c, Intent: c.intent(evidence.KindProtocol)}
	b.Verdict = v
	if c.target != nil {
		b.frame = c.target.Frame()
	}
	return b
}

func (c *command) intent(kind string) evidence.Intent {
	return evidence.Intent{Method: c.Method, Kind: kind, Params: c.Params, MessageID: c.ID, CDPSession: c.Session}
}
