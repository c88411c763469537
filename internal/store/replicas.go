package store

import (
	"context"
	"fmt"
	"strings"
	"time"
)

// Lease is how long a replica counts as alive after its last Beat.
const Lease = 30 * time.Second

// Join makes this process a replica. Name stands for its place, such as a host and a
// port, so another replica of that name is one that this one has replaced.
func (s *Store) Join(ctx context.Context, name string, now time.Time) error {
	if _, err := s.conn(ctx).exec(`DELETE FROM replicas WHERE name = $1`, name); err != nil {
		return err
	}
	return s.Beat(ctx, name, now)
}

// Beat says that this replica is alive.
func (s *Store) Beat(ctx context.Context, name string, now time.Time) error {
	_, err := s.conn(ctx).exec(`INSERT INTO replicas (id, name, seen_at) VALUES ($1, $2, $3)
		ON CONFLICT (id) DO UPDATE SET seen_at = excluded.seen_at`, s.replica, name, now)
	return err
}

// Restore marks sessions that this replica still runs as running, if a Sweep took it for gone.
func (s *Store) Restore(ctx context.Context, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	args, places := []any{s.replica}, make([]string, len(ids))
	for i, id := range ids {
		args, places[i] = append(args, id), fmt.Sprintf("$%d", i+2)
	}
	_, err := s.conn(ctx).exec(`UPDATE sessions SET outcome = 'running', ended_at = NULL
		WHERE replica_id = $1 AND outcome = 'interrupted' AND id IN (`+strings.Join(places, ", ")+`)`, args...)
	return err
}

// Leave says that this replica has stopped.
func (s *Store) Leave(ctx context.Context) error {
	_, err := s.conn(ctx).exec(`DELETE FROM replicas WHERE id = $1`, s.replica)
	return err
}

// Sweep marks the sessions of replicas that are gone as interrupted, and returns their pending reviews.
func (s *Store) Sweep(ctx context.Context, now time.Time) ([]Review, error) {
	const gone = ` AND replica_id NOT IN (SELECT id FROM replicas)`
	c := s.conn(ctx)
	if _, err := c.exec(`DELETE FROM replicas WHERE seen_at < $1 AND id <> $2`, now.Add(-Lease), s.replica); err != nil {
		return nil, err
	}
	if _, err := c.exec(`UPDATE sessions SET outcome = 'interrupted', ended_at = $1 WHERE outcome = 'running'`+gone, now); err != nil {
		return nil, err
	}
	return all(c, (*Review).columns, selectReviews+` WHERE status = 'pending'`+gone)
}
