package store

import (
	"context"
	"fmt"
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

// Reconcile corrects what an outage of the database left wrong, given the sessions that this replica
// runs: a Sweep may have taken it for gone, and it may have failed to note a session's end.
func (s *Store) Reconcile(ctx context.Context, running []string, now time.Time) error {
	list, ids := "''", []any{}
	for i, id := range running {
		list, ids = list+fmt.Sprintf(", $%d", i+3), append(ids, id)
	}
	// A younger session may have begun since the caller made its list.
	const mine = ` WHERE replica_id = $1 AND started_at < $2`
	c, args := s.conn(ctx), append([]any{s.replica, now.Add(-Lease)}, ids...)
	if _, err := c.exec(`UPDATE sessions SET outcome = 'interrupted'`+mine+` AND outcome = 'running' AND id NOT IN (`+list+`)`, args...); err != nil {
		return err
	}
	args[1] = now
	_, err := c.exec(`UPDATE sessions SET outcome = 'running', ended_at = NULL`+mine+` AND outcome = 'interrupted' AND id IN (`+list+`)`, args...)
	return err
}

// Leave says that this replica has stopped.
func (s *Store) Leave(ctx context.Context) error {
	_, err := s.conn(ctx).exec(`DELETE FROM replicas WHERE id = $1`, s.replica)
	return err
}

// Sweep marks the sessions of replicas that are gone as interrupted, and returns
// the pending reviews that no other replica waits for: theirs, and this replica's.
func (s *Store) Sweep(ctx context.Context, now time.Time) ([]Review, error) {
	const gone = `replica_id NOT IN (SELECT id FROM replicas)`
	c := s.conn(ctx)
	if _, err := c.exec(`DELETE FROM replicas WHERE seen_at < $1 AND id <> $2`, now.Add(-Lease), s.replica); err != nil {
		return nil, err
	}
	if _, err := c.exec(`DELETE FROM questions WHERE expires_at < $1`, now); err != nil {
		return nil, err
	}
	if _, err := c.exec(`UPDATE sessions SET outcome = 'interrupted', ended_at = $1 WHERE outcome = 'running' AND `+gone, now); err != nil {
		return nil, err
	}
	return all(c, (*Review).columns, selectReviews+` WHERE status = 'pending' AND (replica_id = $1 OR `+gone+`)`, s.replica)
}

// FirstWithKey notes that a server has a kind of key, and reports whether none had one before.
func (s *Store) FirstWithKey(ctx context.Context, kind string) (bool, error) {
	n, err := s.conn(ctx).exec(`INSERT INTO shared_keys (kind) VALUES ($1) ON CONFLICT DO NOTHING`, kind)
	return n == 1, err
}
