package audit

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/statelock/statelock/internal/evidence"
	. "github.com/statelock/statelock/internal/evidence/evidencetest"
	"github.com/statelock/statelock/internal/evidence/signed"
	"github.com/statelock/statelock/internal/evidence/verify"
	"github.com/statelock/statelock/internal/store"
)

// A memoryBucket is an evidence.Sink and a Bucket.
type memoryBucket struct {
	objects sync.Map
}

func (b *memoryBucket) Put(_ context.Context, name string, data io.Reader, _ int64) error {
	content, err := io.ReadAll(data)
	b.objects.Store(name, content)
	return err
}

func (b *memoryBucket) Get(_ context.Context, name string, w io.Writer) error {
	content, ok := b.objects.Load(name)
	if !ok {
		return fs.ErrNotExist
	}
	_, err := w.Write(content.([]byte))
	return err
}

func (b *memoryBucket) List(_ context.Context, prefix string, deep bool) (map[string]int64, error) {
	sizes := map[string]int64{}
	for name, content := range b.objects.Range {
		if rest, ok := strings.CutPrefix(name.(string), prefix); ok && deep {
			sizes[prefix+rest] = int64(len(content.([]byte)))
		} else if ok {
			sizes[prefix+strings.SplitAfter(rest, "/")[0]] = int64(len(content.([]byte)))
		}
	}
	return sizes, nil
}

// Two replicas with one key, each with a folder of its own. The auditor asks the near one.
type replicas struct {
	*testing.T
	near, far *replica
	database  string
	bucket    *memoryBucket
}

type replica struct {
	*evidence.Store
	*Cluster
	stop func()
}

func startReplicas(t *testing.T) *replicas {
	r := &replicas{T: t, bucket: &memoryBucket{}, database: "sqlite:" + filepath.Join(t.TempDir(), "state.db")}
	key, err := signed.NewKey("")
	Must(t)(err)
	r.near, r.far = r.start(t.TempDir(), key), r.start(t.TempDir(), key)
	return r
}

func (r *replicas) start(dir string, key *signed.Key) *replica {
	must, folder := Must(r), openReplica(r.T, dir, key)
	db, err := store.Open(r.Context(), r.database)
	must(err)
	cluster, err := NewCluster(folder, db, r.bucket, slog.New(slog.DiscardHandler))
	must(errors.Join(err, db.Join(r.Context(), store.Replica{Name: dir, Log: folder.LogName()}, time.Now()), cluster.Start(r.Context())))
	ctx, cancel := context.WithCancel(r.Context())
	var running sync.WaitGroup
	running.Go(func() { cluster.Run(ctx) })
	stop := sync.OnceFunc(func() {
		cancel()
		running.Wait()
		must(errors.Join(db.Leave(context.Background()), db.Close(), folder.Close()))
	})
	r.Cleanup(stop)
	return &replica{folder, cluster, stop}
}

