package store

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// The outcomes of a session.
const (
	Running = "running"
	// Closed means that it ended with no violation.
	Closed   = "closed"
	Violated = "violation"
	// Interrupted means that its server stopped or died.
	Interrupted = "interrupted"
)

// ErrUsed reports that a session id has been used before.
var ErrUsed = errors.New("this session id has been used")

// A Session is one entry of the index of sessions.
type Session struct {
	ID        string    `json:"session_id"`
	TenantID  string    `json:"tenant_id"`
	AgentID   string    `json:"agent_id"`
	StartedAt time.Time `json:"started_at"`
	EndedAt   time.Time `json:"ended_at,omitzero"`
	Outcome   string    `json:"outcome"`
	// Rule is that of the violation.
	Rule string `json:"rule,omitempty"`
	// EndedBy is the reviewer who asked for its end, and EndComment their reason.
	EndedBy    string `json:"ended_by,omitempty"`
	EndComment string `json:"end_comment,omitempty"`
}

const selectSessions = `SELECT id, tenant_id, agent_id, started_at, ended_at, outcome, rule, ended_by, end_comment FROM sessions`

func (s *Session) columns() []any {
	return []any{&s.ID, &s.TenantID, &s.AgentID, micros{&s.StartedAt}, micros{&s.EndedAt}, &s.Outcome, &s.Rule, &s.EndedBy, &s.EndComment}
}

// BeginSession claims a session's id. Of several calls with one id, all but one return ErrUsed.
func (s *Store) BeginSession(ctx context.Context, session Session) error {
	return s.withinRoom(ctx, session.TenantID, session.AgentID, func(c conn) error {
		added, err := c.exec(`INSERT INTO sessions (id, tenant_id, agent_id, replica_id, started_at, outcome)
		VALUES ($1, $2, $3, $4, $5, 'running') ON CONFLICT (id) DO NOTHING`, session.ID, session.TenantID, session.AgentID, s.replica, session.StartedAt)
		if err == nil && added == 0 {
			return ErrUsed
		}
		return err
	})
}

// ForgetSession takes back BeginSession, for a session that could not start.
func (s *Store) ForgetSession(ctx context.Context, id string) error {
	_, err := s.conn(ctx).exec(`DELETE FROM sessions WHERE id = $1`, id)
	return err
}

// EndSession notes a session's end. A violation stays its outcome.
func (s *Store) EndSession(ctx context.Context, id, outcome string, now time.Time) error {
	_, err := s.conn(ctx).exec(`UPDATE sessions SET ended_at = $1, outcome = CASE outcome WHEN 'violation' THEN outcome ELSE $2 END WHERE id = $3`,
		now, outcome, id)
	return err
}

// A SessionFilter chooses sessions. An empty part chooses all, also an empty TenantID.
type SessionFilter struct {
	ID, TenantID, AgentID, Outcome, Rule string
	// Since and Before bound the time of the start.
	Since, Before time.Time
	// Limit is the most to return, after leaving out Offset.
	Limit, Offset int
}

// Sessions lists sessions, the latest first.
func (s *Store) Sessions(ctx context.Context, f SessionFilter) ([]Session, error) {
	var w where
	w.and("id =", f.ID)
	w.and("tenant_id =", f.TenantID)
	w.and("agent_id =", f.AgentID)
	w.and("outcome =", f.Outcome)
	w.and("rule =", f.Rule)
	w.and("started_at >=", f.Since)
	w.and("started_at <", f.Before)
	page := fmt.Sprintf(" ORDER BY started_at DESC, id LIMIT %d OFFSET %d", f.Limit, f.Offset)
	return all(s.conn(ctx), (*Session).columns, selectSessions+w.String()+page, w.args...)
}

// RequestEnd asks the replica that runs a session to end it. It returns ErrNotFound
// unless the session is running. The first request stands.
func (s *Store) RequestEnd(ctx context.Context, tenant, id, reviewer, comment string) error {
	found, err := s.conn(ctx).exec(`UPDATE sessions
		SET ended_by = CASE ended_by WHEN '' THEN $1 ELSE ended_by END, end_comment = CASE ended_by WHEN '' THEN $2 ELSE end_comment END
		WHERE tenant_id = $3 AND id = $4 AND outcome = 'running'`, reviewer, comment, tenant, id)
	if err == nil && found == 0 {
		return ErrNotFound
	}
	return err
}

// EndsRequested lists this replica's sessions that must end.
func (s *Store) EndsRequested(ctx context.Context) ([]Session, error) {
	return all(s.conn(ctx), (*Session).columns, selectSessions+` WHERE replica_id = $1 AND outcome = 'running' AND ended_by <> ''`, s.replica)
}
