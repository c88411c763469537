package store

import (
	"context"
	"time"
)

// A Violation is the block that ended a session.
type Violation struct {
	SessionID, TenantID, AgentID string
	// JSON is the violation as the agent is told of it.
	JSON []byte
}

// PutViolation keeps a violation, and no more than the latest keep of its tenant's. The
// session's entry in the index keeps the rule for good.
func (s *Store) PutViolation(ctx context.Context, v Violation, rule string, keep int, now time.Time) error {
	return s.locked(ctx, "violations "+v.TenantID, func(c conn) error {
		if _, err := c.exec(`UPDATE sessions SET rule = $1 WHERE id = $2`, rule, v.SessionID); err != nil {
			return err
		}
		if _, err := c.exec(`INSERT INTO violations (session_id, tenant_id, agent_id, recorded_at, violation_json) VALUES ($1, $2, $3, $4, $5)
			ON CONFLICT (session_id) DO NOTHING`, v.SessionID, v.TenantID, v.AgentID, now, string(v.JSON)); err != nil {
			return err
		}
		const ofTenant = ` FROM violations WHERE tenant_id = $1`
		_, err := c.exec(`DELETE`+ofTenant+` AND recorded_at < (SELECT recorded_at`+ofTenant+` ORDER BY recorded_at DESC LIMIT 1 OFFSET $2)`, v.TenantID, keep-1)
		return err
	})
}

// Violation returns a session's violation.
func (s *Store) Violation(ctx context.Context, sessionID string) (Violation, error) {
	return one(s.conn(ctx), func(v *Violation) []any { return []any{&v.SessionID, &v.TenantID, &v.AgentID, &v.JSON} },
		`SELECT session_id, tenant_id, agent_id, violation_json FROM violations WHERE session_id = $1`, sessionID)
}
