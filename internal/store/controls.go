package store

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/cockroachdb/apd/v3"

	"github.com/statelock/statelock/internal/policy"
)

// A Ledger is where one session reserves what counts over all of its agent's sessions.
type Ledger struct {
	Store                        *Store
	TenantID, AgentID, SessionID string
}

// errNothingReserved rolls a transaction back, which spares the disk a sync.
var errNothingReserved = errors.New("nothing is reserved")

// Reserve makes a reservation.
func (l Ledger) Reserve(ctx context.Context, r policy.Reservation) (refusals []policy.Refusal, err error) {
	err = l.Store.locked(ctx, "controls "+l.TenantID+" "+l.AgentID, func(c conn) (err error) {
		if refusals, err = r.Make(counts{l, c}); err == nil && (refusals != nil || r.DryRun) {
			return errNothingReserved
		}
		return err
	})
	if errors.Is(err, errNothingReserved) {
		err = nil
	}
	return refusals, err
}

// counts is a policy.Counts within a transaction.
type counts struct {
	Ledger
	conn conn
}

const ofControl = ` FROM reservations WHERE tenant_id = $1 AND agent_id = $2 AND rule = $3 AND control = $4 AND key_sha256 = $5`

// control returns the arguments of ofControl, and then more.
func (c counts) control(claim policy.Claim, more ...any) []any {
	key := ""
	if claim.Amount == nil {
		key = fmt.Sprintf("%x", sha256.Sum256([]byte(claim.Key)))
	}
	return append([]any{c.TenantID, c.AgentID, claim.Rule, claim.Control, key}, more...)
}

func (c counts) Used(claim policy.Claim) (bool, error) {
	uses, err := one(c.conn, column[int], `SELECT count(*)`+ofControl, c.control(claim)...)
	return uses > 0, err
}

// Amounts leaves the adding to its caller, since SQLite would add in floating point.
func (c counts) Amounts(claim policy.Claim, after time.Time) ([]apd.Decimal, error) {
	return all(c.conn, column[apd.Decimal], `SELECT value`+ofControl+` AND reserved_at > $6`, c.control(claim, after)...)
}

func (c counts) Add(claim policy.Claim, at time.Time) error {
	value := claim.Text
	if claim.Amount != nil {
		value = claim.Amount.Text('f')
		// Amounts are kept beyond their period, since the policy may come to have a longer one.
		if _, err := c.conn.exec(`DELETE`+ofControl+` AND reserved_at < $6`, c.control(claim, at.Add(-policy.MaxPeriod))...); err != nil {
			return err
		}
	}
	_, err := c.conn.exec(`INSERT INTO reservations (tenant_id, agent_id, rule, control, key_sha256, id, value, session_id, reserved_at)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)`, c.control(claim, strings.ToLower(rand.Text()[:12]), value, c.SessionID, at)...)
	return err
}

// A Reservation is an amount counted under a limit, or a value used under unique.
type Reservation struct {
	ID         string    `json:"id"`
	TenantID   string    `json:"tenant_id"`
	AgentID    string    `json:"agent_id"`
	Rule       string    `json:"rule"`
	Control    string    `json:"control"`
	Value      string    `json:"value"`
	SessionID  string    `json:"session_id"`
	ReservedAt time.Time `json:"reserved_at"`
}

const reservationColumns = `id, tenant_id, agent_id, rule, control, value, session_id, reserved_at`

func (r *Reservation) columns() []any {
	return []any{&r.ID, &r.TenantID, &r.AgentID, &r.Rule, &r.Control, &r.Value, &r.SessionID, micros{&r.ReservedAt}}
}

// Reservations lists the latest reservations that have every value that is set in like, the latest first.
func (s *Store) Reservations(ctx context.Context, like Reservation, limit int) ([]Reservation, error) {
	var w where
	w.and("tenant_id =", like.TenantID)
	w.and("agent_id =", like.AgentID)
	w.and("rule =", like.Rule)
	w.and("value =", like.Value)
	w.and("session_id =", like.SessionID)
	return all(s.conn(ctx), (*Reservation).columns,
		`SELECT `+reservationColumns+` FROM reservations`+w.String()+fmt.Sprintf(" ORDER BY reserved_at DESC, rule, id LIMIT %d", limit), w.args...)
}

// Release takes back all of the reservations or, if one is not found, none.
func (s *Store) Release(ctx context.Context, ids []string) (released []Reservation, err error) {
	err = s.locked(ctx, "release", func(c conn) error {
		for _, id := range ids {
			r, err := one(c, (*Reservation).columns, `DELETE FROM reservations WHERE id = $1 RETURNING `+reservationColumns, id)
			if err != nil {
				return fmt.Errorf("reservation %q: %w", id, err)
			}
			released = append(released, r)
		}
		return nil
	})
	return released, err
}
