package client

import (
	"context"
	"fmt"
	"regexp"
	"time"
)

// A Refusal is a block after which the session goes on. One that Explain returns has only Rule and Reason.
type Refusal struct {
	Rule   string `json:"rule"`
	Reason string `json:"reason"`
	// PolicyID is empty for a check that is built into Statelock.
	PolicyID string `json:"policy_id"`
	// Method is that of a CDP command or, with a URL, of a request.
	Method string    `json:"method"`
	URL    string    `json:"url"`
	At     time.Time `json:"at"`

	cause error
}

func (r *Refusal) Error() string { return fmt.Sprintf("Statelock: [%s] %s", r.Rule, r.Reason) }

// Unwrap returns the CDP client's own error.
func (r *Refusal) Unwrap() error { return r.cause }

// chromedp adds the error's code.
var refusalText = regexp.MustCompile(`(?m)Statelock: \[([^\]\s]+)\] (.*?)(?: \(-32602\))?$`)

func asRefusal(err error) error {
	if found := refusalText.FindStringSubmatch(err.Error()); found != nil {
		return &Refusal{Rule: found[1], Reason: found[2], cause: err}
	}
	return err
}

// A Caller sends CDP commands, as chromedp's Browser and Target do.
type Caller interface {
	Call(ctx context.Context, method string, params, result any) error
}

// Refusals returns what has been refused in a browser's session so far, the oldest first.
func Refusals(ctx context.Context, browser Caller) ([]Refusal, error) {
	var result struct {
		Refusals []Refusal `json:"refusals"`
	}
	err := browser.Call(ctx, "Statelock.refusals", nil, &result)
	return result.Refusals, err
}
