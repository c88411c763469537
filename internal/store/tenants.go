package store

import (
	"context"
	"time"
)

// NoteTenants records which tenants have keys from now on.
func (s *Store) NoteTenants(ctx context.Context, tenants []string, now time.Time) error {
	return s.locked(ctx, "tenants", func(c conn) error {
		_, err := c.exec(`UPDATE tenants SET left_at = $1 WHERE left_at > $1`, now)
		for i := 0; i < len(tenants) && err == nil; i++ {
			_, err = c.exec(`INSERT INTO tenants (id, left_at) VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET left_at = excluded.left_at`, tenants[i], forever)
		}
		return err
	})
}

// HadOtherTenants reports whether another tenant has had keys since one of a tenant's sessions began.
func (s *Store) HadOtherTenants(ctx context.Context, tenant, sessionID string) (bool, error) {
	return one(s.conn(ctx), column[bool], `SELECT EXISTS (SELECT 1 FROM tenants
		WHERE id <> $1 AND left_at >= COALESCE((SELECT started_at FROM sessions WHERE id = $2), 0))`, tenant, sessionID)
}
