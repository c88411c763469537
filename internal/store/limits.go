package store

import (
	"context"
	"errors"
)

// ErrTooManySessions says that an agent has as many sessions running as it may.
var ErrTooManySessions = errors.New("this agent has as many sessions as it may")

// Limits are what one agent may have over all replicas. 0 stands for any number.
type Limits struct{ Sessions, UnusedURLs int }

// CheckRoom returns ErrTooManySessions if BeginSession would.
func (s *Store) CheckRoom(ctx context.Context, tenant, agent string) error {
	return s.checkRoom(s.conn(ctx), tenant, agent)
}

func (s *Store) checkRoom(c conn, tenant, agent string) error {
	if s.Limits.Sessions == 0 {
		return nil
	}
	running, err := one(c, column[int], `SELECT count(*) FROM sessions WHERE tenant_id = $1 AND agent_id = $2 AND`+stillActing, tenant, agent)
	if err == nil && running >= s.Limits.Sessions {
		return ErrTooManySessions
	}
	return err
}

// withinRoom runs begin if the agent may have another session, while no other of its sessions begins.
func (s *Store) withinRoom(ctx context.Context, tenant, agent string, begin func(conn) error) error {
	if s.Limits.Sessions == 0 {
		return begin(s.conn(ctx))
	}
	return s.locked(ctx, "sessions "+tenant+" "+agent, func(c conn) error {
		if err := s.checkRoom(c, tenant, agent); err != nil {
			return err
		}
		return begin(c)
	})
}
