package store

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cockroachdb/apd/v3"

	"github.com/statelock/statelock/internal/policy"
)

// A Reserving asks for the claims of one action or request.
type Reserving struct {
	TenantID, AgentID, SessionID string
	Claims                       []policy.Claim
	// Approved holds the refusals that a reviewer has overruled.
	Approved []policy.Objection
	// DryRun finds the refusals and reserves nothing.
	DryRun bool

	now time.Time
}

// A Refusal is a claim that cannot be met. Total is what it would bring its limit to.
type Refusal struct {
	Claim policy.Claim
	Total *apd.Decimal
}

var errNothingReserved = errors.New("nothing is reserved")

// Reserve reserves all of the claims or, if it refuses any, none.
func (s *Store) Reserve(ctx context.Context, r Reserving, now time.Time) (refusals []Refusal, err error) {
	r.now = now
	err = s.locked(ctx, "controls "+r.TenantID+" "+r.AgentID, func(c conn) error {
		// Rules that share a control, such as an hourly and a daily limit, reserve once between them.
		var due []policy.Claim
		for _, claim := range r.Claims {
			if !slices.ContainsFunc(due, func(other policy.Claim) bool {
				return other.Rule == claim.Rule && other.Control == claim.Control && other.Key == claim.Key &&
					(claim.Amount == nil || other.Amount.Cmp(claim.Amount) == 0)
			}) {
				due = append(due, claim)
			}
		}
		for _, claim := range r.Claims {
			total, met, err := r.check(c, claim, due)
			if err != nil {
				return err
			} else if !met && !claim.WaivedBy(r.Approved, total) {
				refusals = append(refusals, Refusal{claim, total})
			}
		}
		if refusals != nil || r.DryRun {
			return errNothingReserved
		}
		for _, claim := range due {
			if err := r.insert(c, claim); err != nil {
				return err
			}
		}
		return nil
	})
	if errors.Is(err, errNothingReserved) {
		err = nil
	}
	return refusals, err
}

const ofControl = ` FROM reservations WHERE tenant_id = $1 AND agent_id = $2 AND rule = $3 AND control = $4 AND key_sha256 = $5`

// control returns the arguments of ofControl, and then more.
func (r *Reserving) control(claim policy.Claim, more ...any) []any {
	key := ""
	if claim.Amount == nil {
		key = fmt.Sprintf("%x", sha256.Sum256([]byte(claim.Key)))
	}
	return append([]any{r.TenantID, r.AgentID, claim.Rule, claim.Control, key}, more...)
}

func (r *Reserving) check(c conn, claim policy.Claim, due []policy.Claim) (total *apd.Decimal, met bool, err error) {
	if claim.Amount == nil {
		uses, err := one(c, column[int], `SELECT count(*)`+ofControl, r.control(claim)...)
		return nil, uses == 0, err
	}
	// SQLite would add in floating point.
	amounts, err := all(c, column[apd.Decimal], `SELECT value`+ofControl+` AND reserved_at > $6`, r.control(claim, r.now.Add(-claim.Per))...)
	for _, other := range due {
		if other.Rule == claim.Rule && other.Control == claim.Control {
			amounts = append(amounts, *other.Amount)
		}
	}
	total = new(apd.Decimal)
	for i := 0; i < len(amounts) && err == nil; i++ {
		_, err = apd.BaseContext.Add(total, total, &amounts[i])
	}
	return total, total.Cmp(claim.Max) <= 0, err
}

func (r *Reserving) insert(c conn, claim policy.Claim) error {
	value := claim.Text
	if claim.Amount != nil {
		value = claim.Amount.Text('f')
		// Amounts are kept beyond their period, since the policy may come to have a longer one.
		if _, err := c.exec(`DELETE`+ofControl+` AND reserved_at < $6`, r.control(claim, r.now.Add(-policy.MaxPeriod))...); err != nil {
			return err
		}
	}
	_, err := c.exec(`INSERT INTO reservations (tenant_id, agent_id, rule, control, key_sha256, id, value, session_id, reserved_at)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)`, r.control(claim, strings.ToLower(rand.Text()[:12]), value, r.SessionID, r.now)...)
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
