package store

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/statelock/statelock/internal/auth"
)

// ErrTooManySessions says that an agent has as many sessions running as it may.
var ErrTooManySessions = errors.New("this agent has as many sessions as it may")

// Limits are what one agent may have over all replicas.
type Limits struct {
	// Sessions is 0 for any number.
	Sessions   int
	UnusedURLs int
}

// CheckRoom returns ErrTooManySessions if BeginSession would.
func (s *Store) CheckRoom(ctx context.Context, tenant, agent string) error {
	return s.checkRoom(s.conn(ctx), tenant, agent)
}

func (s *Store) checkRoom(c conn, tenant, agent string) error {
	if s.Limits.Sessions == 0 {
		return nil
	}
	running, err := one(c, column[int], `SELECT count(*) FROM sessions WHERE tenant_id = $1 AND agent_id = $2 AND outcome = 'running'`, tenant, agent)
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

// TokenHolder returns the agent of a token, and leaves the token usable.
func (s *Store) TokenHolder(ctx context.Context, token string, now time.Time) (auth.Identity, error) {
	var g auth.Grant
	grant, err := one(s.conn(ctx), column[[]byte], `SELECT grant_json`+liveToken, auth.HashKey(token).String(), now)
	if err == nil {
		err = json.Unmarshal(grant, &g)
	}
	return g.Agent, err
}

// Ping reports whether the database answers.
func (s *Store) Ping(ctx context.Context) error {
	_, err := one(s.conn(ctx), column[int], `SELECT 1`)
	return err
}
