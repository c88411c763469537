package store

import (
	"context"
	"time"

	"github.com/statelock/statelock/internal/policy"
)

// A Receipt says that a database has counted something. Kept elsewhere, it shows
// when the database has been removed, replaced or restored from an older copy.
type Receipt struct {
	// Database is only for people to read, since a database may move.
	Database string    `json:"database"`
	Tally    string    `json:"tally"`
	Total    int64     `json:"total"`
	At       time.Time `json:"at"`
	// Until is when the counts stop mattering.
	Until time.Time `json:"until"`
}

// forever is how long a used value matters.
var forever = time.Date(9000, 1, 1, 0, 0, 0, 0, time.UTC)

func (s *Store) receipt(c conn, at, until time.Time) (Receipt, error) {
	total, err := one(c, column[int64], `INSERT INTO tallies (id, total) VALUES ($1, 1)
		ON CONFLICT (id) DO UPDATE SET total = tallies.total + 1 RETURNING total`, s.replica)
	return Receipt{Database: s.place, Tally: s.replica, Total: total, At: at.UTC(), Until: until.UTC()}, err
}

// Receipt returns one for all that the controls in force have counted, or the zero Receipt if none of it matters now.
func (s *Store) Receipt(ctx context.Context, now time.Time) (receipt Receipt, err error) {
	err = s.locked(ctx, countsLock, func(c conn) error {
		until, err := one(c, func(t *time.Time) []any { return []any{micros{t}} },
			`SELECT max(CASE WHEN r.rule = 'unique' THEN $3 ELSE r.reserved_at + c.period END)`+stillCounting+` AND c.rules > 0`,
			now, policy.MaxPeriod.Microseconds(), forever)
		if err == nil && !until.IsZero() {
			receipt, err = s.receipt(c, now, until)
		}
		return err
	})
	return receipt, err
}

// Honors reports whether the database has what a receipt was given for, or an operator has since given that up.
func (s *Store) Honors(ctx context.Context, r Receipt) (bool, error) {
	return one(s.conn(ctx), column[bool], `SELECT EXISTS (SELECT 1 FROM tallies WHERE id = $1 AND total >= $2)
		OR EXISTS (SELECT 1 FROM count_changes WHERE kind = $3 AND changed_at >= $4)`, r.Tally, r.Total, gaveUp, r.At)
}
