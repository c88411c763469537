package store

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// The outcomes of a session.
const (
	Running     = "running"
	Completed   = "completed"
	Blocked     = "blocked"
	Stopped     = "stopped"     // A reviewer ended it, or its key was revoked.
	CutOff      = "cut_off"     // A limit or a fault ended it.
	Interrupted = "interrupted" // Its server died, or could not write its evidence.
	Removed     = "removed"     // Retention removed it.
	Missing     = "missing"     // A server's log listed it, and its folder is gone.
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
	// Log is the server's log that lists it.
	Log string `json:"-"`
}

const sessionColumns = `s.id, s.tenant_id, s.agent_id, s.started_at, s.ended_at, s.outcome, s.rule, s.ended_by, s.end_comment, s.log`

// stillActing leaves out a session that has had its violation, whose agent may already be back for another.
const stillActing = ` outcome = 'running' AND rule = ''`

func (s *Session) columns() []any {
	return []any{&s.ID, &s.TenantID, &s.AgentID, micros{&s.StartedAt}, micros{&s.EndedAt}, &s.Outcome, &s.Rule, &s.EndedBy, &s.EndComment, &s.Log}
}

// BeginSession claims a session's id. Of several calls with one id, all but one return ErrUsed.
// Its outcome is Running until [Store.PutSummaries] gives it another.
func (s *Store) BeginSession(ctx context.Context, session Session) error {
	return s.withinRoom(ctx, session.TenantID, session.AgentID, func(c conn) error {
		added, err := c.exec(`INSERT INTO sessions (id, tenant_id, agent_id, replica_id, started_at, log, outcome)
			VALUES ($1, $2, $3, $4, $5, $6, 'running') ON CONFLICT (id) DO NOTHING`,
			session.ID, session.TenantID, session.AgentID, s.replica, session.StartedAt, session.Log)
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

// RunningSessions lists a tenant's, the latest first.
func (s *Store) RunningSessions(ctx context.Context, tenant string, limit int) ([]Session, error) {
	return all(s.conn(ctx), (*Session).columns,
		`SELECT `+sessionColumns+` FROM sessions s WHERE tenant_id = $1 AND`+stillActing+fmt.Sprintf(" ORDER BY started_at DESC, id LIMIT %d", limit), tenant)
}

// RequestEnd asks the replica that runs a session to end it. It returns ErrNotFound
// unless the session is running. The first request stands.
func (s *Store) RequestEnd(ctx context.Context, tenant, id, reviewer, comment string) error {
	found, err := s.conn(ctx).exec(`UPDATE sessions
		SET ended_by = CASE ended_by WHEN '' THEN $1 ELSE ended_by END, end_comment = CASE ended_by WHEN '' THEN $2 ELSE end_comment END
		WHERE tenant_id = $3 AND id = $4 AND`+stillActing, reviewer, comment, tenant, id)
	if err == nil && found == 0 {
		return ErrNotFound
	}
	return err
}

// EndsRequested lists this replica's sessions that must end.
func (s *Store) EndsRequested(ctx context.Context) ([]Session, error) {
	return all(s.conn(ctx), (*Session).columns, `SELECT `+sessionColumns+` FROM sessions s WHERE replica_id = $1 AND outcome = 'running' AND ended_by <> ''`, s.replica)
}
