package store_test

import (
	"bytes"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/statelock/statelock/internal/server/auth"
	"github.com/statelock/statelock/internal/store"
	"github.com/statelock/statelock/internal/store/storetest"
)

func TestMain(m *testing.M) { storetest.Main(m) }

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func must[T any](value T, err error) T {
	ok(err)
	return value
}

func ok(err error) {
	if err != nil {
		panic(err)
	}
}

// race makes 20 calls at once, on two replicas, and counts those that win.
func race(open func() *store.Store, wins func(*store.Store) bool) int32 {
	replicas := []*store.Store{open(), open()}
	var count atomic.Int32
	var all sync.WaitGroup
	for i := range 20 {
		all.Go(func() {
			if wins(replicas[i%2]) {
				count.Add(1)
			}
		})
	}
	all.Wait()
	return count.Load()
}

func TestReplicasMayStartTogether(t *testing.T) {
	storetest.Each(t, func(t *testing.T, open func() *store.Store) {
		var all sync.WaitGroup
		for i := range 3 {
			all.Go(func() { ok(open().BeginSession(t.Context(), store.Session{ID: fmt.Sprint(i)})) })
		}
		all.Wait()
		if n := len(must(open().Sessions(t.Context(), store.SessionFilter{Limit: 9}))); n != 3 {
			t.Errorf("%d sessions", n)
		}
	})
}

func TestSessionURLs(t *testing.T) {
	storetest.Each(t, func(t *testing.T, open func() *store.Store) {
		ctx, s := t.Context(), open()
		grant := auth.Grant{Agent: auth.Identity{Role: auth.Agent, ID: "payer", Tenant: "acme"}, SessionID: "s", Expires: noon.Add(time.Minute)}
		token := must(s.IssueToken(ctx, grant, noon))
		if _, err := s.PeekToken(ctx, token, grant.Expires); !errors.Is(err, store.ErrNotFound) || must(s.PeekToken(ctx, token, noon)) != grant {
			t.Error("a token is valid until it expires")
		}
		if n := race(open, func(s *store.Store) bool {
			got, err := s.RedeemToken(ctx, token, noon)
			return err == nil && got.Agent == grant.Agent && got.SessionID == "s"
		}); n != 1 {
			t.Errorf("redeemed %d times", n)
		}
		limited := func() *store.Store {
			s = open()
			s.Limits.UnusedURLs = 5
			return s
		}
		if n := race(limited, func(s *store.Store) bool { _, err := s.IssueToken(ctx, grant, noon); return err == nil }); n != 5 {
			t.Errorf("%d were issued with room for 5", n)
		}
		must(s.IssueToken(ctx, grant, grant.Expires))
	})
}

func TestIndexOfSessions(t *testing.T) {
	storetest.Each(t, func(t *testing.T, open func() *store.Store) {
		ctx, s := t.Context(), open()
		if n := race(open, func(s *store.Store) bool {
			return s.BeginSession(ctx, store.Session{ID: "x", TenantID: "other", AgentID: "payer", StartedAt: noon}) == nil
		}); n != 1 {
			t.Errorf("one id began %d sessions", n)
		}
		for i, id := range []string{"a", "b", "c", "d"} {
			agent := []string{"payer", "reader"}[i%2]
			ok(s.BeginSession(ctx, store.Session{ID: id, TenantID: "acme", AgentID: agent, StartedAt: noon.Add(time.Duration(i) * time.Hour)}))
		}
		ok(s.PutViolation(ctx, store.Violation{SessionID: "x", TenantID: "other", JSON: []byte(`"x"`)}, "deny", 1, noon.Add(-time.Second)))
		ok(s.PutViolation(ctx, store.Violation{SessionID: "a", JSON: []byte(`"a"`)}, "deny", 1, noon))
		ok(s.PutViolation(ctx, store.Violation{SessionID: "b", JSON: []byte(`"b"`)}, "limit", 1, noon.Add(1*time.Second)))
		ok(s.EndSession(ctx, "b", store.Closed, noon))
		ok(s.EndSession(ctx, "c", store.Closed, noon))

		s = open()
		for want, filter := range map[string]store.SessionFilter{
			"dcba": {}, "ca": {AgentID: "payer"}, "ba": {Outcome: store.Violated}, "a": {Rule: "deny"}, "d": {Outcome: store.Running},
			"cb": {Since: noon.Add(time.Hour), Before: noon.Add(3 * time.Hour)}, "cba": {Offset: 1}, "": {AgentID: "' OR ''='\x00\xff"},
		} {
			filter.TenantID, filter.Limit = "acme", 10
			got := ""
			for _, session := range must(s.Sessions(ctx, filter)) {
				got += session.ID
			}
			if got != want {
				t.Errorf("%+v: got %q, want %q", filter, got, want)
			}
		}
		if _, err := s.Violation(ctx, "a"); !errors.Is(err, store.ErrNotFound) || string(must(s.Violation(ctx, "b")).JSON) != `"b"` {
			t.Errorf("only the latest violation should be kept: %v", err)
		}
		if _, err := s.Violation(ctx, "x"); err != nil {
			t.Errorf("one tenant's violations pushed out another's: %v", err)
		}
	})
}

