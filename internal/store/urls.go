package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/statelock/statelock/internal/auth"
)

// MaxUnusedURLs is Limits.UnusedURLs when that is 0.
const MaxUnusedURLs = 100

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
		} else if unused >= cmp.Or(s.Limits.UnusedURLs, MaxUnusedURLs) {
			return ErrTooManyURLs
		}
		_, err := c.exec(`INSERT INTO session_urls (token_sha256, tenant_id, agent_id, expires_at, grant_json) VALUES ($1, $2, $3, $4, $5)`,
			auth.HashKey(token).String(), tenant, agent, g.Expires, string(grant))
		return err
	})
}

const liveToken = ` FROM session_urls WHERE token_sha256 = $1 AND expires_at > $2`

// CheckToken returns ErrNotFound if RedeemToken would, and leaves the token usable.
func (s *Store) CheckToken(ctx context.Context, token string, now time.Time) error {
	_, err := one(s.conn(ctx), column[int], `SELECT 1`+liveToken, auth.HashKey(token).String(), now)
	return err
}

// RedeemToken uses a token up. Of several calls with one token, one at most succeeds.
func (s *Store) RedeemToken(ctx context.Context, token string, now time.Time) (auth.Grant, error) {
	var g auth.Grant
	grant, err := one(s.conn(ctx), column[[]byte], `DELETE`+liveToken+` RETURNING grant_json`, auth.HashKey(token).String(), now)
	if err == nil {
		err = json.Unmarshal(grant, &g)
	}
	return g, err
}
