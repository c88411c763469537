package store

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/google/uuid"
)

// Logins holds the saved logins of every agent.
type Logins struct{ store *Store }

// Logins returns the store's.
func (s *Store) Logins() Logins { return Logins{s} }

const ofLogin = ` FROM logins WHERE tenant_id = $1 AND agent_id = $2 AND name = $3`

// Get returns a saved login, or nil if there is none. Package logins has encrypted it.
func (l Logins) Get(ctx context.Context, tenant, agent, name string) ([]byte, error) {
	return l.store.conn(ctx).login(tenant, agent, name)
}

func (c conn) login(tenant, agent, name string) ([]byte, error) {
	sealed, err := one(c, column[[]byte], `SELECT sealed`+ofLogin, tenant, agent, name)
	if errors.Is(err, ErrNotFound) {
		return nil, nil
	}
	return sealed, err
}

// Change stores what change makes of a login, unless it fails.
// Nothing else changes or deletes the login between the reading and the writing.
func (l Logins) Change(ctx context.Context, tenant, agent, name string, change func([]byte) ([]byte, error)) error {
	return l.store.locked(ctx, "logins "+tenant+" "+agent, func(c conn) error {
		sealed, err := c.login(tenant, agent, name)
		if err == nil {
			sealed, err = change(sealed)
		}
		if err == nil {
			_, err = c.exec(`INSERT INTO logins (tenant_id, agent_id, name, sealed) VALUES ($1, $2, $3, $4)
				ON CONFLICT (tenant_id, agent_id, name) DO UPDATE SET sealed = excluded.sealed`, tenant, agent, name, sealed)
		}
		return err
	})
}

// Delete reports whether there was such a login.
func (l Logins) Delete(ctx context.Context, tenant, agent, name string) (bool, error) {
	var deleted int64
	err := l.store.locked(ctx, "logins "+tenant+" "+agent, func(c conn) (err error) {
		deleted, err = c.exec(`DELETE`+ofLogin, tenant, agent, name)
		return err
	})
	return err == nil && deleted > 0, err
}

// Names lists an agent's logins in order.
func (l Logins) Names(ctx context.Context, tenant, agent string) ([]string, error) {
	names, err := all(l.store.conn(ctx), column[string], `SELECT name FROM logins WHERE tenant_id = $1 AND agent_id = $2`, tenant, agent)
	slices.Sort(names) // Postgres would sort by its locale.
	return names, err
}

// BeginSave tells every replica that an agent's login is about to be saved. That holds until EndSave, or for a Lease.
func (l Logins) BeginSave(ctx context.Context, tenant, agent string, now time.Time) (id string, err error) {
	id = uuid.NewString()
	_, err = l.store.conn(ctx).exec(`INSERT INTO login_saves (id, tenant_id, agent_id, expires_at) VALUES ($1, $2, $3, $4)`, id, tenant, agent, now.Add(Lease))
	return id, err
}

// EndSave takes back BeginSave, and clears away those that a crash left.
func (l Logins) EndSave(ctx context.Context, id string, now time.Time) error {
	_, err := l.store.conn(ctx).exec(`DELETE FROM login_saves WHERE id = $1 OR expires_at <= $2`, id, now)
	return err
}

// Saves returns the ids of an agent's saves that are under way.
func (l Logins) Saves(ctx context.Context, tenant, agent string, now time.Time) ([]string, error) {
	return all(l.store.conn(ctx), column[string], `SELECT id FROM login_saves WHERE tenant_id = $1 AND agent_id = $2 AND expires_at > $3`, tenant, agent, now)
}
