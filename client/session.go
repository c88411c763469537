package client

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// SessionOptions are the choices for one session. All are optional.
type SessionOptions struct {
	// TTL is how long the session's address may stay unused, up to an hour. By default the server decides.
	TTL time.Duration
	// SavedSession names the saved login to start from.
	SavedSession string
	// SaveSession has a clean end update that login.
	SaveSession bool
	// Task is what the session is for: a map or a struct, as encoding/json writes it. It needs a dispatcher's key.
	Task any
	// KeepAlive is how long the session outlives its connection, for [Session.Reconnect]. The CDP command Browser.close ends it at once.
	KeepAlive time.Duration
}

// A Session is one governed browser. The first connection to it uses up its addresses.
type Session struct {
	ID      string `json:"session_id"`
	AgentID string `json:"agent_id"`
	// CDPURL is for clients that read /json/version, and WSURL is the WebSocket itself. Both hold a token.
	CDPURL    string    `json:"cdp_url"`
	WSURL     string    `json:"ws_url"`
	ExpiresAt time.Time `json:"expires_at"`
	// ReconnectURL is set with KeepAlive. Whoever holds it can take the session over.
	ReconnectURL string `json:"reconnect_url"`
	// ChromiumVersion is empty if the server does not know it.
	ChromiumVersion string `json:"chromium_version"`

	client Client
}

// CreateSession asks the server for a session. Its browser starts when a client connects.
func (c Client) CreateSession(ctx context.Context, options SessionOptions) (*Session, error) {
	request := struct {
		AgentID string `json:"agent_id,omitempty"`
		TTL     int64  `json:"ttl_seconds,omitempty"`
		Saved   string `json:"saved_session_name,omitempty"`
		Save    bool   `json:"save_session,omitempty"`
		Task    any    `json:"task,omitempty"`
		Keep    int64  `json:"keep_alive_seconds,omitempty"`
	}{c.AgentID, int64(math.Ceil(options.TTL.Seconds())), options.SavedSession, options.SaveSession, options.Task, int64(math.Ceil(options.KeepAlive.Seconds()))}
	session := &Session{client: c}
	if err := c.call(ctx, http.MethodPost, "/sessions", request, session); err != nil {
		return nil, err
	}
	return session, nil
}

// Reconnect returns new addresses for a session that was made with KeepAlive. A connection to them replaces the last.
func (s *Session) Reconnect(ctx context.Context) (*Session, error) {
	at := strings.LastIndex(s.ReconnectURL, "/sessions/")
	if at < 0 {
		return nil, errors.New("only a session that was made with KeepAlive can be reconnected")
	}
	next := &Session{client: s.client}
	if err := s.client.call(ctx, http.MethodPost, s.ReconnectURL[at:], nil, next); err != nil {
		// An error of the network's quotes the address.
		if failure, ok := errors.AsType[*url.Error](err); ok {
			return nil, fmt.Errorf("cannot reach the server: %w", failure.Err)
		}
		return nil, err
	}
	return next, nil
}

// String leaves out the key and the token, so that a session may be logged.
func (s Session) String() string { return fmt.Sprintf("session %s of %s", s.ID, s.AgentID) }

// LogValue does the same for log/slog, whose JSON handler would not call String.
func (s Session) LogValue() slog.Value { return slog.StringValue(s.String()) }

// Violation returns the block that ended the session, or nil if there was none.
func (s *Session) Violation(ctx context.Context) (*Violation, error) {
	var violation Violation
	err := s.client.call(ctx, http.MethodGet, "/violations/"+url.PathEscape(s.ID), nil, &violation)
	if err == nil {
		return &violation, nil
	}
	if refusal, ok := errors.AsType[*Error](err); ok && refusal.Status == http.StatusNotFound {
		return nil, nil
	}
	return nil, err
}

// Explain returns the session's *Violation in place of the CDP client's error that it caused.
// With none it returns the *Refusal that err tells of, or else err, joined with the lookup's own error if that failed.
func (s *Session) Explain(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	// chromedp cancels its context when the browser goes away.
	violation, failure := s.Violation(context.WithoutCancel(ctx))
	switch {
	case failure != nil:
		return errors.Join(err, fmt.Errorf("looking for a violation: %w", failure))
	case violation != nil:
		return violation
	}
	return asRefusal(err)
}

// A Violation is the block that ended a session.
type Violation struct {
	// Type is "pre_condition" if the action was stopped, or "post_condition" if its result was wrong.
	Type   string `json:"violation_type"`
	Rule   string `json:"rule"`
	Reason string `json:"reason"`
	// PolicyID is empty for a check that is built into Statelock.
	PolicyID  string `json:"policy_id"`
	AgentID   string `json:"agent_id"`
	SessionID string `json:"session_id"`
	// Sequence is the action's number in the session's evidence.
	Sequence int `json:"sequence"`
}

func (v *Violation) Error() string { return fmt.Sprintf("[%s/%s] %s", v.Type, v.Rule, v.Reason) }
