package auth

import (
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestATokenIsRedeemedOnce(t *testing.T) {
	var tokens Tokens
	token, _ := tokens.Issue(Grant{SessionID: "s", Expires: now.Add(time.Minute)}, now)
	var wins atomic.Int32
	var wg sync.WaitGroup
	for range 16 {
		wg.Go(func() {
			if g, ok := tokens.Redeem(token, now); ok && g.SessionID == "s" {
				wins.Add(1)
			}
		})
	}
	wg.Wait()
	if wins.Load() != 1 {
		t.Errorf("redeemed %d times", wins.Load())
	}
}

func TestUnusedTokensAreCappedPerAgent(t *testing.T) {
	var tokens Tokens
	issue := func(agent string, at time.Time) (string, error) {
		return tokens.Issue(Grant{Agent: Identity{ID: agent}, Expires: at.Add(time.Minute)}, at)
	}
	var last string
	for range MaxUnusedTokens {
		last, _ = issue("a", now)
	}
	if _, err := issue("a", now); !errors.Is(err, ErrTooManyTokens) {
		t.Errorf("past the cap: %v", err)
	}
	if _, err := issue("b", now); err != nil {
		t.Errorf("another agent: %v", err)
	}
	tokens.Redeem(last, now)
	if _, err := issue("a", now); err != nil {
		t.Errorf("after using one: %v", err)
	}
	if _, err := issue("a", now.Add(time.Minute)); err != nil || len(tokens.grants) != 2 {
		t.Errorf("after expiry: %v, with %d kept", err, len(tokens.grants))
	}
}
