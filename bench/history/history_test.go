// Package history measures what must not grow with a server's history. scripts/bench growth runs it.
package history

import (
	"context"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/statelock/statelock/internal/callout/review"
	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/evidence/audit"
	"github.com/statelock/statelock/internal/evidence/custody"
	"github.com/statelock/statelock/internal/evidence/evidencetest"
	"github.com/statelock/statelock/internal/evidence/signed"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/server"
	"github.com/statelock/statelock/internal/server/auth"
	"github.com/statelock/statelock/internal/store"
	"github.com/statelock/statelock/internal/store/storetest"
)

func TestMain(m *testing.M) {
	if flag.Parse(); flag.Lookup("test.bench").Value.String() != "" {
		storetest.Main(m)
	}
}

var sessions = flag.Int("sessions", 200_000, "the size of the long history")

const (
	few = 2_000
	// period is the limit's. All the payments are within it.
	period = 30 * 24 * time.Hour
	key    = "slk_auditor"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var policies = must(policy.Load(policy.File{Name: "policy.yaml", Data: []byte(`
policies:
  - agent_id: clerk
    pre_conditions:
      - {trigger: {request: {url_contains: /pay}}, limit: {sum: request.query.amount, max: 1000000000, per: 720h, name: paid}}
`)}))

// A history is a server with a past: one real session, and then a log entry, a summary and a payment for each further one.
type history struct {
	size          int
	dir, database string
	key           *signed.Key
	// paid is the time of the last payment.
	paid time.Time

	db     *store.Store
	folder *evidence.Store
	url    string
	stop   func()
}

func (h *history) start() {
	ctx, cancel := context.WithCancel(context.Background())
	settings, log := must(config.Load(nil)), slog.New(slog.DiscardHandler)
	h.db, h.folder = must(store.Open(ctx, h.database)), must(evidence.Open(h.dir, evidence.Options{Key: h.key}))
	cluster := must(audit.NewCluster(h.folder, h.db, nil, log))
	keys := must(auth.WithKey("keys.yaml", nil, auth.Identity{Role: auth.Auditor, ID: "auditor", Tenant: "acme"}, auth.HashKey(key)))
	s := server.New(server.Options{
		Settings: settings, Policies: policies, Keys: must(auth.ParseKeys("keys.yaml", keys)), Logger: log, Evidence: h.folder, Store: h.db,
		Cluster: cluster, Custody: &custody.Keeper{Evidence: h.folder, DB: h.db, Cluster: cluster, Log: log}, Reviews: review.NewDesk(h.db, settings, log),
	})
	listeners := must(server.Listen("127.0.0.1", 0))
	leave, served := must(s.Join(ctx, listeners[0].Addr())), make(chan error)
	go func() { served <- s.Serve(ctx, listeners...) }()
	h.url = "http://" + listeners[0].Addr().String()
	h.stop = func() {
		cancel()
		must(0, <-served)
		leave()
		must(0, errors.Join(h.db.Close(), h.folder.Close()))
	}
}

func newHistory(b *testing.B, kind string, size int) *history {
	h := &history{size: size, dir: b.TempDir(), database: storetest.Addresses(b)[kind], key: must(signed.NewKey("")), paid: time.Now()}
	h.start()
	evidencetest.WholeSession(b, h.folder, "real", 3)
	h.get("/audit/sessions", "real")
	head := h.folder.Head()
	h.stop()

	ctx, db := b.Context(), must(store.Open(b.Context(), h.database))
	driver, address := "pgx", h.database
	if file, isFile := strings.CutPrefix(address, "sqlite:"); isFile {
		driver, address = "sqlite", (&url.URL{Scheme: "file", Path: file}).String()
	}
	raw := must(sql.Open(driver, address))
	log := must(signed.Open(head.Dir, h.key, func(int64, signed.Entry) {}))
	if kind == "postgres" {
		must(raw.Exec(`DROP INDEX session_search`))
	}
	for first := 0; first < size; first += 1000 {
		var entries []signed.Entry
		var rows []store.Summary
		for n := first; n < min(first+1000, size); n++ {
			s := store.Session{ID: uuid.NewString(), TenantID: "acme", AgentID: "clerk", StartedAt: h.paid.Add(time.Duration(n-size) * time.Minute), Outcome: store.Completed, Log: head.Name}
			entries = append(entries, signed.Entry{Type: signed.TypeStart, At: s.StartedAt, SessionID: s.ID, AgentID: s.AgentID, TenantID: s.TenantID},
				signed.Entry{Type: signed.TypeEnd, At: s.StartedAt, SessionID: s.ID, Size: 20, Root: tlog.RecordHash([]byte(s.ID))})
			invoice, amount := fmt.Sprintf("inv-%06d", n), fmt.Sprintf("%d.%02d", n*7919%5000, n%100)
			rows = append(rows, store.Summary{
				Session: s, Entry: log.Checkpoint().Size + int64(len(entries)) - 1, Final: true, JSON: `{"step_count":3,"rules":[]}`,
				Texts: []string{invoice, amount}, Values: fmt.Sprintf(`[["amount",%q],["invoice",%q]]`, amount, invoice),
			})
		}
		must(0, errors.Join(log.Append(entries...), db.PutSummaries(ctx, rows...)))
	}
	must(0, db.Advance(ctx, must(db.Logs(ctx))[0], log.Checkpoint().Size, log.Checkpoint().Note))
	must(raw.Exec(fmt.Sprintf(`WITH RECURSIVE numbers (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < %d)
		INSERT INTO reservations (id, tenant_id, agent_id, rule, control, key_sha256, value, session_id, reserved_at)
		SELECT 'r' || n, 'acme', 'clerk', 'limit', 'paid', '', '12.50', 's', %d - CAST(n AS BIGINT) * %d FROM numbers`, size, h.paid.UnixMicro(), h.gap().Microseconds())))
	if kind == "postgres" {
		must(raw.Exec(`CREATE INDEX session_search ON session_values USING GIN (terms) WITH (fastupdate = off)`))
		must(raw.Exec(`VACUUM ANALYZE`)) // As autovacuum would have.
	}
	must(0, errors.Join(log.Close(), raw.Close(), db.Close()))
	h.start()
	b.Cleanup(func() { h.stop() })
	return h
}

// gap is the time between payments, so that one leaves the period as each comes.
func (h *history) gap() time.Duration { return period / time.Duration(h.size) }

func (h *history) get(path, want string) time.Duration {
	request := must(http.NewRequest("GET", h.url+path, nil))
	request.Header.Set("Authorization", "Bearer "+key)
	began := time.Now()
	response, err := http.DefaultClient.Do(request)
	must(0, err)
	defer response.Body.Close()
	body := must(io.ReadAll(response.Body))
	took := time.Since(began)
	if response.StatusCode != http.StatusOK || !strings.Contains(string(body), want) {
		panic(fmt.Sprintf("%s: %d %.300s", path, response.StatusCode, body))
	}
	return took
}

func (h *history) search() time.Duration {
	return h.get("/audit/sessions?search=INV-001234", `"matches":["invoice: inv-001234"]`)
}

func (h *history) pay(tooMuch bool) (time.Duration, []policy.Refusal) {
	clerk, _ := policies.Agent("clerk")
	h.paid = h.paid.Add(h.gap())
	amount := map[bool]string{false: "12.50", true: "1000000000"}[tooMuch]
	claims := clerk.Request(policy.Request{Method: "GET", URL: "https://erp.example/pay?amount=" + amount}, policy.Observation{}, nil).Claims
	began := time.Now()
	refusals := must(store.Ledger{Store: h.db, TenantID: "acme", AgentID: "clerk"}.Reserve(context.Background(), policy.Reservation{Claims: claims, At: h.paid}))
	return time.Since(began), refusals
}

// compare has the two histories take turns, so that noise falls on both alike, and prints the medians.
func compare(title string, rounds int, short, long *history, work func(*history) time.Duration) {
	var times [2][]float64
	for range rounds {
		for i, h := range []*history{short, long} {
			times[i] = append(times[i], work(h).Seconds()*1000)
		}
	}
	a, b := slices.Sorted(slices.Values(times[0]))[rounds/2], slices.Sorted(slices.Values(times[1]))[rounds/2]
	fmt.Printf("%s: %.2f ms with %d sessions against %.2f ms with %d, %.2fx\n", title, b, long.size, a, short.size, b/a)
}

func BenchmarkHistory(b *testing.B) {
	for _, kind := range []string{"sqlite", "postgres"} {
		b.Run(kind, func(b *testing.B) {
			short, long := newHistory(b, kind, few), newHistory(b, kind, *sessions)
			row := func(title string, rounds int, work func(*history) time.Duration) {
				compare(kind+", "+title, rounds, short, long, work)
			}
			row("the list's first page", 101, func(h *history) time.Duration { return h.get("/audit/sessions", `"more":true`) })
			row("a search", 101, (*history).search)
			row("a verification", 101, func(h *history) time.Duration { return h.get("/audit/sessions/real/verification", `"status":"whole"`) })
			row("a bundle", 31, func(h *history) time.Duration { return h.get("/audit/sessions/real/bundle", "report.html") })
			row("what limit adds to a payment", 101, func(h *history) time.Duration { took, _ := h.pay(false); return took })
			for _, h := range []*history{short, long} {
				if _, over := h.pay(true); len(over) != 1 || !strings.HasPrefix(over[0].Total.String(), fmt.Sprint(1_000_000_000+(h.size-1)*25/2)) {
					b.Fatalf("the limit did not add up the history: %+v", over)
				}
			}
			restart := func(h *history) time.Duration {
				h.stop()
				began := time.Now()
				h.start()
				return time.Since(began)
			}
			row("a search after a restart", 7, func(h *history) time.Duration { restart(h); return h.search() })
			row("a start, which checks the whole log", 1, restart)
		})
	}
}
