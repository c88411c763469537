package store_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/store"
	"github.com/statelock/statelock/internal/store/storetest"
)

const (
	hourly = `{trigger: {request: {url_contains: /pay}}, limit: {max: 5, per: 1h}}`
	daily  = `{trigger: {request: {url_contains: /pay}}, limit: {max: 9, per: 24h}}`
	once   = `{trigger: {request: {url_contains: /pay}}, unique: {field: request.query.id}}`
)

// rules loads a policy that starts with head, such as "agent_id: payer".
func rules(head string, conditions ...string) *policy.Set {
	text := fmt.Sprintf("policies: [{id: p, %s, pre_conditions: [%s]}]", head, strings.Join(conditions, ", "))
	return must(policy.Load(policy.File{Name: "policy.yaml", Data: []byte(text)}))
}

func payers(conditions ...string) *policy.Set { return rules("agent_id: payer", conditions...) }

func paying(set *policy.Set, id string) policy.Reservation {
	agent, _ := set.Agent(set.AgentIDs()[0])
	if agent.Shadows() != nil {
		agent = agent.Shadows()[0]
	}
	return policy.Reservation{Claims: agent.Request(policy.Request{Method: "GET", URL: "https://erp.example/pay?id=" + id}, policy.Observation{}, nil).Claims, At: noon}
}

func orphans(t *testing.T, s *store.Store, set *policy.Set, after time.Duration, dryRun bool) string {
	var names []string
	for _, o := range must(s.Adopt(t.Context(), set.Controls(), noon.Add(after), dryRun)) {
		names = append(names, o.Rule)
	}
	return strings.Join(names, " ")
}

func TestWhichEditsLeaveOrphans(t *testing.T) {
	storetest.Each(t, func(t *testing.T, open func() *store.Store) {
		s, first := open(), payers(hourly, daily, once)
		orphans(t, s, first, 0, false)
		reserve(t, ledgerOf(s), "the first", paying(first, "7"), 0, 0)
		wider := strings.NewReplacer("url_contains: /pay", "url_contains: /p").Replace
		for name, c := range map[string]struct {
			set   *policy.Set
			after time.Duration
			want  string
		}{
			"another order and maximum": {payers(once, strings.Replace(daily, "9", "8", 1), hourly), 0, ""},
			"one limit fewer":           {payers(daily, once), 0, ""},
			"one rule more":             {payers(hourly, daily, once, wider(once)), 0, ""},
			"wider triggers":            {payers(wider(hourly), wider(daily), wider(once)), 2 * time.Hour, "limit unique"},
			"wider, a day later":        {payers(wider(hourly), wider(daily), wider(once)), 24 * time.Hour, "unique"},
			"one of two limits wider":   {payers(hourly, wider(daily), once), 0, "limit"},
			"a limit on the session":    {payers(strings.Replace(daily, "24h", "session", 1), once), 0, "limit"},
			"in shadow":                 {rules("agent_id: payer, mode: shadow", hourly, daily, once), 0, "limit unique"},
			"another agent":             {rules("agent_id: buyer", hourly, daily, once), 0, "limit unique"},
			"wider, with its old name":  {payers(hourly, daily, strings.Replace(wider(once), "field:", "name: request.query.id on /pay, field:", 1)), 0, ""},
		} {
			if got := orphans(t, s, c.set, c.after, c.want == ""); got != c.want {
				t.Errorf("%s leaves %q, want %q", name, got, c.want)
			}
		}
		reserve(t, ledgerOf(s), "after the loads that were refused", paying(first, "8"), 0, 0)
	})
}

func TestAReplicaCannotCountUnderAControlThatTheOthersHaveLeft(t *testing.T) {
	storetest.Each(t, func(t *testing.T, open func() *store.Store) {
		old, behind := payers(once), open()
		orphans(t, behind, old, 0, false)
		orphans(t, open(), payers(strings.Replace(once, "/pay", "/p", 1)), 0, false)
		if _, err := ledgerOf(behind).Reserve(t.Context(), paying(old, "7")); err == nil || !strings.Contains(err.Error(), "reload this one") {
			t.Error(err)
		}
	})
}

func TestCountsFollowAPolicyOutOfShadowAndAnAgentToItsNewID(t *testing.T) {
	storetest.Each(t, func(t *testing.T, open func() *store.Store) {
		s, shadow, renamed := open(), rules("agent_id: payer, mode: shadow", once), rules("agent_id: buyer", once)
		orphans(t, s, shadow, 0, false)
		reserve(t, ledgerOf(s), "in shadow", paying(shadow, "7"), 0, 0)
		orphans(t, s, payers(once), 0, false)
		reserve(t, ledgerOf(s), "enforced", paying(payers(once), "7"), 0, 1)

		if _, err := s.Move(t.Context(), store.Owner{TenantID: "other", AgentID: "payer"}, store.Owner{AgentID: "buyer"}); !errors.Is(err, store.ErrNotFound) {
			t.Errorf("another tenant's: %v", err)
		}
		must(s.Move(t.Context(), store.Owner{AgentID: "payer"}, store.Owner{AgentID: "buyer"}))
		must(s.Move(t.Context(), store.Owner{TenantID: "acme", AgentID: "buyer"}, store.Owner{TenantID: "globex"}))
		if got := orphans(t, s, renamed, 0, false); got != "" {
			t.Errorf("orphans: %s", got)
		}
		reserve(t, store.Ledger{Store: s, TenantID: "globex", AgentID: "buyer"}, "under its new id", paying(renamed, "7"), 0, 1)

		signed := 0
		for range 2 {
			ok(open().SignChanges(t.Context(), func(store.Change) error { signed++; return nil }))
		}
		if signed != 2 {
			t.Errorf("%d changes were signed, want each of the two once", signed)
		}
	})
}

func TestAnOlderCopyDoesNotHonorAReceipt(t *testing.T) {
	storetest.Each(t, func(t *testing.T, open func() *store.Store) {
		ctx, live, backup := t.Context(), must(store.Open(t.Context(), "sqlite:"+t.TempDir()+"/live.db")), open()
		defer live.Close()
		var last store.Receipt
		live.Counted = func(_ context.Context, r store.Receipt) error { last = r; return nil }
		for _, id := range []string{"7", "8"} {
			reserve(t, ledgerOf(live), id, paying(payers(once), id), 0, 0)
			if must(backup.Honors(ctx, last)) {
				t.Errorf("it honors the receipt of %s, which it lacks", id)
			}
			if n := must(backup.Import(ctx, live)); n != 1 || !must(backup.Honors(ctx, last)) {
				t.Errorf("after importing %d, it does not honor the receipt of %s", n, id)
			}
		}
	})
}

func TestPunctuationMakesNoValueNew(t *testing.T) {
	eachLedger(t, func(t *testing.T, l ledger) {
		for _, spellings := range []string{
			"2024-001 2024/001 2024.001 2024%20001 2024001 %232024_001 2024/1", "INV-7 inv7 Inv.007", "42 0042 42.00", "2024-002",
			"AP-2024-0010 ap2024/10 A.P.2024-010", "AP-2024-1", "AP-20-241x", "1.005", "1.5", "10.05%20EUR", "10.5%20EUR",
		} {
			for i, id := range strings.Fields(spellings) {
				reserve(t, l, id, paying(payers(once), id), 0, min(i, 1))
			}
		}
	})
}
