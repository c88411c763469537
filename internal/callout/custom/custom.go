// Package custom runs the rules that an operator wrote: in this process, in a Python child
// process, or behind an HTTP endpoint. Whatever goes wrong fails the rule. Begin with Ask.
package custom

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"

	"github.com/statelock/statelock/internal/policy"
)

// A fault is an error that agents may be told. Any other may quote a credential, and is only logged.
type fault struct {
	told  string
	cause error
}

func (f fault) Error() string {
	if f.cause == nil {
		return f.told
	}
	return f.told + ": " + f.cause.Error()
}

// Ask makes a call to an extension or a service. It returns within the call's time limit, even if the rule does not.
func Ask(ctx context.Context, c *policy.Call, by policy.Actor, log *slog.Logger) policy.Answer {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	var answer policy.Answer
	done := make(chan error, 1)
	go func() {
		err := errors.New("its goroutine exited")
		defer func() {
			if p := recover(); p != nil {
				err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
			}
			done <- err
		}()
		if c.Service != nil {
			answer, err = askService(ctx, c, by)
		} else {
			answer, err = c.Extension.Ask(ctx, c, by)
		}
	}()
	var err error
	select {
	case err = <-done:
		if err == nil {
			return answer
		}
	case <-ctx.Done():
	}
	switch {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		err = fault{told: fmt.Sprintf("it did not answer within %v", c.Timeout)}
	case ctx.Err() != nil:
		return policy.Answer{Fault: "the call was given up"}
	}
	log.Error("a rule could not be checked", "rule", c.Facts.Rule, "policy", c.Facts.PolicyID, "error", err)
	if f, ok := errors.AsType[fault](err); ok {
		return policy.Answer{Fault: f.told}
	}
	return policy.Answer{Fault: "it failed; the server's log has the cause"}
}
