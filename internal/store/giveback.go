package store

import (
	"cmp"
	"context"
	"errors"

	"github.com/cockroachdb/apd/v3"

	"github.com/statelock/statelock/internal/policy"
)

// GiveBack undoes a reservation that this session made. What an operator has released meanwhile stays so.
func (l Ledger) GiveBack(ctx context.Context, r policy.Reservation) error {
	return l.Store.locked(ctx, "controls "+l.TenantID+" "+l.AgentID, func(c conn) error {
		for _, claim := range r.Due() {
			value := claim.Text
			if claim.Amount != nil {
				value = claim.Amount.Text('f')
			}
			// A value that was used may be redacted otherwise by now, and its key is enough.
			counted := counts{l, c}
			err := counted.keepingTotals(claim, r.At, apd.BaseContext.Sub, func() error {
				n, err := c.exec(`DELETE FROM reservations WHERE id = (SELECT id`+ofControl+` AND session_id = $6 AND reserved_at = $7 AND (rule = 'unique' OR value = $8) LIMIT 1)`,
					counted.control(claim, l.SessionID, r.At, value)...)
				if n == 0 {
					return cmp.Or(err, ErrNotFound)
				}
				return err
			})
			if err != nil && !errors.Is(err, ErrNotFound) {
				return err
			}
		}
		return nil
	})
}
