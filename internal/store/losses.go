package store

import (
	"context"
	"time"
)

// The sources of a loss, beside witnesses and the bucket.
const (
	// ItsFolder no longer has the log at all. Any other source tells of a rollback.
	ItsFolder = "its folder"
	// TheDatabase has a checkpoint that the log does not.
	TheDatabase = "the database"
)

// A Loss is evidence that was there and no longer is.
type Loss struct {
	Log string
	// Source is who can tell, such as a witness, and Detail what it has.
	Source, Detail string
	FoundAt        time.Time
	// Acknowledgement is what an operator said of it. Signed is set once that is in a log.
	Acknowledgement string
	Signed          bool
}

// IsRollback tells a log that has lost its end from one that is missing.
func (l Loss) IsRollback() bool { return l.Source != ItsFolder }

func (l Loss) String() string {
	what := "is missing"
	if l.IsRollback() {
		what = "was rolled back"
	}
	return "the evidence log " + l.Log + " " + what + ": " + l.Detail
}

// AddLoss notes a loss, unless it is known and has yet to be signed.
func (s *Store) AddLoss(ctx context.Context, l Loss) error {
	return s.locked(ctx, logsLock, func(c conn) error {
		_, err := c.exec(`INSERT INTO losses (log, source, detail, found_at) VALUES ($1, $2, $3, $4)
			ON CONFLICT (log, source) DO UPDATE SET detail = excluded.detail, found_at = excluded.found_at, acknowledgement = '', signed = FALSE
			WHERE losses.signed`, l.Log, l.Source, l.Detail, time.Now())
		if err == nil && l.IsRollback() {
			// A database that has followed the wrong log must not refuse the true one.
			_, err = c.exec(`UPDATE logs SET checkpoint = '', summarized = 0, revision = revision + 1 WHERE name = $1 AND NOT EXISTS (SELECT 1`+openLoss+` AND source = $2)`, l.Log, TheDatabase)
		}
		return err
	})
}

const openLoss = ` FROM losses WHERE log = $1 AND NOT signed`

// Regained takes back AddLoss, for evidence that has been put back. The log is summarized again.
func (s *Store) Regained(ctx context.Context, log, source string) error {
	if lost, err := one(s.conn(ctx), column[bool], `SELECT EXISTS (SELECT 1`+openLoss+` AND source = $2)`, log, source); !lost {
		return err
	}
	return s.locked(ctx, logsLock, func(c conn) error {
		if _, err := c.exec(`DELETE`+openLoss+` AND source = $2`, log, source); err != nil {
			return err
		}
		return c.reindex(log)
	})
}

const lossColumns = `log, source, detail, found_at, acknowledgement, signed`

func (l *Loss) columns() []any {
	return []any{&l.Log, &l.Source, &l.Detail, micros{&l.FoundAt}, &l.Acknowledgement, &l.Signed}
}

// Losses lists them all, the earliest first.
func (s *Store) Losses(ctx context.Context) ([]Loss, error) {
	return all(s.conn(ctx), (*Loss).columns, `SELECT `+lossColumns+` FROM losses ORDER BY found_at, log, source`)
}

// Acknowledge accepts the losses of one log, and returns them. A server then signs that.
func (s *Store) Acknowledge(ctx context.Context, log, text string) ([]Loss, error) {
	return all(s.conn(ctx), (*Loss).columns, `UPDATE losses SET acknowledgement = $1 WHERE log = $2 AND NOT signed RETURNING `+lossColumns, text, log)
}

// SignedLoss notes that a log's losses are acknowledged in the evidence. What is left of the log is summarized again, as it is.
func (s *Store) SignedLoss(ctx context.Context, log, text string) error {
	return s.locked(ctx, logsLock, func(c conn) error {
		if err := c.reindex(log); err != nil {
			return err
		}
		if _, err := c.exec(`UPDATE logs SET checkpoint = '' WHERE name = $1`, log); err != nil {
			return err
		}
		_, err := c.exec(`UPDATE losses SET signed = TRUE, acknowledgement = $1 WHERE log = $2 AND NOT signed`, text, log)
		return err
	})
}

// MarkMissing gives that outcome to a log's sessions. They get their own back if the log is served again.
func (s *Store) MarkMissing(ctx context.Context, log string) error {
	_, err := s.conn(ctx).exec(`UPDATE sessions SET outcome = 'missing', final = FALSE WHERE log = $1 AND outcome <> 'removed'`, log)
	return err
}
