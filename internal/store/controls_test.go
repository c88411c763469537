package store_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/cockroachdb/apd/v3"
	"github.com/jackc/pgx/v5"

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
      - {trigger: {request: {url_contains: /wire}}, limit: {sum: request.query.amount, max: 100, per: 24h, name: spent}}
      - {trigger: {request: {url_contains: /wire}}, limit: {sum: request.query.fee, max: 100, per: 24h, name: spent}}
      - {trigger: {request: {url_contains: /to}}, limit: {sum: request.query.amount, by: request.query.payee, max: 100, per: day, time_zone: UTC}}
`)})).Agent("payer")

func requesting(path string) policy.Verdict {
	return payer.Request(policy.Request{Method: "GET", URL: "https://erp.example" + path}, policy.Observation{}, nil)
}

func claiming(path string) policy.Reservation {
	return policy.Reservation{Claims: requesting(path).Claims, At: noon}
}

func ledgerOf(s *store.Store) store.Ledger {
	return store.Ledger{Store: s, TenantID: "acme", AgentID: "payer", SessionID: "s"}
}

type ledger interface {
	Reserve(context.Context, policy.Reservation) ([]policy.Refusal, error)
	GiveBack(context.Context, policy.Reservation) error
}

// eachLedger runs a test on the counts in memory, and on those in each database.
func eachLedger(t *testing.T, test func(t *testing.T, l ledger)) {
	t.Run("memory", func(t *testing.T) { test(t, new(policy.Ledger)) })
	storetest.Each(t, func(t *testing.T, open func() *store.Store) { test(t, ledgerOf(open())) })
}

func reserve(t *testing.T, l ledger, what string, r policy.Reservation, after time.Duration, refusals int) []policy.Refusal {
	t.Helper()
	r.At = r.At.Add(after)
	got := must(l.Reserve(t.Context(), r))
	if len(got) != refusals {
		t.Fatalf("%s: %d refusals, want %d", what, len(got), refusals)
	}
	return got
}

func TestEveryLedgerCountsAlike(t *testing.T) {
	eachLedger(t, func(t *testing.T, l ledger) {
		first := claiming("/pay/deposit?amount=0.2&id=D-1")
		dry := first
		dry.DryRun = true
		reserve(t, l, "a dry run", dry, 0, 0)
		reserve(t, l, "the first", first, 0, 0)

		again, small := claiming("/pay/deposit?amount=0.1&id=d1"), claiming("/pay?amount=0.1")
		reserve(t, l, "the same deposit", again, 0, 1)
		reserve(t, l, "what the refused one left room for", small, 0, 0)
		reserve(t, l, "over the hour's limit", small, 59*time.Minute, 1)

		large := claiming("/pay?amount=0.3")
		over := reserve(t, l, "over the day's limit", large, 2*time.Hour, 1)[0]
		if over.Total.String() != "0.6" {
			t.Errorf("the total is %v", over.Total)
		}
		large.Approved = requesting("/pay?amount=0.3").Refusing(over).Objections
		reserve(t, l, "approved", large, 2*time.Hour, 0)
		reserve(t, l, "approved, but at a lower total", large, 4*time.Hour, 1)
		reserve(t, l, "the approved one counts", small, 23*time.Hour, 1)
		reserve(t, l, "a day later", small, 24*time.Hour, 0)
		reserve(t, l, "the same deposit, much later", again, 9000*time.Hour, 1)
	})
}

func TestEveryLedgerGivesBackOnlyThatReservation(t *testing.T) {
	eachLedger(t, func(t *testing.T, l ledger) {
		kept, rejected := claiming("/pay/deposit?amount=0.1&id=1"), claiming("/pay/deposit?amount=0.2&id=2")
		reserve(t, l, "the one that stays", kept, 0, 0)
		reserve(t, l, "the one that is turned down", rejected, 0, 0)
		if err := errors.Join(l.GiveBack(t.Context(), rejected), l.GiveBack(t.Context(), rejected)); err != nil {
			t.Fatal(err)
		}
		reserve(t, l, "the first again", kept, time.Second, 1)
		reserve(t, l, "the second again", rejected, time.Second, 0)
		reserve(t, l, "past the limit", claiming("/pay?amount=0.1"), time.Second, 1)
	})
}

func TestEveryLedgerKeepsADaysTotalForEachKey(t *testing.T) {
	eachLedger(t, func(t *testing.T, l ledger) {
		const midnight = 12 * time.Hour
		acme := claiming("/to?amount=60&payee=Acme")
		reserve(t, l, "the first", acme, 0, 0)
		reserve(t, l, "another payee", claiming("/to?amount=60&payee=Globex"), 0, 0)
		reserve(t, l, "the same, spelt otherwise", claiming("/to?amount=60&payee=ACME."), midnight-time.Second, 1)
		reserve(t, l, "the next day", acme, midnight, 0)
		reserve(t, l, "later that day", acme, midnight+time.Hour, 1)
	})
}

func TestLimitsThatShareANameAddUp(t *testing.T) {
	eachLedger(t, func(t *testing.T, l ledger) {
		if over := reserve(t, l, "too much together", claiming("/wire?amount=70&fee=40"), 0, 2); over[0].Total.String() != "110" {
			t.Errorf("the total is %v", over[0].Total)
		}
		reserve(t, l, "within the limit", claiming("/wire?amount=50&fee=30"), 0, 0)
		if over := reserve(t, l, "both were counted", claiming("/wire?amount=21&fee=0"), 0, 2); over[0].Total.String() != "101" {
			t.Errorf("the total is %v", over[0].Total)
		}
	})
}

func TestReservingIsAtomicAndExact(t *testing.T) {
	storetest.Each(t, func(t *testing.T, open func() *store.Store) {
		// In floating point, three times 0.1 is more than 0.3.
		for path, want := range map[string]int32{"/pay?amount=0.1": 3, "/pay/deposit?amount=0&id=7": 1} {
			if n := race(open, func(s *store.Store) bool { return must(ledgerOf(s).Reserve(t.Context(), claiming(path))) == nil }); n != want {
				t.Errorf("%s went through %d times, want %d", path, n, want)
			}
		}
	})
}

func TestAValueStaysUsedInItsTenantUntilItIsReleased(t *testing.T) {
	storetest.Each(t, func(t *testing.T, open func() *store.Store) {
		deposit := claiming("/pay/deposit?amount=0&id=D-1")
		reserve(t, ledgerOf(open()), "the first", deposit, 0, 0)

		ctx, s := t.Context(), open()
		reserve(t, ledgerOf(s), "after a restart", deposit, 0, 1)
		reserve(t, store.Ledger{Store: s, TenantID: "other", AgentID: "payer"}, "another tenant", deposit, 0, 0)
		used := must(s.Reservations(ctx, store.Reservation{TenantID: "acme", Value: "D-1"}, 9))
		if _, err := s.Release(ctx, []string{used[0].ID, "none"}); len(used) != 1 || !errors.Is(err, store.ErrNotFound) {
			t.Fatal(used, err)
		}
		reserve(t, ledgerOf(s), "after a release that failed", deposit, 0, 1)
		must(s.Release(ctx, []string{used[0].ID}))
		reserve(t, ledgerOf(s), "after its release", deposit, 0, 0)
	})
}

// The database keeps totals, and the ledger in memory adds up every amount.
func TestTotalsAreThoseOfTheReservations(t *testing.T) {
	storetest.Each(t, func(t *testing.T, open func() *store.Store) {
		ctx, s, chance := t.Context(), open(), rand.New(rand.NewPCG(1, 2))
		at := noon
		for range 150 {
			// Replicas' clocks differ a little, so time may run backwards.
			at = at.Add(time.Duration(chance.IntN(200)-40) * time.Minute)
			r := claiming(fmt.Sprintf("/pay?amount=0.%03d", chance.IntN(200)))
			r.At, r.DryRun = at, chance.IntN(5) == 0
			kept := must(s.Reservations(ctx, store.Reservation{}, 999))
			if len(kept) > 0 && chance.IntN(8) == 0 {
				must(s.Release(ctx, []string{kept[0].ID}))
				kept = kept[1:]
			}
			var memory policy.Ledger
			for _, old := range kept {
				claim := claiming("/pay?amount=" + old.Value).Claims[0]
				claim.Max = apd.New(1, 9)
				must(memory.Reserve(ctx, policy.Reservation{Claims: []policy.Claim{claim}, At: old.ReservedAt}))
			}
			got, want := must(ledgerOf(s).Reserve(ctx, r)), must(memory.Reserve(ctx, r))
			if !slices.EqualFunc(got, want, func(a, b policy.Refusal) bool { return a.Total.Cmp(b.Total) == 0 }) {
				t.Fatalf("at %v: got %v, want %v", at, got, want)
			}
			// It may not have been made, and then nothing is given back.
			if chance.IntN(6) == 0 {
				ok(ledgerOf(s).GiveBack(ctx, r))
			}
		}
	})
}

func TestNoAmountIsPrunedWhileATotalIsMoved(t *testing.T) {
	ctx, address, later := t.Context(), storetest.Addresses(t)["postgres"], noon.AddDate(2, 0, 0)
	s, other := must(store.Open(ctx, address)), must(pgx.Connect(ctx, address))
	defer s.Close()
	defer other.Close(ctx)
	reserve(t, ledgerOf(s), "the first", claiming("/pay?amount=0.1"), 0, 0)
	counting := must(other.Begin(ctx))
	must(counting.Exec(ctx, `UPDATE locks SET name = name WHERE name = 'counts'`))
	brief, cancel := context.WithTimeout(ctx, 500*time.Millisecond)
	defer cancel()
	if s.Prune(brief, later, later) == nil {
		t.Error("it did not wait")
	}
	must(0, errors.Join(counting.Rollback(ctx), s.Prune(ctx, later, later)))
	if left := must(s.Reservations(ctx, store.Reservation{}, 9)); len(left) > 0 {
		t.Errorf("%v is left", left)
	}
}