func openReplica(t *testing.T, dir string, key *signed.Key) *evidence.Store {
	s, err := evidence.Open(dir, evidence.Options{Key: key, Replica: true})
	Must(t)(err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

// begin starts a session with one click.
func (r *replicas) begin(on *replica, id string) (end func()) {
	Must(r)(on.db.BeginSession(r.Context(), store.Session{ID: id, TenantID: "acme", AgentID: "clerk", StartedAt: time.Now(), Log: on.LogName()}))
	s := Begin(r.T, on.Store, id)
	Click(r.T, s, 1)
	return func() {
		Must(r)(s.Close())
		on.Ended(r.Context(), id)
	}
}

func (r *replicas) deliver(from *replica) {
	Must(r)(from.Spool("bucket", r.bucket).Deliver(r.Context(), from.Head()))
}

func (r *replicas) lists(q Query, want string) {
	r.Helper()
	q.Tenant = cmp.Or(q.Tenant, "acme")
	filter, err := q.Filter()
	Must(r)(errors.Join(err, r.near.Refresh(r.Context())))
	var got []string
	for s, err := range r.near.Sessions(r.Context(), filter, func(string) bool { return false }) {
		Must(r)(err)
		got = append(got, fmt.Sprintf("%s:%s:%d%s", s.ID, s.Outcome, s.Steps, map[bool]string{true: ":elsewhere"}[s.Elsewhere]))
	}
	if strings.Join(got, " ") != want {
		r.Errorf("%+v lists %v, want %s", q, got, want)
	}
}

func (r *replicas) verifies(id string, want verify.Status) *Folder {
	r.Helper()
	folder, err := r.near.Holding(r.Context(), "acme", id)
	Must(r)(err)
	report, err := folder.Verify("acme", id)
	Must(r)(err)
	if report.OK == (want == verify.Altered) || report.Sessions[0].Status != want {
		r.Errorf("%s is %s, want %s: %v", id, report.Sessions[0].Status, want, report.Faults)
	}
	return folder
}

func TestAReplicaShowsTheSessionsOfOneThatIsGone(t *testing.T) {
	r, must := startReplicas(t), Must(t)
	r.begin(r.far, "a")()
	r.begin(r.near, "b")()
	end := r.begin(r.far, "c")
	must(r.far.Refresh(t.Context()))
	r.lists(Query{Search: "inv-1"}, "c:running:1 b:completed:1 a:completed:1")
	r.deliver(r.far)
	r.verifies("a", verify.Whole)
	if _, err := r.near.Holding(t.Context(), "acme", "c"); !errors.Is(err, ErrElsewhere) {
		t.Errorf("a running session: %v", err)
	}

	// A lost cursor has the log sent again in one part, which overlaps those that were copied.
	end()
	must(os.RemoveAll(filepath.Join(r.far.Dir(), "spool")))
	r.deliver(r.far)
	r.far.stop()
	bundle, _, err := r.verifies("c", verify.Whole).Bundle("acme", "c")
	must(err)
	var archive bytes.Buffer
	bundle.Key = r.near.Key()
	file := filepath.Join(t.TempDir(), "c.zip")
	must(errors.Join(bundle.Write(&archive), os.WriteFile(file, archive.Bytes(), 0o600)))
	if report, err := verify.Path(file, verify.Options{Keys: []string{r.far.Key().Public}}); err != nil || !report.OK {
		t.Errorf("the bundle: %+v, %v", report, err)
	}

	r.lists(Query{Tenant: "globex"}, "")
	for _, id := range []string{"a", "b", "c", "", "../servers"} {
		if _, err := r.near.Holding(t.Context(), "globex", id); !errors.Is(err, ErrNotFound) {
			t.Errorf("another tenant opens %q: %v", id, err)
		}
	}

	// An empty database gets everything back, from the folder and the bucket.
	r.near.stop()
	r.database += "2"
	r.near = r.start(r.near.Dir(), r.near.Key())
	must(r.near.followBucket(t.Context()))
	r.lists(Query{Search: "inv-1"}, "c:completed:1 b:completed:1 a:completed:1")
	r.bucket.objects.Store("sessions/a/journal.jsonl", []byte("{}\n"))
	r.verifies("a", verify.Altered)
}

func TestTheBucketHasWhatARollbackTook(t *testing.T) {
	r, must, older := startReplicas(t), Must(t), t.TempDir()
	r.begin(r.near, "early")()
	s := Begin(t, r.near.Store, "cut")
	must(errors.Join(s.Flush(), os.CopyFS(older, os.DirFS(r.near.Dir()))))
	Click(t, s, 1)
	must(s.Close())
	r.begin(r.near, "lost")()
	r.deliver(r.near)
	r.near.stop()
	r.near = r.start(older, r.near.Key())
	must(r.near.Recover())
	r.verifies("lost", verify.Whole)
	// The copies go with the scratch folder of a log that is retired.
	must(os.RemoveAll(r.near.others.dir))
	r.verifies("lost", verify.Whole)
	if s, err := r.verifies("cut", verify.Whole).Session("acme", "cut"); err != nil || s.Steps != 1 {
		t.Errorf("%+v, %v", s, err)
	}
	r.near.stop()
	r.bucket = &memoryBucket{}
	r.near = r.start(older, r.near.Key())
	r.verifies("early", verify.Whole)
	r.verifies("cut", verify.RolledBack)
}

func TestTheIndexIsNotBelieved(t *testing.T) {
	r, must, ctx := startReplicas(t), Must(t), t.Context()
	end := r.begin(r.near, "a")
	must(r.near.Refresh(ctx))
	started, err := r.near.db.Summary(ctx, "a")
	must(err)
	dir, early := string(r.near.own.sessionDir("a")), t.TempDir()
	must(os.CopyFS(early, os.DirFS(dir)))
	end()
	r.begin(r.near, "b")()
	if r.verifies("a", verify.Whole).proof == nil {
		t.Error("the whole log was read")
	}

	// Neither another tenant, nor another's entry, nor a hidden end.
	b, err := r.near.db.Summary(ctx, "b")
	must(err)
	b.TenantID, started.Final, started.Outcome = "globex", true, Interrupted
	must(errors.Join(os.RemoveAll(dir), os.CopyFS(dir, os.DirFS(early)), r.near.db.PutSummaries(ctx, b, started)))
	if _, err := r.near.Holding(ctx, "globex", "b"); !errors.Is(err, ErrNotFound) {
		t.Errorf("a row moved a session to another tenant: %v", err)
	}
	r.verifies("a", verify.Altered)
	started.Entry = b.Entry
	must(r.near.db.PutSummaries(ctx, started))
	r.verifies("a", verify.Altered)

	must(os.RemoveAll(dir))
	r.verifies("a", verify.Altered)
	_, err = r.near.db.Reindex(ctx)
	must(err)
	r.lists(Query{}, "b:completed:1 a:missing:0")
}

func TestTheIndexAnswersAsTheFolderDoes(t *testing.T) {
	r, must := startReplicas(t), Must(t)
	r.near.stop()
	r.near = r.start(olderFolder(t), r.far.Key())
	r.begin(r.near, "expired")()
	_, err := r.near.Expire(time.Now())
	must(err)
	for n := range 60 {
		s := Begin(t, r.near.Store, fmt.Sprint("s", n))
		must(errors.Join(s.Record(Intent(n+1), false), s.Close()))
	}
	for deadline := time.Now().Add(time.Minute); !r.near.awaitPass(t.Context()) && time.Now().Before(deadline); {
		time.Sleep(100 * time.Millisecond)
	}
	folder := NewFolder(r.near.Dir())
	defer folder.Close()
	for _, q := range []Query{
		{}, {Search: "inv"}, {Search: "V-1"}, {Search: "s5"}, {Search: "$4,900"}, {Outcome: Blocked}, {Outcome: "unconfirmed"}, {Outcome: Removed},
		{Rule: "require_page_text", Outcome: Blocked}, {Until: "1h"}, {Agent: "clerk", Outcome: Completed},
	} {
		filter, err := q.Filter()
		must(err)
		direct, err := folder.Sessions(t.Context(), filter)
		must(err)
		var got, want []string
		for s := range direct {
			want = append(want, marshal(s))
		}
		for s, err := range r.near.Sessions(t.Context(), filter, nil) {
			must(err)
			got = append(got, marshal(s))
		}
		if len(want) == 0 || !slices.Equal(got, want) {
			t.Errorf("%+v:\n got %v\nwant %v", q, got, want)
		}
	}
}

func TestAStoredSummaryStillReads(t *testing.T) {
	const stored = `{"session_id":"a","agent_id":"clerk","tenant_id":"acme","started_at":"2030-01-01T12:00:00Z","outcome":"blocked",` +
		`"step_count":6,"blocked":5,"unconfirmed":4,"shadow":3,"reviewed":2,"stopped_writes":1,"rules":["deny"]}`
	s := summaryOf(store.Summary{Final: true, JSON: stored, Values: `[["invoice","INV-1"]]`})
	if got := fmt.Sprint(s.Steps, s.Blocks, s.Unconfirmed, s.Shadow, s.Reviewed, s.StoppedWrites, s.Rules, s.values); got != "6 5 4 3 2 1 [deny] [{invoice INV-1 0}]" {
		t.Error(got)
	}
}

func TestAReplicaKeepsALogOfItsOwn(t *testing.T) {
	r := startReplicas(t)
	origin := r.far.Head().Origin
	r.far.stop()
	if again := openReplica(t, r.far.Dir(), r.far.Key()).Head().Origin; again != origin || origin == r.near.Head().Origin {
		t.Errorf("its log was %s and is %s, and the other's is %s", origin, again, r.near.Head().Origin)
	}
}
