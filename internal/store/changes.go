package store

import (
	"cmp"
	"context"
	"fmt"
	"time"
)

// A Change is something that an operator did to the counts.
type Change struct {
	id string
	// Kind is released, dropped, moved, imported or gave up.
	Kind              string
	TenantID, AgentID string
	// Detail follows Kind in a sentence. It holds no value from a page.
	Detail string
	At     time.Time
}

const gaveUp = "gave up"

func (c conn) note(change Change) error {
	_, err := c.exec(`INSERT INTO count_changes (id, kind, tenant_id, agent_id, detail, changed_at) VALUES ($1, $2, $3, $4, $5, $6)`,
		newID(), change.Kind, change.TenantID, change.AgentID, change.Detail, time.Now())
	return err
}

// SignChanges gives sign each change that no server has signed, the earliest first. After a failure, one may come again.
func (s *Store) SignChanges(ctx context.Context, sign func(Change) error) error {
	const unsigned = `SELECT id, kind, tenant_id, agent_id, detail, changed_at FROM count_changes WHERE NOT signed ORDER BY changed_at, id`
	columns := func(c *Change) []any { return []any{&c.id, &c.Kind, &c.TenantID, &c.AgentID, &c.Detail, micros{&c.At}} }
	changes, err := all(s.conn(ctx), columns, unsigned)
	for i := 0; i < len(changes) && err == nil; i++ {
		err = s.locked(ctx, "sign", func(c conn) error {
			// Another replica may have come first.
			if n, err := c.exec(`UPDATE count_changes SET signed = TRUE WHERE id = $1 AND NOT signed`, changes[i].id); n == 0 {
				return err
			}
			return sign(changes[i])
		})
	}
	return err
}

// Release takes back all of the reservations or, if one is not found, none.
func (s *Store) Release(ctx context.Context, ids []string) (released []Reservation, err error) {
	err = s.locked(ctx, countsLock, func(c conn) error {
		for _, id := range ids {
			r, err := one(c, (*Reservation).columns, `DELETE FROM reservations WHERE id = $1 RETURNING `+reservationColumns, id)
			if err == nil {
				err = c.note(Change{Kind: "released", TenantID: r.TenantID, AgentID: r.AgentID,
					Detail: fmt.Sprintf("what session %s counted at %s under the %s %q", r.SessionID, r.ReservedAt.Format(time.RFC3339), r.Rule, r.Control)})
			}
			if err != nil {
				return fmt.Errorf("reservation %q: %w", id, err)
			}
			released = append(released, r)
		}
		return nil
	})
	return released, err
}

// Drop deletes all that an agent has counted under a control, in every tenant, and returns how many counts that was.
func (s *Store) Drop(ctx context.Context, agentID, rule, control string) (int64, error) {
	return s.change(ctx, Change{Kind: "dropped", AgentID: agentID, Detail: fmt.Sprintf("under the %s %q", rule, control)},
		`DELETE FROM reservations WHERE agent_id = $1 AND rule = $2 AND control = $3`, agentID, rule, control)
}

// An Owner is whose counts they are.
type Owner struct{ TenantID, AgentID string }

// Move gives an agent's counts to another. Without a tenant it moves those of every tenant, and what to leaves out stays as it is.
func (s *Store) Move(ctx context.Context, from, to Owner) (int64, error) {
	to.AgentID = cmp.Or(to.AgentID, from.AgentID)
	detail := fmt.Sprintf("to the agent %s in %s", to.AgentID, cmp.Or(to.TenantID, "the same tenant"))
	return s.change(ctx, Change{Kind: "moved", TenantID: from.TenantID, AgentID: from.AgentID, Detail: detail},
		`UPDATE reservations SET agent_id = $1, tenant_id = COALESCE(NULLIF($2, ''), tenant_id) WHERE agent_id = $3 AND $4 IN ('', tenant_id)`,
		to.AgentID, to.TenantID, from.AgentID, from.TenantID)
}

// change runs a statement on reservations and notes it. It returns ErrNotFound if there were none.
func (s *Store) change(ctx context.Context, change Change, statement string, args ...any) (n int64, err error) {
	err = s.locked(ctx, countsLock, func(c conn) error {
		if n, err = c.exec(statement, args...); n == 0 {
			return cmp.Or(err, ErrNotFound)
		}
		change.Detail = fmt.Sprintf("%d of the counts %s", n, change.Detail)
		return c.note(change)
	})
	return n, err
}

// GiveUp has the database honor every receipt that has been given so far.
func (s *Store) GiveUp(ctx context.Context) error {
	return s.conn(ctx).note(Change{Kind: gaveUp, Detail: "the counts that are missing from " + s.place})
}
