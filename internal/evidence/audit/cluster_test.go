package audit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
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
	down    error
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
	return errors.Join(err, b.down)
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
	return sizes, b.down
}

// Two replicas with one key, each with a folder of its own. The auditor asks the near one.
type replicas struct {
	*testing.T
	near, far *evidence.Store
	index     *store.Store
	bucket    *memoryBucket
	cluster   *Cluster
}

func startReplicas(t *testing.T) *replicas {
	r, must := &replicas{T: t, bucket: &memoryBucket{}}, Must(t)
	key, err := signed.NewKey("")
	must(err)
	r.near, r.far = openReplica(t, t.TempDir(), key), openReplica(t, t.TempDir(), key)
	r.index, err = store.Open(t.Context(), "sqlite:"+filepath.Join(t.TempDir(), "state.db"))
	must(err)
	t.Cleanup(func() { _ = r.index.Close() })
	r.cluster, err = NewCluster(r.near, r.index, r.bucket, slog.New(slog.DiscardHandler))
	must(err)
	return r
}

func openReplica(t *testing.T, dir string, key *signed.Key) *evidence.Store {
	s, err := evidence.Open(dir, evidence.Options{Key: key, Replica: true})
	Must(t)(err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

// begin starts a session with one click.
func (r *replicas) begin(on *evidence.Store, id string) (end func()) {
	Must(r)(r.index.BeginSession(r.Context(), store.Session{ID: id, TenantID: "acme", AgentID: "clerk", StartedAt: time.Now()}))
	s := Begin(r.T, on, id)
	Click(r.T, s, 1)
	return func() { Must(r)(errors.Join(s.Close(), r.index.EndSession(r.Context(), id, store.Closed, time.Now()))) }
}

func (r *replicas) deliver() {
	for _, s := range []*evidence.Store{r.far, r.near} {
		Must(r)(s.Spool("bucket", r.bucket).Deliver(r.Context(), s.Head()))
	}
}

func (r *replicas) lists(q Query, want string) {
	r.Helper()
	filter, err := q.Filter()
	Must(r)(err)
	sessions, err := r.cluster.Sessions(r.Context(), filter)
	Must(r)(err)
	var got []string
	for s := range sessions {
		got = append(got, fmt.Sprintf("%s:%s:%d%s", s.ID, s.Outcome, s.Steps, map[bool]string{true: ":elsewhere"}[s.Elsewhere]))
	}
	if strings.Join(got, " ") != want {
		r.Errorf("%+v lists %v, want %s", q, got, want)
	}
}

func (r *replicas) verifies(id string, want verify.Status) *Folder {
	r.Helper()
	folder, err := r.cluster.Holding(r.Context(), "acme", id)
	Must(r)(err)
	report, err := folder.Verify("acme", id)
	Must(r)(err)
	if report.OK == (want == verify.Altered) || report.Sessions[0].Status != want {
		r.Errorf("%s is %s, want %s: %v", id, report.Sessions[0].Status, want, report.Faults)
	}
	return folder
}

func TestAReplicaShowsAnothersSessions(t *testing.T) {
	r, must, acme := startReplicas(t), Must(t), Query{Tenant: "acme"}
	r.begin(r.far, "a")()
	r.begin(r.near, "b")()
	end := r.begin(r.far, "c")
	r.lists(acme, "c:running:0:elsewhere b:completed:1 a:completed:0:elsewhere")
	r.deliver()
	r.lists(acme, "c:running:0:elsewhere b:completed:1 a:completed:1")
	r.lists(Query{Tenant: "acme", Search: "inv-1"}, "b:completed:1 a:completed:1")
	if _, err := r.cluster.Holding(t.Context(), "acme", "c"); !errors.Is(err, ErrElsewhere) {
		t.Errorf("a running session: %v", err)
	}

	// A lost cursor has the log sent again in one part, which overlaps those that were copied.
	end()
	must(os.RemoveAll(filepath.Join(r.far.Dir(), "spool")))
	r.deliver()
	r.bucket.down = errors.New("the bucket is down")
	r.lists(acme, "c:completed:0:elsewhere b:completed:1 a:completed:1")
	r.bucket.down = nil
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
		if _, err := r.cluster.Session(t.Context(), "globex", id); !errors.Is(err, ErrNotFound) {
			t.Errorf("another tenant opens %q: %v", id, err)
		}
	}

	r.bucket.objects.Store("sessions/a/journal.jsonl", []byte("{}\n"))
	r.verifies("a", verify.Altered)
	_, err = r.far.Expire(time.Now().Add(time.Hour))
	must(err)
	r.deliver()
	r.lists(acme, "c:removed:0 b:completed:1 a:removed:0")
	r.verifies("c", verify.Removed)
}

func TestWithoutABucketAReplicaListsWhatTheDatabaseKnows(t *testing.T) {
	r := startReplicas(t)
	r.cluster.others = nil
	r.begin(r.far, "a")()
	Must(t)(r.index.PutViolation(t.Context(), store.Violation{SessionID: "a"}, "deny", 1, time.Now()))
	r.lists(Query{Tenant: "acme", Rule: "deny"}, "a:blocked:0:elsewhere")
	if s, err := r.cluster.Session(t.Context(), "acme", "a"); err != nil || !s.Elsewhere {
		t.Errorf("got %+v, %v", s, err)
	}
}

func TestAReplicaKeepsALogOfItsOwn(t *testing.T) {
	r := startReplicas(t)
	origin := r.far.Head().Origin
	Must(t)(r.far.Close())
	if again := openReplica(t, r.far.Dir(), r.far.Key()).Head().Origin; again != origin || origin == r.near.Head().Origin {
		t.Errorf("its log was %s and is %s, and the other's is %s", origin, again, r.near.Head().Origin)
	}
}
