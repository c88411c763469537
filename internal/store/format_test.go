package store_test

import (
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/statelock/statelock/internal/server/auth"
	"github.com/statelock/statelock/internal/store"
)

// A database that has run a migration never runs it again, so an edit would reach only new ones.
func TestReleasedMigrationsDoNotChange(t *testing.T) {
	for name, want := range map[string]string{
		"0001_state.sql":     "00b0a35edfb8bde423d3c6e6bdf333692557f45045aef08eab947d1e2445cee4",
		"0002_logins.sql":    "03d90c329a77e4b344a376bfb019e80a55b7b009e3f6d7e1cd8df591affd1040",
		"0003_questions.sql": "8a901cf926d2b98d0511d998c8ed1f656a8c206226e1d6dd92be1ade1c8dc140",
	} {
		if got := fmt.Sprintf("%x", sha256.Sum256(must(os.ReadFile("migrations/"+name)))); got != want {
			t.Errorf("%s has changed, to %s", name, got)
		}
	}
}

func TestADatabaseOfVersion3StillReads(t *testing.T) {
	ctx, path := t.Context(), filepath.Join(t.TempDir(), "state.db")
	db := must(sql.Open("sqlite", path))
	must(db.Exec(string(must(os.ReadFile("testdata/version-3.sql")))))
	ok(db.Close())
	s := must(store.Open(ctx, "sqlite:"+path))
	defer s.Close()

	if got, want := must(s.RedeemToken(ctx, "slt_frozen", noon)), (auth.Grant{
		Agent: auth.Identity{Role: auth.Agent, ID: "payer", Tenant: "acme"}, Key: auth.HashKey("slk_frozen"),
		SessionID: "next", Expires: noon.Add(time.Minute), SavedSession: "bank", Save: true,
	}); got != want {
		t.Errorf("the session URL: %+v", got)
	}
	if got, want := must(s.Summaries(ctx, store.Filter{Tag: "rule deny", Limit: 1}))[0].Session, (store.Session{
		ID: "s", TenantID: "acme", AgentID: "payer", StartedAt: noon, EndedAt: noon.Add(time.Second),
		Outcome: store.Blocked, Rule: "deny", EndedBy: "approver", EndComment: "why",
	}); got != want || !errors.Is(s.BeginSession(ctx, got), store.ErrUsed) {
		t.Errorf("the session: %+v", got)
	}
	for want, got := range map[string][]byte{
		`{"rule":"deny"}`: must(s.Violation(ctx, "s")).JSON, `{"review_id":"r"}`: must(s.Review(ctx, "acme", "r")).JSON,
		"jpeg": must(s.Screenshot(ctx, "acme", "r")), "sealed": must(s.Logins().Get(ctx, "acme", "payer", "bank")),
	} {
		if string(got) != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	// D-1 has paid 0.2. If a control's name or a value's hash changed, it could pay again.
	again := claiming("/pay/deposit?amount=0.2&id=D-1")
	if refusals := must(ledgerOf(s).Reserve(ctx, again)); len(refusals) != 2 {
		t.Errorf("the hour's limit and the used value should refuse: %+v", refusals)
	}
}
