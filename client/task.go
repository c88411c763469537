package client

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"time"
)

// A Result is what the evidence says of a session's writes. Until it has Ended, there may be more.
type Result struct {
	SessionID string          `json:"session_id"`
	Outcome   string          `json:"outcome"`
	Ended     bool            `json:"ended"`
	Task      json.RawMessage `json:"task"`
	// Sent holds those that the site answered, and Unknown those that left and may have happened.
	Sent    []Write `json:"sent"`
	Blocked []Write `json:"blocked"`
	Unknown []Write `json:"unknown"`
}

// A Write is one request of a session's.
type Write struct {
	// Operation is the first of Operations, or empty for a request that is none.
	Operation  string    `json:"operation"`
	Operations []string  `json:"operations"`
	Method     string    `json:"method"`
	URL        string    `json:"url"`
	At         time.Time `json:"at"`
	// Result is confirmed, answered, rejected, partial, failed, blocked or unknown.
	Result string `json:"result"`
	Status int    `json:"status"`
	Rule   string `json:"rule"`
	Reason string `json:"reason"`
	// RejectedCalls numbers, from 1, the calls of a batch that the site turned down.
	RejectedCalls []int `json:"rejected_calls"`
	// Values holds what rules read, by their fields' names.
	Values map[string]string `json:"values"`
}

const longestWait = 25 * time.Second

// Result returns a session's result, once it has ended or wait has passed. It needs a dispatcher's key.
func (c Client) Result(ctx context.Context, sessionID string, wait time.Duration) (*Result, error) {
	for deadline := time.Now().Add(wait); ; {
		var answer struct {
			Result
			Problem string `json:"problem"`
		}
		left := min(max(time.Until(deadline), 0), longestWait).Round(time.Second)
		err := c.call(ctx, http.MethodGet, fmt.Sprintf("/sessions/%s/result?wait=%.0f", url.PathEscape(sessionID), left.Seconds()), nil, &answer)
		switch {
		case err != nil:
			return nil, err
		case answer.Problem != "":
			return nil, fmt.Errorf("session %s has no whole result: %s", sessionID, answer.Problem)
		case answer.Ended || left < longestWait:
			return &answer.Result, nil
		}
	}
}

// Task decodes the task of a browser's session into task, which it leaves as it is if there is none.
func Task(ctx context.Context, browser Caller, task any) error {
	return browser.Call(ctx, "Statelock.task", nil, &struct {
		Task any `json:"task"`
	}{task})
}
