// Package rule lets a custom build of Statelock add rules that are written in Go:
//
//	func main() {
//		rule.Register("approved_invoice", ApprovedInvoice{})
//		statelock.Main()
//	}
//
// A policy then names the rule as it names a built-in one.
package rule

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/statelock/statelock/internal/policy"
)

// A Rule is a struct whose fields are its options, each with a tag such as `yaml:"name"` or
// `yaml:"name,required"`. It may also have these methods:
//
//	Validate() error        // called when a policy loads
//	Timeout() time.Duration // the limit on Check; 30 seconds without it
type Rule interface {
	// Check returns nil if the rule holds, and the result of [Block] if not. Any other error,
	// a panic, or the end of ctx also blocks, and its cause is only logged. Check is called
	// concurrently, and perhaps more than once for an action, so it should change nothing.
	Check(ctx context.Context, action *Action) error
}

// An Action is what is judged, on the page as it is before it or, for a post-condition, after it.
type Action struct {
	SessionID, AgentID, TenantID string
	// After is set for a post-condition.
	After bool
	// Activation is set when the action operates its target, as a click or Enter does.
	Activation bool
	// URL and Text are the page's. TextIncomplete is set if the page shows more than Text.
	URL, Text      string
	TextIncomplete bool
	// Target is the text of the element that is operated, or else its aria-label.
	Target string
	// RequestMethod and RequestURL are set under a request trigger. The URL has no query.
	RequestMethod, RequestURL string
	// Field returns a value by its name in a policy, such as invoice_id, remembered.deposit or
	// request.form.amount. The record of a block shows the fields that were asked for.
	Field func(name string) (value string, found bool)
}

type block string

func (b block) Error() string { return string(b) }

// Block returns the error of a rule that does not hold. The agent is told its text.
func Block(format string, args ...any) error { return block(fmt.Sprintf(format, args...)) }

// Register adds a rule under a name. Each use in a policy starts from a copy of defaults.
// Call it before statelock.Main. It panics if the name is taken or defaults is not a struct.
func Register[R Rule](name string, defaults R) {
	err := errors.New("a rule must be a struct, and not a pointer to one")
	if reflect.TypeFor[R]().Kind() == reflect.Struct {
		err = policy.Register(name, func() policy.Extension { return &use[R]{defaults} })
	}
	if err != nil {
		panic(fmt.Sprintf("rule.Register(%q): %v", name, err))
	}
}

type use[R Rule] struct{ rule R }

func (u *use[R]) Options() any { return &u.rule }

func (u *use[R]) Prepare(s *policy.Setup) time.Duration {
	if r, ok := any(&u.rule).(interface{ Validate() error }); ok {
		if err := r.Validate(); err != nil {
			s.Errorf("", "%v", err)
		}
	}
	if r, ok := any(&u.rule).(interface{ Timeout() time.Duration }); ok && r.Timeout() > 0 {
		return r.Timeout()
	}
	return policy.DefaultTimeout
}

func (u *use[R]) Ask(ctx context.Context, c *policy.Call, by policy.Actor) (policy.Answer, error) {
	var mu sync.Mutex // guards read
	var read []string
	facts := &c.Facts
	action := &Action{
		SessionID: by.SessionID, AgentID: by.AgentID, TenantID: by.TenantID, Activation: by.Activation,
		After: facts.Phase == "post", URL: facts.URL, TextIncomplete: true,
		Field: func(name string) (string, bool) {
			mu.Lock()
			defer mu.Unlock()
			read = append(read, name)
			value, found := facts.Fields[name]
			return value, found
		},
	}
	if text := facts.Text; text != nil {
		action.Text, action.TextIncomplete = text.Value, text.Truncated || text.Unread
	}
	if target := facts.Target; target != nil {
		if action.Target = target.Text; target.Text == "" {
			action.Target = target.AriaLabel
		}
	}
	if request := facts.Request; request != nil {
		action.RequestMethod, action.RequestURL = request.Method, request.URL
	}

	err := u.rule.Check(ctx, action)
	reason, blocked := errors.AsType[block](err)
	if err != nil && !blocked {
		return policy.Answer{}, err
	}
	mu.Lock()
	defer mu.Unlock()
	return policy.Answer{Passed: err == nil, Reason: string(reason), Read: slices.Clone(read)}, nil
}
