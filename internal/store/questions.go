package store

import (
	"context"
	"errors"
	"time"

	"github.com/google/uuid"
)

// A Question is about one of a tenant's sessions, for the replica that ran it. It goes through
// the database so that replicas, and with them their browsers, need no way to reach each other.
type Question struct{ ID, TenantID, Text string }

// Ask puts a question to the replica that ran a session, and waits for its answer
// until ctx ends. It returns ErrNotFound if that replica is gone.
func (s *Store) Ask(ctx context.Context, tenant, session, text string, now time.Time) ([]byte, error) {
	c, id := s.conn(ctx), uuid.NewString()
	replica, err := one(c, column[string], `SELECT replica_id FROM sessions
		WHERE tenant_id = $1 AND id = $2 AND replica_id IN (SELECT id FROM replicas)`, tenant, session)
	if err != nil {
		return nil, err
	}
	defer func() {
		_, _ = s.conn(context.WithoutCancel(ctx)).exec(`DELETE FROM questions WHERE id = $1`, id) // Otherwise Sweep does.
	}()
	if _, err := c.exec(`INSERT INTO questions (id, replica_id, tenant_id, question, expires_at) VALUES ($1, $2, $3, $4, $5)`,
		id, replica, tenant, text, now.Add(Lease)); err != nil {
		return nil, err
	}
	for {
		time.Sleep(50 * time.Millisecond)
		if answer, err := one(c, column[[]byte], `SELECT answer FROM questions WHERE id = $1 AND answer IS NOT NULL`, id); !errors.Is(err, ErrNotFound) {
			return answer, err
		}
	}
}

// Questions lists those that wait for this replica's answer.
func (s *Store) Questions(ctx context.Context) ([]Question, error) {
	return all(s.conn(ctx), func(q *Question) []any { return []any{&q.ID, &q.TenantID, &q.Text} },
		`SELECT id, tenant_id, question FROM questions WHERE replica_id = $1 AND answer IS NULL ORDER BY expires_at`, s.replica)
}

// Answer answers a question. The answer must not be empty.
func (s *Store) Answer(ctx context.Context, id string, answer []byte) error {
	_, err := s.conn(ctx).exec(`UPDATE questions SET answer = $1 WHERE id = $2`, answer, id)
	return err
}