func TestOnlyTheSessionsOfAReplicaThatIsGoneAreInterrupted(t *testing.T) {
	storetest.Each(t, func(t *testing.T, open func() *store.Store) {
		ctx := t.Context()
		replicas := map[string]*store.Store{}
		for _, name := range []string{"restarted", "silent", "alive"} {
			replicas[name] = open()
			ok(replicas[name].Join(ctx, name, noon))
			ok(replicas[name].BeginSession(ctx, store.Session{ID: name, TenantID: "acme"}))
		}
		s := open()
		running := func(now time.Time) (ids string) {
			must(s.Sweep(ctx, now))
			for _, session := range must(s.Sessions(ctx, store.SessionFilter{Outcome: store.Running, Limit: 9})) {
				ids += session.ID + " "
			}
			return ids
		}
		ok(s.Join(ctx, "restarted", noon))
		if got := running(noon); got != "alive silent " {
			t.Errorf("after a restart: %s", got)
		}
		ok(replicas["alive"].Beat(ctx, "alive", noon.Add(store.Lease)))
		if got := running(noon.Add(store.Lease + time.Second)); got != "alive " {
			t.Errorf("after the lease: %s", got)
		}

		for _, miss := range [][2]string{{"other", "alive"}, {"acme", "silent"}} {
			if err := s.RequestEnd(ctx, miss[0], miss[1], "eve", ""); !errors.Is(err, store.ErrNotFound) {
				t.Errorf("ending %v: %v", miss, err)
			}
		}
		ok(s.RequestEnd(ctx, "acme", "alive", "first", "why"))
		ok(s.RequestEnd(ctx, "acme", "alive", "second", "too"))
		if got := must(replicas["alive"].EndsRequested(ctx)); len(got) != 1 || got[0].EndedBy != "first" || got[0].EndComment != "why" || len(must(s.EndsRequested(ctx))) != 0 {
			t.Errorf("%+v", got)
		}

		// A replica that was only cut off from the database takes back its own sessions.
		ok(replicas["silent"].Beat(ctx, "silent", noon.Add(store.Lease)))
		ok(replicas["silent"].Reconcile(ctx, []string{"silent", "restarted"}, noon))
		if got := running(noon.Add(store.Lease + time.Second)); got != "alive silent " || !must(s.Sessions(ctx, store.SessionFilter{ID: "silent", Limit: 1}))[0].EndedAt.IsZero() {
			t.Errorf("after the outage: %s", got)
		}

		// It also closes one whose end it could not note, and spares one that has only just begun.
		ok(replicas["silent"].BeginSession(ctx, store.Session{ID: "young", TenantID: "acme", StartedAt: noon}))
		ok(replicas["silent"].Reconcile(ctx, nil, noon))
		if got := running(noon.Add(store.Lease + time.Second)); got != "young alive " {
			t.Errorf("after an end that was not noted: %s", got)
		}
	})
}

func TestAQuestionReachesOnlyTheSessionsReplica(t *testing.T) {
	storetest.Each(t, func(t *testing.T, open func() *store.Store) {
		ctx, near, far := t.Context(), open(), open()
		ok(errors.Join(far.Join(ctx, "far", noon), far.BeginSession(ctx, store.Session{ID: "s", TenantID: "acme"})))
		if _, err := near.Ask(ctx, "other", "s", "steps?", noon); !errors.Is(err, store.ErrNotFound) {
			t.Errorf("another tenant asks: %v", err)
		}
		answer := make(chan []byte)
		go func() { answer <- must(near.Ask(ctx, "acme", "s", "steps?", noon)) }()
		var asked []store.Question
		for ; len(asked) == 0; time.Sleep(10 * time.Millisecond) {
			asked = must(far.Questions(ctx))
		}
		if asked[0].TenantID != "acme" || asked[0].Text != "steps?" || len(must(near.Questions(ctx))) > 0 {
			t.Errorf("%+v", asked)
		}
		if ok(far.Answer(ctx, asked[0].ID, []byte("\xff\x00"))); string(<-answer) != "\xff\x00" {
			t.Error("the answer was changed")
		}
	})
}

func TestOpenRefusesWhatItCannotUse(t *testing.T) {
	dir := t.TempDir()
	later, text := filepath.Join(dir, "later.db"), filepath.Join(dir, "text.db")
	ok(must(store.Open(t.Context(), "sqlite:"+later)).Close())
	if mode := must(os.Stat(later)).Mode(); mode != 0o600 {
		t.Errorf("the file's mode is %v", mode)
	}
	db := must(sql.Open("sqlite", later))
	must(db.Exec(`INSERT INTO statelock_migrations (version_id, is_applied) VALUES (999, TRUE)`))
	ok(db.Close())
	notes := bytes.Repeat([]byte("notes\n"), 100)
	ok(os.WriteFile(text, notes, 0o600))

	for address, want := range map[string]string{
		"sqlite:" + later: "upgrade Statelock", "sqlite:" + text: "not a database", "sqlite:": "sqlite:PATH", "mysql://u:hunter2@db/x": "postgres://",
		"postgres://u:hunter2%@/x": "not a valid", "postgres://u:hunter2@/x?host=" + dir: "connect",
	} {
		if _, err := store.Open(t.Context(), address); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", address, err, want)
		}
	}
	if !bytes.Equal(must(os.ReadFile(text)), notes) {
		t.Error("a file that is no database was changed")
	}
}
