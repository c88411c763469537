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
		if n := len(must(open().Summaries(t.Context(), store.Filter{Limit: 9}))); n != 3 {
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
		for _, change := range []struct {
			id, outcome, tag, text string
		}{{"a", store.Blocked, "rule deny", "inv-2030-104233"}, {"b", store.Blocked, "rule limit", "müller & söhne"}, {"c", store.Completed, "", "inv-2030-104234"}} {
			m := must(s.Summary(ctx, change.id))
			m.Tags, m.Texts = []string{"stale"}, []string{"stale"}
			ok(s.PutSummaries(ctx, m))
			m.Outcome, m.Tags, m.Texts = change.outcome, []string{change.tag}, []string{change.text}
			ok(s.PutSummaries(ctx, m))
		}

		s = open()
		for _, c := range []struct {
			want string
			store.Filter
		}{
			{"dcba", store.Filter{}}, {"ca", store.Filter{AgentID: "payer"}}, {"ba", store.Filter{Outcome: store.Blocked}}, {"a", store.Filter{Tag: "rule deny"}},
			{"cb", store.Filter{Since: noon.Add(time.Hour), Before: noon.Add(3 * time.Hour)}}, {"", store.Filter{AgentID: "' OR ''='\x00\xff"}},
			{"cba", store.Filter{After: &store.Session{ID: "d", StartedAt: noon.Add(3 * time.Hour)}}}, {"", store.Filter{Tag: "stale"}}, {"", store.Filter{Search: "stale"}},
			{"a", store.Filter{Search: "inv-2030-104233"}}, {"ca", store.Filter{Search: "1042"}}, {"a", store.Filter{Search: "33"}}, {"b", store.Filter{Search: "r & sö"}},
			{"c", store.Filter{Search: "c"}}, {"", store.Filter{Search: `') | !"* OR `}},
		} {
			c.TenantID, c.Limit = "acme", 10
			got := ""
			for _, session := range must(s.Summaries(ctx, c.Filter)) {
				got += session.ID
			}
			if got != c.want {
				t.Errorf("%+v: got %q", c, got)
			}
		}
		// One with more values than the index takes is among the hits of every search.
		large := must(s.Summary(ctx, "d"))
		for n := range 60_000 {
			large.Texts = append(large.Texts, fmt.Sprint(n))
		}
		if ok(s.PutSummaries(ctx, large)); len(must(s.Summaries(ctx, store.Filter{Search: "59999", Limit: 9}))) != 1 {
			t.Error("a large session is not found")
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
			ok(replicas[name].Join(ctx, store.Replica{Name: name, Log: name}, noon))
			must(replicas[name].Serve(ctx, name, "", true))
			ok(replicas[name].Advance(ctx, store.Log{Name: name}, 1, nil))
			ok(replicas[name].BeginSession(ctx, store.Session{ID: name, TenantID: "acme", Log: name}))
		}
		s := open()
		running := func(now time.Time) (ids string) {
			must(s.Sweep(ctx, now))
			for _, session := range must(s.RunningSessions(ctx, "acme", 9)) {
				ids += session.ID + " "
			}
			return ids
		}
		ok(s.Join(ctx, store.Replica{Name: "on another port", Log: "restarted"}, noon))
		if got := running(noon); got != "alive silent " || len(must(s.Replicas(ctx, noon))) != 3 {
			t.Errorf("after a restart: %s", got)
		}
		later := noon.Add(store.Lease + time.Second)
		if alive := replicas["alive"]; must(alive.HasChores(ctx, noon)) || !must(alive.HasChores(ctx, later)) || must(s.Serve(ctx, "silent", "", false)) {
			t.Error("a replica must count as alive for its lease, and no longer")
		}
		ok(replicas["alive"].Beat(ctx, store.Replica{}, noon.Add(store.Lease)))
		if got := running(later); got != "alive " || must(s.Holder(ctx, "acme", "silent")).ID != "" {
			t.Errorf("after the lease: %s", got)
		}
		if !must(s.Serve(ctx, "silent", "", false)) || must(s.Holder(ctx, "acme", "silent")).ID != s.ID() {
			t.Error("its log was not taken over")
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
