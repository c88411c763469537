package store

import (
	"context"
	"time"
)

// ItsFolder is the source of a loss that is a whole log, gone from the folder that had it. Any other loss is a rollback.
const ItsFolder = "its folder"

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
	_, err := s.conn(ctx).exec(`INSERT INTO losses (log, source, detail, found_at) VALUES ($1, $2, $3, $4)
		ON CONFLICT (log, source) DO UPDATE SET detail = excluded.detail, found_at = excluded.found_at, acknowledgement = '', signed = FALSE
		WHERE losses.signed`, l.Log, l.Source, l.Detail, time.Now())
	return err
}

// Regained takes back AddLoss, for evidence that has been put back.
func (s *Store) Regained(ctx context.Context, log, source string) error {
	_, err := s.conn(ctx).exec(`DELETE FROM losses WHERE log = $1 AND source = $2 AND NOT signed`, log, source)
	return err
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
	return s.locked(ctx, "logs", func(c conn) error {
		if _, err := c.exec(`UPDATE sessions SET entry = -1 WHERE log = $1`, log); err != nil {
			return err
		}
		if _, err := c.exec(`UPDATE logs SET summarized = 0, checkpoint = '' WHERE name = $1`, log); err != nil {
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
