package store

import (
	"context"
	"time"

	"github.com/statelock/statelock/internal/policy"
)

// pruneBatch keeps the first pruning of a long history within the patience of a statement.
const pruneBatch = ` LIMIT 1000`

// Prune deletes what the database holds of the time before a moment. A session keeps its id, agent, start
// and outcome, so that the id is not used again and its removal shows. Counts that may still matter stay.
func (s *Store) Prune(ctx context.Context, before, now time.Time) error {
	// Retention cannot reach the folder of a log that no replica serves, so those sessions get no summary of their removal.
	const outOfReach = `SELECT id FROM sessions WHERE log IN (SELECT name FROM logs WHERE replica_id NOT IN (SELECT id FROM replicas))
		AND COALESCE(ended_at, started_at) < $1 AND summary_json <> '' AND outcome <> 'removed'`
	for _, step := range []struct {
		statement string
		before    time.Time
	}{
		{`DELETE FROM violations WHERE session_id IN (SELECT session_id FROM violations WHERE recorded_at < $1` + pruneBatch + `)`, before},
		{`DELETE FROM reviews WHERE id IN (SELECT id FROM reviews WHERE requested_at < $1 AND NOT awaited` + pruneBatch + `)`, before},
		{`UPDATE sessions SET ended_by = '', end_comment = '' WHERE id IN (SELECT id FROM sessions WHERE ended_by <> '' AND outcome <> 'running' AND started_at < $1` + pruneBatch + `)`, before},
		{`DELETE FROM session_values WHERE session_id IN (SELECT session_id FROM session_values WHERE session_id IN (` + outOfReach + `)` + pruneBatch + `)`, before},
		{`UPDATE sessions SET summary_json = '', final = FALSE WHERE id IN (` + outOfReach + pruneBatch + `)`, before},
		{`DELETE FROM count_changes WHERE signed AND changed_at < $1 AND kind <> '` + gaveUp + `'`, before},
		{`DELETE FROM session_urls WHERE expires_at < $1`, now},
		{`DELETE FROM totals WHERE since < $1`, now.Add(-2 * policy.MaxPeriod)},
	} {
		for n := int64(1); n > 0; {
			var err error
			if n, err = s.conn(ctx).exec(step.statement, step.before); err != nil {
				return err
			}
		}
	}
	return s.pruneAmounts(ctx, now.Add(-policy.MaxPeriod))
}

// pruneAmounts deletes under the lock, since a total that is being moved on would keep an amount
// that vanished meanwhile. It searches without, so that no payment waits for that.
func (s *Store) pruneAmounts(ctx context.Context, before time.Time) error {
	for {
		ids, err := all(s.conn(ctx), column[any], `SELECT id FROM reservations WHERE rule = 'limit' AND reserved_at < $1`+pruneBatch, before)
		if err != nil || len(ids) == 0 {
			return err
		}
		if err := s.locked(ctx, countsLock, func(c conn) error {
			_, err := c.exec(`DELETE FROM reservations WHERE id IN `+placeholders([][]any{ids}), ids...)
			return err
		}); err != nil {
			return err
		}
	}
}
