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
	// Revision rises when its summaries are to be made again.
	Revision int64
	// Holder serves its sessions. It is zero if no replica does.
	Holder Replica
	// Running is set if one of its sessions is.
	Running bool
}

// Logs lists every log that a server on this database has had.
func (s *Store) Logs(ctx context.Context) ([]Log, error) {
	columns := func(l *Log) []any {
		return append([]any{&l.Name, &l.Place, &l.Summarized, &l.Checkpoint, &l.Revision, &l.Running}, l.Holder.columns()...)
	}
	return all(s.conn(ctx), columns, `SELECT l.name, l.place, l.summarized, l.checkpoint, l.revision,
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
// It keeps no checkpoint of a log that is in doubt.
func (s *Store) Advance(ctx context.Context, l Log, size int64, checkpoint []byte) error {
	_, err := s.conn(ctx).exec(`INSERT INTO logs (name, summarized, checkpoint) VALUES ($1, $2, $3)
		ON CONFLICT (name) DO UPDATE SET summarized = excluded.summarized,
		checkpoint = CASE WHEN EXISTS (SELECT 1`+openLoss+`) THEN logs.checkpoint ELSE excluded.checkpoint END
		WHERE logs.summarized = $4 AND logs.checkpoint = $5 AND logs.revision = $6`, l.Name, size, string(checkpoint), l.Summarized, l.Checkpoint, l.Revision)
	return err
}

const logsLock = "logs"

// Reindex has the replicas make the summaries of the logs that they serve again, and returns how many logs those are.
func (s *Store) Reindex(ctx context.Context) (int, error) {
	c := s.conn(ctx)
	served, err := all(c, column[string], `SELECT name FROM logs WHERE replica_id IN (SELECT id FROM replicas)`)
	for i := 0; i < len(served) && err == nil; i++ {
		err = c.reindex(served[i])
	}
	return len(served), err
}

func (c conn) reindex(log string) error {
	_, err := c.exec(`UPDATE logs SET summarized = 0, revision = revision + 1 WHERE name = $1`, log)
	return err
}
