package store

import (
	"slices"
	"time"

	"github.com/cockroachdb/apd/v3"

	"github.com/statelock/statelock/internal/policy"
)

// A total is the sum of a control's amounts after a time. It is only a short cut: the reservations are
// the counts, and the database drops a total whenever one that it covers is added, changed or deleted.
// The adding is done here, since SQLite would add in floating point.
type total struct {
	// period tells apart the totals of limits that share a control.
	period int64
	since  time.Time
	sum    apd.Decimal
}

const ofTotals = ` FROM totals WHERE tenant_id = $1 AND agent_id = $2 AND rule = $3 AND control = $4 AND key_sha256 = $5`

// totals returns those of a claim's control. Nothing else changes them until the transaction ends.
func (c counts) totals(claim policy.Claim) ([]total, error) {
	if err := c.conn.lock(countsLock); err != nil {
		return nil, err
	}
	return all(c.conn, func(t *total) []any { return []any{&t.period, micros{&t.since}, &t.sum} }, `SELECT period, since, total`+ofTotals, c.control(claim)...)
}

func (c counts) keep(claim policy.Claim, t total) error {
	_, err := c.conn.exec(`INSERT INTO totals (tenant_id, agent_id, rule, control, key_sha256, period, since, total) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
		ON CONFLICT (tenant_id, agent_id, rule, control, key_sha256, period) DO UPDATE SET since = excluded.since, total = excluded.total`,
		c.control(claim, t.period, t.since, t.sum.Text('f'))...)
	return err
}

// Amounts returns one amount, the sum. It reads only the reservations that have left or entered the period since it was last asked.
func (c counts) Amounts(claim policy.Claim, after time.Time) ([]apd.Decimal, error) {
	totals, err := c.totals(claim)
	if err != nil {
		return nil, err
	}
	t := total{period: claim.Per.Microseconds(), since: forever}
	if i := slices.IndexFunc(totals, func(kept total) bool { return kept.period == t.period }); i >= 0 {
		t = totals[i]
	}
	// The base context does not round.
	from, to, apply := after, t.since, apd.BaseContext.Add
	if after.After(t.since) {
		from, to, apply = t.since, after, apd.BaseContext.Sub
	}
	amounts, err := all(c.conn, column[apd.Decimal], `SELECT value`+ofControl+` AND reserved_at > $6 AND reserved_at <= $7`, c.control(claim, from, to)...)
	for i := 0; i < len(amounts) && err == nil; i++ {
		_, err = apply(&t.sum, &t.sum, &amounts[i])
	}
	if err != nil || len(amounts) == 0 && t.since != forever {
		return []apd.Decimal{t.sum}, err
	}
	if after.After(t.since) {
		t.sum.Reduce(&t.sum) // An amount that has left must not leave its decimal places.
	}
	t.since = after
	return []apd.Decimal{t.sum}, c.keep(claim, t)
}

// keepingTotals runs change, which adds or deletes a claim's reservation, and puts back the totals that this drops, with apply done to each.
func (c counts) keepingTotals(claim policy.Claim, at time.Time, apply func(d, x, y *apd.Decimal) (apd.Condition, error), change func() error) error {
	if claim.Amount == nil {
		return change()
	}
	totals, err := c.totals(claim)
	if err == nil {
		err = change()
	}
	for _, t := range totals {
		if err == nil && at.UnixMicro() > t.since.UnixMicro() {
			if _, err = apply(&t.sum, &t.sum, claim.Amount); err == nil {
				err = c.keep(claim, t)
			}
		}
	}
	return err
}
