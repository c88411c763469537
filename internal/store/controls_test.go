package store_test

import (
	"errors"
	"testing"
	"time"

	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/store"
	"github.com/statelock/statelock/internal/store/storetest"
)

var payer, _ = must(policy.Load(policy.File{Name: "policy.yaml", Data: []byte(`
policies:
  - agent_id: payer
    pre_conditions:
      - {trigger: {request: {url_contains: /pay}}, limit: {sum: request.query.amount, max: 0.5, per: 24h, on_fail: review}}
      - {trigger: {request: {url_contains: /pay}}, limit: {sum: request.query.amount, max: 0.3, per: 1h}}
      - {trigger: {request: {url_contains: /pay/deposit}}, unique: {field: request.query.id}}
`)})).Agent("payer")

func paying(rest string) (store.Reserving, policy.Verdict) {
	v, _ := payer.Request(policy.Request{Method: "GET", URL: "https://erp.example/pay" + rest}, nil, nil, policy.Usage{})
	return store.Reserving{TenantID: "acme", AgentID: "payer", SessionID: "s", Claims: v.Claims}, v
}

func TestReservingIsAtomicAndExact(t *testing.T) {
	storetest.Each(t, func(t *testing.T, open func() *store.Store) {
		// In floating point, three times 0.1 is more than 0.3.
		for rest, want := range map[string]int32{"?amount=0.1": 3, "/deposit?amount=0&id=7": 1} {
			r, _ := paying(rest)
			if n := race(open, func(s *store.Store) bool { return must(s.Reserve(t.Context(), r, noon)) == nil }); n != want {
				t.Errorf("%s went through %d times, want %d", rest, n, want)
			}
		}
	})
}

func TestControls(t *testing.T) {
	storetest.Each(t, func(t *testing.T, open func() *store.Store) {
		ctx, s := t.Context(), open()
		try := func(what string, r store.Reserving, after time.Duration, refusals int) []store.Refusal {
			t.Helper()
			got := must(s.Reserve(ctx, r, noon.Add(after)))
			if len(got) != refusals {
				t.Fatalf("%s: %d refusals, want %d", what, len(got), refusals)
			}
			return got
		}
		first, _ := paying("/deposit?amount=0.2&id=D-1")
		dry := first
		dry.DryRun = true
		try("a dry run", dry, 0, 0)
		try("the first", first, 0, 0)

		s = open()
		again, _ := paying("/deposit?amount=0.1&id=d1")
		try("the same deposit", again, 0, 1)
		small, _ := paying("?amount=0.1")
		try("what the refused one left room for", small, 0, 0)
		try("over the hour's limit", small, 59*time.Minute, 1)
		other := first
		other.TenantID = "other"
		try("another tenant", other, 0, 0)

		large, verdict := paying("?amount=0.3")
		over := try("over the day's limit", large, 2*time.Hour, 1)[0]
		if over.Total.String() != "0.6" {
			t.Errorf("the total is %v", over.Total)
		}
		large.Approved = verdict.Refusing(over.Claim, over.Total).Objections
		try("approved", large, 2*time.Hour, 0)
		try("approved, but at a lower total", large, 4*time.Hour, 1)
		try("the approved one counts", small, 23*time.Hour, 1)
		try("a day later", small, 24*time.Hour, 0)

		try("the same deposit, much later", again, 9000*time.Hour, 1)
		used := must(s.Reservations(ctx, store.Reservation{TenantID: "acme", Value: "D-1"}, 9))
		if _, err := s.Release(ctx, []string{used[0].ID, "none"}); len(used) != 1 || !errors.Is(err, store.ErrNotFound) {
			t.Fatal(used, err)
		}
		try("after a release that failed", again, 9000*time.Hour, 1)
		must(s.Release(ctx, []string{used[0].ID}))
		try("after its release", again, 9000*time.Hour, 0)
	})
}
