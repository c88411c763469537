package connect

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/coder/websocket"

	"github.com/statelock/statelock/client"
	"github.com/statelock/statelock/internal/browser/cdp"
)

// A client that loses its connection opens another without a word to its model. So after a violation the
// connection stays until a command has failed with the reason, and a little longer for the client's retries.

const (
	marker = "STATELOCK_POLICY_VIOLATION "
	linger = time.Second
)

func violationIn(m cdp.Message) *client.Violation {
	if m.Error == nil {
		return nil
	}
	var violation client.Violation
	if details, ok := strings.CutPrefix(m.Error.Message, marker); !ok || cdp.Decode([]byte(details), &violation) != nil {
		return nil
	}
	return &violation
}

// sessionEnded passes on the server's close, unless there is a violation to tell of first.
func (r *relay) sessionEnded(ctx context.Context, ending websocket.CloseError) {
	r.mu.Lock()
	violation := r.violation
	r.mu.Unlock()
	if violation == nil && strings.HasPrefix(ending.Reason, marker) {
		// No command was waiting, as with a blocked download. If the lookup fails, the close names the rule.
		violation, _ = r.session.Violation(ctx)
	}
	if violation != nil {
		r.violated(violation)
	} else {
		_ = r.agent.Close(ending.Code, ending.Reason)
	}
}

func (r *relay) violated(v *client.Violation) {
	r.mu.Lock()
	if r.violation == nil {
		r.violation = v
		r.log.Warn("violation", "rule", v.Rule, "reason", v.Reason)
	}
	r.mu.Unlock()
	r.tell()
}

// An unanswered command is to fail with an exception if throws is set, and else with an error.
type unanswered struct {
	cdp.Message
	throws bool
}

// showsExceptions is true of code, since Playwright hides a command's error and tries again.
// chromedriver does the opposite with the code by which it looks for a page load.
func showsExceptions(c cdp.Message) bool {
	return c.Method == "Runtime.callFunctionOn" || c.Method == "Runtime.evaluate" && !bytes.Contains(c.Params, []byte(`"expression":"1"`))
}

// tell fails every waiting command with the violation.
func (r *relay) tell() {
	r.mu.Lock()
	v, waiting := r.violation, r.waiting
	r.waiting = map[int64]unanswered{}
	r.mu.Unlock()
	text := fmt.Sprintf("Statelock: [%s] %s. This browser session has ended, and the next one starts with a blank page.",
		v.Rule, strings.TrimSuffix(v.Reason, "."))
	for _, c := range waiting {
		r.alert(c.Session, text)
		answer := cdp.Message{ID: c.ID, HasID: true, Session: c.Session}
		if c.throws {
			answer.Result = cdp.Thrown(text)
		} else {
			answer.Error = &cdp.Error{Code: cdp.CodeServer, Message: text}
		}
		write(r.agent, answer.Bytes())
		r.told.Do(func() {
			time.AfterFunc(linger, func() { _ = r.agent.Close(websocket.StatusPolicyViolation, closeReason(text)) })
		})
	}
}

// closeReason cuts text to what a close frame holds.
func closeReason(text string) string { return strings.ToValidUTF8(text[:min(len(text), 123)], "") }
