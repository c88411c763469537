package store

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/statelock/statelock/internal/server/auth"
)

// ErrTooManyURLs says that an agent has as many unused session URLs as it may.
var ErrTooManyURLs = errors.New("this agent has too many unused session URLs")

// IssueToken returns the token of a new session URL. Only its hash is kept.
func (s *Store) IssueToken(ctx context.Context, g auth.Grant, now time.Time) (string, error) {
	grant, err := json.Marshal(g)
	if err != nil {
		return "", err
	}
	token, tenant, agent := auth.NewToken(), g.Agent.Tenant, g.Agent.ID
	return token, s.locked(ctx, "urls "+tenant+" "+agent, func(c conn) error {
		const mine = ` FROM session_urls WHERE tenant_id = $1 AND agent_id = $2`
		if _, err := c.exec(`DELETE`+mine+` AND expires_at <= $3`, tenant, agent, now); err != nil {
			return err
		}
		if unused, err := one(c, column[int], `SELECT count(*)`+mine, tenant, agent); err != nil {
			return err
		} else if s.Limits.UnusedURLs > 0 && unused >= s.Limits.UnusedURLs {
			return ErrTooManyURLs
		}
		_, err := c.exec(`INSERT INTO session_urls (token_sha256, tenant_id, agent_id, expires_at, grant_json) VALUES ($1, $2, $3, $4, $5)`,
			auth.HashKey(token).String(), tenant, agent, g.Expires, string(grant))
		return err
	})
}

const liveToken = ` FROM session_urls WHERE token_sha256 = $1 AND expires_at > $2`

// PeekToken returns what RedeemToken would, and leaves the token usable.
func (s *Store) PeekToken(ctx context.Context, token string, now time.Time) (auth.Grant, error) {
	return s.conn(ctx).grant(`SELECT grant_json`+liveToken, token, now)
}

// RedeemToken uses a token up. Of several calls with one token, one at most succeeds.
func (s *Store) RedeemToken(ctx context.Context, token string, now time.Time) (auth.Grant, error) {
	return s.conn(ctx).grant(`DELETE`+liveToken+` RETURNING grant_json`, token, now)
}

func (c conn) grant(query, token string, now time.Time) (g auth.Grant, err error) {
	stored, err := one(c, column[[]byte], query, auth.HashKey(token).String(), now)
	if err == nil {
		err = json.Unmarshal(stored, &g)
	}
	return g, err
}
