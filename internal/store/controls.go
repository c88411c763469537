package store

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/cockroachdb/apd/v3"

	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/policy/text"
)

// A Ledger is where one session reserves what counts over all of its agent's sessions.
type Ledger struct {
	Store                        *Store
	TenantID, AgentID, SessionID string
}

// errRollBack ends a transaction that is to change nothing, which spares the disk a sync.
var errRollBack = errors.New("nothing is changed")

// Reserve makes a reservation.
func (l Ledger) Reserve(ctx context.Context, r policy.Reservation) (refusals []policy.Refusal, err error) {
	var receipt Receipt
	err = l.Store.locked(ctx, "controls "+l.TenantID+" "+l.AgentID, func(c conn) (err error) {
		if refusals, err = r.Make(counts{l, c}); err != nil {
			return err
		} else if refusals != nil || r.DryRun {
			return errRollBack
		}
		if until := mattersUntil(r); !until.IsZero() {
			receipt, err = l.Store.receipt(c, r.At, until)
		}
		return err
	})
	if errors.Is(err, errRollBack) {
		return refusals, nil
	} else if err == nil && receipt.Tally != "" && l.Store.Counted != nil {
		err = l.Store.Counted(ctx, receipt)
	}
	return refusals, err
}

func mattersUntil(r policy.Reservation) (until time.Time) {
	for _, claim := range r.Claims {
		if policy.IsShadowControl(claim.Control) {
			continue
		} else if claim.Amount == nil {
			return forever
		} else if end := r.At.Add(claim.Per); end.After(until) {
			until = end
		}
	}
	return until
}

// counts is a policy.Counts within a transaction.
type counts struct {
	Ledger
	conn conn
}

const (
	inControl = ` FROM reservations WHERE tenant_id = $1 AND agent_id = $2 AND rule = $3 AND control = $4`
	ofControl = inControl + ` AND key_sha256 = $5`
)

// control returns the arguments of ofControl, and then more.
func (c counts) control(claim policy.Claim, more ...any) []any {
	return append([]any{c.TenantID, c.AgentID, claim.Rule, claim.Control, hashed(claim.Key)}, more...)
}

// hashed leaves a limit's keys empty.
func hashed(key string) string {
	if key == "" {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(key)))
}

func (c counts) Used(claim policy.Claim) (bool, error) {
	return one(c.conn, column[bool], `SELECT EXISTS (SELECT 1`+ofControl+`)
		OR EXISTS (SELECT 1`+inControl+` AND letters_sha256 = $6) OR EXISTS (SELECT 1`+inControl+` AND parts_sha256 = $7)`,
		c.control(claim, hashed(claim.Letters), hashed(claim.Parts))...)
}

// hashForms is migration 5. A value that was redacted before it was stored is known only by its key.
func hashForms(ctx context.Context, tx *sql.Tx) error {
	c := conn{ctx, tx}
	used, err := all(c, (*Reservation).columns, `SELECT `+reservationColumns+` FROM reservations WHERE rule = 'unique'`)
	for i := 0; i < len(used) && err == nil; i++ {
		_, err = c.exec(`UPDATE reservations SET letters_sha256 = $1, parts_sha256 = $2 WHERE id = $3`,
			hashed(text.Letters(used[i].Value)), hashed(text.Parts(used[i].Value)), used[i].ID)
	}
	return err
}

func (c counts) Add(claim policy.Claim, at time.Time) error {
	if err := c.checkInForce(claim); err != nil {
		return err
	} else if claim.Amount == nil {
		return c.insert(claim, claim.Text, at)
	}
	// Amounts are kept beyond their period, since the policy may come to have a longer one.
	if _, err := c.conn.exec(`DELETE`+ofControl+` AND reserved_at < $6`, c.control(claim, at.Add(-policy.MaxPeriod))...); err != nil {
		return err
	}
	return c.keepingTotals(claim, at, apd.BaseContext.Add, func() error { return c.insert(claim, claim.Amount.Text('f'), at) })
}

func (c counts) insert(claim policy.Claim, value string, at time.Time) error {
	_, err := c.conn.exec(`INSERT INTO reservations (tenant_id, agent_id, rule, control, key_sha256, letters_sha256, parts_sha256, id, value, session_id, reserved_at)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)`, c.control(claim, hashed(claim.Letters), hashed(claim.Parts), newID(), value, c.SessionID, at)...)
	return err
}

// checkInForce keeps a replica that has yet to reload from counting where the others no longer look.
func (c counts) checkInForce(claim policy.Claim) error {
	if err := c.conn.lock(countsLock); err != nil {
		return err
	}
	left, err := one(c.conn, column[bool], `SELECT EXISTS (SELECT 1 FROM controls WHERE agent_id = $1 AND rule = $2 AND control = $3 AND rules = 0)`,
		c.AgentID, claim.Rule, claim.Control)
	if left {
		return fmt.Errorf("the policy that was last loaded on this database no longer has the %s %q; give every server the same policy, and reload this one", claim.Rule, claim.Control)
	}
	return err
}

func newID() string { return strings.ToLower(rand.Text()[:12]) }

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
