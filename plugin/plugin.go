// Package plugin lets a custom build of Statelock hear of events, keep evidence elsewhere,
// serve routes of its own and answer visual checks. Pass each [Plugin] to statelock.Main.
package plugin

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"time"
)

// A Plugin is one extension of the server.
type Plugin struct {
	// Name has lower-case letters, digits, _ and -. STATELOCK_PLUGINS and the plugin's routes go by it.
	Name string
	// Setup runs once, before the server listens. An error stops the start.
	Setup func(Host) error
}

// A Host is the server, as a plugin sees it during Setup. A wrong argument to one of its
// methods stops the start. Later versions may add methods.
type Host interface {
	// Subscribe has handle called with each event of the given types, or of all if none is given.
	// Calls come one at a time and in order, and no action waits for them: a subscriber that
	// falls too far behind loses events, which the log reports.
	Subscribe(handle func(context.Context, Event), types ...string)
	// Handle serves a pattern of [http.ServeMux], such as "GET /totals/{day}", under
	// /plugins/NAME, to the holders of a role's keys: "agent", "reviewer" or "auditor".
	// The handler must show a caller only their own tenant's data.
	Handle(pattern, role string, handler func(http.ResponseWriter, *http.Request, Caller))
	// WrapSink sends evidence to what wrap returns. next is the sink so far, or nil if there is none.
	WrapSink(wrap func(next Sink) Sink)
	// SetPerception answers visual_assert in place of a configured model. The time limit, the
	// retries, the cache and the check of the answer's form still apply.
	SetPerception(look func(context.Context, Question) (Answer, error))
	// Logger writes to the server's log.
	Logger() *slog.Logger
}

// An Event is something that has happened. Its JSON is the body of a webhook.
type Event struct {
	// ID is the same in every delivery of the event.
	ID string `json:"id"`
	// Type is violation, action_written, request_recorded, review_requested, review_decided or session_closed.
	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	SessionID string    `json:"session_id"`
	AgentID   string    `json:"agent_id"`
	TenantID  string    `json:"tenant_id"`
	// Data is redacted as the evidence is. Subscribers share it, and must not change it.
	Data json.RawMessage `json:"data"`
}

// A Caller is whose key a request carried.
type Caller struct{ ID, TenantID string }

// A Sink keeps a copy of each session's evidence once the session has ended. The evidence
// folder holds what has not been delivered, so a sink that is down delays and loses nothing.
type Sink interface {
	// Put stores size bytes under a slash-separated name, which is the file's place in the
	// evidence folder. It returns nil only once they are durable. It is called concurrently,
	// and again after a failure or a crash. The last Put of a name stands.
	Put(ctx context.Context, name string, data io.Reader, size int64) error
}

// A Question is one visual check.
type Question struct {
	CheckName, Instruction string
	// Extract gives the type of each value to read: string, number, integer or boolean.
	Extract map[string]string
	// JPEG is the screenshot, with secrets and masked elements blacked out.
	JPEG []byte
}

// An Answer is the judgment on a Question. Extracted must hold exactly the values asked for.
type Answer struct {
	Passed    bool           `json:"passed"`
	Reason    string         `json:"reason"`
	Extracted map[string]any `json:"extracted"`
}
