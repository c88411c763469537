package session

import (
	"fmt"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/page"
	"github.com/statelock/statelock/internal/gate"
	"github.com/statelock/statelock/internal/policy"
)

// A command is one message from the agent. It gets exactly one answer.
type command struct {
	cdp.Message
	connection *connection
	channel    *channel
	// target is Statelock's view of what the command is sent to. It is nil for the browser.
	target *page.Target
	cost   int64
}

var errNoSession = &cdp.Error{Code: cdp.CodeNoSession, Message: "Session with given id not found."}

func (c *command) forward() { c.send(c.Params, c.relay) }

// send passes the command on with these parameters. done runs on the pipe's goroutine.
func (c *command) send(params jsontext.Value, done func(cdp.Message)) {
	if !c.connection.life.Frozen() {
		c.connection.pipe.Send(c.Session, c.Method, params, done)
	}
}

// answer sends the result or the error in m, which is not the browser's.
func (c *command) answer(m cdp.Message) { c.connection.agent.answer(c, m) }

func (c *command) reply(result any) { c.answer(cdp.Message{Result: cdp.Encode(result)}) }

func (c *command) acknowledge() { c.answer(cdp.Message{}) }

// decline answers that the command was not carried out. The session goes on.
func (c *command) decline(format string, args ...any) {
	c.answer(cdp.Message{Error: declined(fmt.Sprintf(format, args...))})
}

func declined(why string) *cdp.Error {
	return &cdp.Error{Code: cdp.CodeInvalidParams, Message: "Statelock: " + why}
}

// decode reads a command's parameters, or declines it.
func (c *command) decode(params any) bool {
	err := cdp.Decode(c.Params, params)
	if err != nil {
		c.decline("invalid parameters for %s: %v", c.Method, err)
	}
	return err == nil
}

// onPage reports whether a command is sent to a page or an iframe, and declines it if not.
func (c *command) onPage() bool {
	ok := c.target != nil && c.target.HasPages()
	if !ok {
		c.decline("%s works only in a page or an iframe, where it can be governed", c.Method)
	}
	return ok
}

// forbid treats the command as a violation of a built-in rule. Where the agent's code is free, trying it is none.
func (c *command) forbid(rule, why string) {
	a := c.action(policy.Block(rule, fmt.Sprintf("Blocked %s because %s", c.Method, why)))
	a.Declined = c.connection.Policy.Free()
	c.enforce(a)
}

// action returns the command as the gate takes it, with the verdict of a built-in check.
func (c *command) action(v policy.Verdict) *gate.Action {
	a := ownAction(c.Method, v)
	a.Params, a.MessageID, a.CDPSession = c.Params, c.ID, c.Session
	if c.target != nil {
		a.Page = pageOf(c.target.Frame())
	}
	return a
}

// enforce has the gate record the command's action, and answers the command if that is refused.
func (c *command) enforce(a *gate.Action) {
	if c.connection.gate.Enforce(a) == gate.Refused {
		c.answer(cdp.Message{Error: refusal(a.Verdict)})
	}
}

// pageOf keeps a nil frame nil.
func pageOf(f *page.Frame) gate.Page {
	if f == nil {
		return nil
	}
	return f
}

// nullable is for the members that clients expect to be null until they are known.
func nullable(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
