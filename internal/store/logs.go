package store

import "context"

// A Log is a server's signed log, as the database knows it.
type Log struct {
	Name string
	// Place is the host and the folder from which it was last served.
	Place string
	// Summarized counts the entries whose sessions have summaries. Checkpoint is the signed note of the most that it has had.
	Summarized int64
	Checkpoint string
	// Holder serves its sessions. It is zero if no replica does.
	Holder Replica
	// Running is set if one of its sessions is.
	Running bool
}

// Logs lists every log that a server on this database has had.
func (s *Store) Logs(ctx context.Context) ([]Log, error) {
	columns := func(l *Log) []any {
		return append([]any{&l.Name, &l.Place, &l.Summarized, &l.Checkpoint, &l.Running}, l.Holder.columns()...)
	}
	return all(s.conn(ctx), columns, `SELECT l.name, l.place, l.summarized, l.checkpoint,
		EXISTS (SELECT 1 FROM sessions WHERE log = l.name AND NOT final AND outcome = 'running'), `+replicaColumns+`
		FROM logs l LEFT JOIN replicas r ON r.id = l.replica_id ORDER BY l.name`)
}

// Serve makes this replica the holder of a log that is in its folder. It takes the log that
// it writes from any other replica, and a further one only if no replica has it.
func (s *Store) Serve(ctx context.Context, log, place string, writes bool) (bool, error) {
	n, err := s.conn(ctx).exec(`INSERT INTO logs (name, replica_id, place) VALUES ($1, $2, $3)
		ON CONFLICT (name) DO UPDATE SET replica_id = excluded.replica_id, place = excluded.place
		WHERE $4 OR logs.replica_id NOT IN (SELECT id FROM replicas)`, log, s.replica, place, writes)
	return n == 1, err
}

// Advance notes that a log is summarized up to a checkpoint, unless that has changed since it was read.
func (s *Store) Advance(ctx context.Context, l Log, size int64, checkpoint []byte) error {
	_, err := s.conn(ctx).exec(`INSERT INTO logs (name, summarized, checkpoint) VALUES ($1, $2, $3)
		ON CONFLICT (name) DO UPDATE SET summarized = excluded.summarized, checkpoint = excluded.checkpoint
		WHERE logs.summarized = $4`, l.Name, size, string(checkpoint), l.Summarized)
	return err
}

// Reindex has the replicas make the summaries of the logs that they serve again, and returns how many logs those are.
func (s *Store) Reindex(ctx context.Context) (n int64, err error) {
	const served = ` replica_id IN (SELECT id FROM replicas)`
	err = s.locked(ctx, "logs", func(c conn) error {
		if _, err := c.exec(`UPDATE sessions SET entry = -1 WHERE log IN (SELECT name FROM logs WHERE` + served + `)`); err != nil {
			return err
		}
		n, err = c.exec(`UPDATE logs SET summarized = 0 WHERE` + served)
		return err
	})
	return n, err
}
