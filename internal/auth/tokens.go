package auth

import (
	"fmt"
	"slices"
	"sync"
	"time"
)

// MaxUnusedTokens is how many unused session URLs one agent may have at a time.
const MaxUnusedTokens = 100

// ErrTooManyTokens says that an agent has MaxUnusedTokens already.
var ErrTooManyTokens = fmt.Errorf("this agent has %d unused session URLs; use one, or wait for one to expire", MaxUnusedTokens)

// A Grant is what a session URL's token stands for.
type Grant struct {
	Agent     Identity
	SessionID string
	Expires   time.Time
	// SavedSession names the login to start from, if any. Save has a clean end update it.
	SavedSession string
	Save         bool
}

// Tokens holds the unused tokens of session URLs. The zero value is ready, and
// goroutines may share it.
type Tokens struct {
	mu      sync.Mutex
	grants  map[Hash]Grant      // guarded by mu
	byAgent map[Identity][]Hash // guarded by mu; may list tokens that are used or expired
}

// Issue returns a new token for g.
func (t *Tokens) Issue(g Grant, now time.Time) (string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.grants == nil {
		t.grants, t.byAgent = map[Hash]Grant{}, map[Identity][]Hash{}
	}
	t.byAgent[g.Agent] = slices.DeleteFunc(t.byAgent[g.Agent], func(h Hash) bool {
		_, ok := t.live(h, now)
		return !ok
	})
	if len(t.byAgent[g.Agent]) >= MaxUnusedTokens {
		return "", ErrTooManyTokens
	}
	token := newSecret("slt_")
	hash := HashKey(token)
	t.grants[hash] = g
	t.byAgent[g.Agent] = append(t.byAgent[g.Agent], hash)
	return token, nil
}

// Valid reports whether Redeem would succeed, and leaves the token usable.
func (t *Tokens) Valid(token string, now time.Time) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	_, ok := t.live(HashKey(token), now)
	return ok
}

// Redeem uses the token up. Of several calls with one token, one at most succeeds.
func (t *Tokens) Redeem(token string, now time.Time) (Grant, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	hash := HashKey(token)
	g, ok := t.live(hash, now)
	delete(t.grants, hash)
	return g, ok
}

// live returns a token's grant, and drops it if it has expired.
func (t *Tokens) live(h Hash, now time.Time) (Grant, bool) {
	if g, ok := t.grants[h]; ok && now.Before(g.Expires) {
		return g, true
	}
	delete(t.grants, h)
	return Grant{}, false
}
