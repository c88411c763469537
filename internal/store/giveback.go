package store

import (
	"context"
	"errors"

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
			id, err := one(c, column[string], `SELECT id`+ofControl+` AND session_id = $6 AND reserved_at = $7 AND (rule = 'unique' OR value = $8) LIMIT 1`,
				counts{l, c}.control(claim, l.SessionID, r.At, value)...)
			if err == nil {
				_, err = c.exec(`DELETE FROM reservations WHERE id = $1`, id)
			}
			if err != nil && !errors.Is(err, ErrNotFound) {
				return err
			}
		}
		return nil
	})
}
