package store

import (
	"context"
	"time"
)

// Lease is how long a replica counts as alive after its last Beat.
const Lease = 30 * time.Second

// A Replica is one run of a server.
type Replica struct {
	ID string
	// Name stands for its host and port.
	Name string
	// URL is where the others reach it, and Certificate the SHA-256 of its TLS certificate, if it has one.
	URL, Certificate string
	// Log is the one that it writes.
	Log string
}

// ID returns this process's id as a replica.
func (s *Store) ID() string { return s.replica }

// Join makes this process a replica. Another with its name or its log is one that it has replaced.
func (s *Store) Join(ctx context.Context, r Replica, now time.Time) error {
	c := s.conn(ctx)
	if _, err := c.exec(`DELETE FROM replicas WHERE name = $1 OR log = $2`, r.Name, r.Log); err != nil {
		return err
	}
	if _, err := c.exec(`UPDATE sessions SET outcome = 'interrupted' WHERE outcome = 'running' AND log = $1`, r.Log); err != nil {
		return err
	}
	return s.Beat(ctx, r, now)
}

// Beat says that this replica is alive.
func (s *Store) Beat(ctx context.Context, r Replica, now time.Time) error {
	_, err := s.conn(context.WithValue(ctx, isProbe{}, true)).exec(`INSERT INTO replicas (id, name, url, certificate, log, seen_at) VALUES ($1, $2, $3, $4, $5, $6)
		ON CONFLICT (id) DO UPDATE SET certificate = excluded.certificate, log = excluded.log, seen_at = excluded.seen_at`,
		s.replica, r.Name, r.URL, r.Certificate, r.Log, now)
	return err
}

// Leave says that this replica has stopped.
func (s *Store) Leave(ctx context.Context) error {
	_, err := s.conn(ctx).exec(`DELETE FROM replicas WHERE id = $1`, s.replica)
	return err
}

// replicaColumns allows for an outer join that finds no replica.
const replicaColumns = `COALESCE(r.id, ''), COALESCE(r.name, ''), COALESCE(r.url, ''), COALESCE(r.certificate, ''), COALESCE(r.log, '')`

func (r *Replica) columns() []any { return []any{&r.ID, &r.Name, &r.URL, &r.Certificate, &r.Log} }

// Replicas lists those that are alive.
func (s *Store) Replicas(ctx context.Context, now time.Time) ([]Replica, error) {
	return all(s.conn(ctx), (*Replica).columns, `SELECT `+replicaColumns+` FROM replicas r WHERE seen_at >= $1 ORDER BY name`, now.Add(-Lease))
}

// Holder returns the replica that serves a session's log, or the zero Replica if none does. An empty tenant stands for any.
func (s *Store) Holder(ctx context.Context, tenant, session string) (Replica, error) {
	return one(s.conn(ctx), (*Replica).columns, `SELECT `+replicaColumns+` FROM sessions s
		LEFT JOIN logs l ON l.name = s.log LEFT JOIN replicas r ON r.id = l.replica_id WHERE s.id = $1 AND $2 IN ('', s.tenant_id)`, session, tenant)
}

// What a Sweep looks for. $1 is this replica.
const (
	lapsed    = ` replicas WHERE id <> $1 AND seen_at < $2`
	unserved  = ` WHERE outcome = 'running' AND log NOT IN (SELECT l.name FROM logs l JOIN replicas r ON r.id = l.replica_id)`
	unawaited = ` WHERE awaited AND (replica_id = $1 AND status = 'pending' OR replica_id NOT IN (SELECT id FROM replicas))`
)

// HasChores tells, in one query, whether there may be anything to sweep, to summarize, or to do about a loss.
func (s *Store) HasChores(ctx context.Context, now time.Time) (bool, error) {
	return one(s.conn(ctx), column[bool], `SELECT EXISTS (SELECT 1 FROM`+lapsed+`)
		OR EXISTS (SELECT 1 FROM sessions`+unserved+`)
		OR EXISTS (SELECT 1 FROM reviews`+unawaited+`)
		OR EXISTS (SELECT 1 FROM logs l WHERE replica_id = $1 AND (summarized = 0
			OR EXISTS (SELECT 1 FROM sessions WHERE log = l.name AND NOT final AND outcome = 'interrupted')))
		OR EXISTS (SELECT 1 FROM losses WHERE NOT signed AND (source <> $3 OR acknowledgement <> ''))`, s.replica, now.Add(-Lease), ItsFolder)
}

// Sweep marks the sessions of replicas that are gone as interrupted, and returns the
// reviews that no other replica will act on: theirs, and this replica's pending ones.
func (s *Store) Sweep(ctx context.Context, now time.Time) ([]Review, error) {
	c := s.conn(ctx)
	if _, err := c.exec(`DELETE FROM`+lapsed, s.replica, now.Add(-Lease)); err != nil {
		return nil, err
	}
	if _, err := c.exec(`UPDATE sessions SET outcome = 'interrupted'` + unserved); err != nil {
		return nil, err
	}
	return all(c, (*Review).columns, selectReviews+unawaited, s.replica)
}

// FirstWithKey notes that a server has a kind of key, and reports whether none had one before.
func (s *Store) FirstWithKey(ctx context.Context, kind string) (bool, error) {
	n, err := s.conn(ctx).exec(`INSERT INTO shared_keys (kind) VALUES ($1) ON CONFLICT DO NOTHING`, kind)
	return n == 1, err
}
