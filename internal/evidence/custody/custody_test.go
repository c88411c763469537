package custody

import (
	"archive/zip"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/evidence/audit"
	. "github.com/statelock/statelock/internal/evidence/evidencetest"
	"github.com/statelock/statelock/internal/evidence/signed"
	"github.com/statelock/statelock/internal/evidence/verify"
	"github.com/statelock/statelock/internal/evidence/witness"
	"github.com/statelock/statelock/internal/store"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var quiet = slog.New(slog.DiscardHandler)

// A folderBucket is an evidence.Sink, and as much of a Bucket as a Keeper uses.
type folderBucket struct {
	audit.Bucket
	dir string
	// unread is what every Get fails with, if it is set.
	unread error
}

func (b folderBucket) Put(_ context.Context, name string, data io.Reader, _ int64) error {
	file := filepath.Join(b.dir, name)
	return errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, must(io.ReadAll(data)), 0o600))
}

func (b folderBucket) Get(_ context.Context, name string, w io.Writer) error {
	data, err := fs.ReadFile(os.DirFS(b.dir), name)
	if b.unread != nil {
		return b.unread
	}
	must(w.Write(data))
	return err
}

// A site is what outlives a server. Without a database, each start has a new one.
type site struct {
	t                              *testing.T
	dir, database, bucket, witness string
	key                            *signed.Key
	replica                        bool
	unread                         error
}

func newSite(t *testing.T) site { return site{t: t, dir: t.TempDir(), key: must(signed.NewKey(""))} }

func newDatabase(t *testing.T) string { return "sqlite:" + filepath.Join(t.TempDir(), "state.db") }

// remember gives the site something outside its folder that can tell of a rollback.
func (s *site) remember(source string) {
	switch source {
	case "database":
		s.database = newDatabase(s.t)
	case "bucket":
		s.bucket = s.t.TempDir()
	default:
		s.witness = newWitness(s.t, s.key.Public)
	}
}

func newWitness(t *testing.T, logKeys ...string) string {
	key := must(signed.NewKey(""))
	web := httptest.NewServer(must(witness.NewServer(t.TempDir(), key, must(signed.NewTrust(logKeys...)), quiet)))
	t.Cleanup(web.Close)
	return key.Witness().String() + "@" + web.URL
}

type server struct {
	*Keeper
	stop func()
}

func (s site) start() server { return must(s.tryStart()) }

func (s site) tryStart() (server, error) {
	ctx, cancel := context.WithCancel(context.Background())
	k := &Keeper{Log: quiet, DB: must(store.Open(ctx, cmp.Or(s.database, newDatabase(s.t)))), departed: map[string]*departed{}}
	var taken []string
	for _, l := range must(k.DB.Logs(ctx)) {
		taken = append(taken, l.Name)
	}
	k.Evidence = must(evidence.Open(s.dir, evidence.Options{Key: s.key, Replica: s.replica, Taken: taken}))
	k.Cluster = must(audit.NewCluster(k.Evidence, k.DB, nil, quiet))
	if s.bucket != "" {
		k.Sink, k.Bucket = folderBucket{dir: s.bucket}, folderBucket{dir: s.bucket, unread: s.unread}
	}
	if s.witness != "" {
		k.Witnesses = []*witness.Client{must(witness.Parse(s.witness))}
	}
	must(0, errors.Join(k.DB.Join(ctx, store.Replica{Name: k.DB.ID(), Log: k.Evidence.LogName()}, time.Now()), k.Cluster.Start(ctx)))
	err := k.Start(ctx, func(store.Replica) bool { return false })
	done := make(chan struct{})
	go func() { k.Cluster.Run(ctx); close(done) }()
	stop := func() {
		if ctx.Err() == nil {
			cancel()
			<-done
			must(0, errors.Join(k.DB.Leave(context.Background()), k.DB.Close(), k.Evidence.Close()))
		}
	}
	s.t.Cleanup(stop)
	return server{k, stop}, err
}

func (s server) deliver(t *testing.T) (err error) {
	for _, r := range append(s.witnesses(), s.sinks()...) {
		err = errors.Join(err, r.deliver(t.Context(), s.Evidence.Head()))
	}
	return errors.Join(err, s.Cluster.Refresh(t.Context()))
}

func (s server) run(t *testing.T, id string) {
	WholeSession(t, s.Evidence, id, 1)
	must(0, s.deliver(t))
}

func (s server) outcomes(t *testing.T) (list string) {
	must(0, s.Cluster.Refresh(t.Context()))
	for _, row := range must(s.DB.Summaries(t.Context(), store.Filter{Limit: 99})) {
		list += row.ID + ":" + row.Outcome + " "
	}
	return list
}

func copyOf(t *testing.T, dir string) string {
	copied := t.TempDir()
	must(0, os.CopyFS(copied, os.DirFS(dir)))
	return copied
}

func restore(dir, from string) {
	must(0, errors.Join(os.RemoveAll(dir), os.CopyFS(dir, os.DirFS(from))))
}

func verified(dir string, opts verify.Options) string {
	r := must(verify.Path(dir, opts))
	return fmt.Sprint(Statuses(r), " ", r.Faults, r.Losses, r.Elsewhere)
}

func want(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("got %s, want %s", got, part)
		}
	}
}

func TestARollbackHaltsTheServerUntilItIsUndoneOrAcknowledged(t *testing.T) {
	for _, source := range []string{"database", "bucket", "witness"} {
		t.Run(source, func(t *testing.T) {
			s := newSite(t)
			s.remember(source)
			first := s.start()
			first.run(t, "kept")
			older, log := copyOf(t, s.dir), first.Evidence.LogName()
			first.run(t, "lost")
			first.stop()
			newest := copyOf(t, s.dir)

			s.database = cmp.Or(s.database, newDatabase(t))
			// By its third start the older log has as many entries as the true one had.
			restore(s.dir, older)
			for range 4 {
				again := s.start()
				if _ = again.deliver(t); again.Halted() != log || again.Unacknowledged() != 1 {
					t.Fatal("the rollback went unnoticed")
				}
				again.stop()
			}
			restore(s.dir, newest)
			undone := s.start()
			if undone.Halted() != "" || undone.deliver(t) != nil {
				t.Fatal("the newest copy is refused")
			}
			want(t, undone.outcomes(t), "lost:completed kept:completed")
			undone.stop()

			restore(s.dir, older)
			last := s.start()
			want(t, last.outcomes(t), "lost:missing kept:completed")
			must(last.DB.Acknowledge(t.Context(), log, "Sam says why"))
			if must(0, last.Check(t.Context())); last.Halted() != "" || last.Evidence.LogName() == log {
				t.Fatal("it does not go on in a new log")
			}
			last.run(t, "next")
			last.takeOver(t.Context())
			last.stop()
			want(t, verified(s.dir, verify.Options{}), "kept:whole next:whole [] ", "was rolled back", "Sam says why")
			want(t, verified(s.dir, verify.Options{Strict: true}), "acknowledged a loss")
			if source == "bucket" {
				want(t, verified(s.bucket, verify.Options{}), "kept:whole lost:whole next:whole [] ")
			}
			if again := s.start(); again.Halted() != "" || again.Evidence.LogName() != last.Evidence.LogName() {
				t.Error("the next start does not go on in the new log")
			} else {
				want(t, again.outcomes(t), "next:completed lost:missing kept:completed")
			}
		})
	}
}

func TestASessionThatARollbackCutOffIsNoCrash(t *testing.T) {
	for _, source := range []string{"database", "bucket", "witness"} {
		t.Run(source, func(t *testing.T) {
			s := newSite(t)
			s.remember(source)
			first := s.start()
			first.run(t, "kept")
			cut := Begin(t, first.Evidence, "cut")
			Click(t, cut, 1)
			must(0, cut.Flush())
			older, log := copyOf(t, s.dir), first.Evidence.LogName()
			Click(t, cut, 2)
			must(0, errors.Join(cut.Close(), first.deliver(t)))
			first.stop()
			newest := copyOf(t, s.dir)

			restore(s.dir, older)
			s.database = cmp.Or(s.database, newDatabase(t))
			says := func(on server) {
				t.Helper()
				must(0, errors.Join(on.Evidence.Recover(), on.Cluster.Refresh(t.Context())))
				want(t, verified(s.dir, verify.Options{}), "cut:rolled_back kept:whole [] ")
				folder := must(on.Cluster.Holding(t.Context(), "acme", "cut"))
				want(t, must(folder.Result("acme", "cut")).Problem, "rolled back")
				if r := must(must(on.Cluster.Holding(t.Context(), "acme", "kept")).Result("acme", "kept")); r.Problem != "" {
					t.Error(r.Problem)
				}
				bundle, _, err := folder.Bundle("acme", "cut")
				file := must(os.Create(filepath.Join(t.TempDir(), "cut.zip")))
				bundle.Key = s.key
				must(0, errors.Join(err, bundle.Write(file), file.Close()))
				want(t, verified(file.Name(), verify.Options{}), "cut:rolled_back [] ")
				archive := must(zip.OpenReader(file.Name()))
				defer archive.Close()
				want(t, string(must(fs.ReadFile(archive, "report.html"))), "may lack records")
			}
			again := s.start()
			says(again)
			again.stop()

			restore(s.dir, newest)
			s.start().stop()
			if text := must(os.ReadFile(filepath.Join(s.dir, "servers", log, signed.LogFile))); strings.Contains(string(text), signed.TypeRollback) {
				t.Error("the true log tells of a rollback")
			}

			restore(s.dir, older)
			again = s.start()
			must(0, again.Evidence.Recover())
			must(again.DB.Acknowledge(t.Context(), log, "Sam says why"))
			must(0, again.Check(t.Context()))
			says(again)
			again.stop()
			s.database, s.bucket, s.witness = "", "", ""
			says(s.start())
		})
	}
}

func TestARollbackOnAnyReplicaHoldsRetentionInTheDatabase(t *testing.T) {
	s := newSite(t)
	s.database, s.replica = newDatabase(t), true
	other := s
	other.dir = t.TempDir()
	first := s.start()
	older, log := copyOf(t, s.dir), first.Evidence.LogName()
	first.run(t, "lost")
	must(0, first.DB.PutViolation(t.Context(), store.Violation{SessionID: "lost"}, "deny", 9, time.Now()))
	first.stop()
	restore(s.dir, older)
	halted := s.start()
	keeps := func(on server) bool {
		on.RetentionDays = -1
		on.sweep(t.Context())
		_, err := on.DB.Violation(t.Context(), "lost")
		return err == nil
	}
	if !keeps(halted) || !keeps(other.start()) {
		t.Error("the violation was pruned")
	}
	must(halted.DB.Acknowledge(t.Context(), log, "Sam says why"))
	if must(0, halted.Check(t.Context())); keeps(halted) {
		t.Error("retention does not go on")
	}
}

func TestANewKeyOfTheSameNameIsNoRollback(t *testing.T) {
	for _, clashed := range []bool{false, true} {
		s := newSite(t)
		next := must(signed.NewKey(s.key.Name()))
		keys := []string{s.key.Public, next.Public}
		s.database, s.witness = newDatabase(t), newWitness(t, keys...)
		client := must(witness.Parse(s.witness))
		first := s.start()
		first.run(t, "a")
		opts := verify.Options{Keys: keys, Checkpoints: map[string][]byte{"kept": first.Evidence.Head().Note}, Witnesses: []*signed.Witness{client.Key}}
		if name := next.ID() + "-1"; clashed {
			// The folder already has two logs of one origin, and the database the witness's objection.
			dir := filepath.Join(s.dir, "servers", name)
			must(0, os.Mkdir(dir, 0o700))
			must(0, must(signed.Create(dir, next.Name(), next, signed.Entry{Type: signed.TypeServer, Server: name})).Close())
			must(0, first.DB.AddLoss(t.Context(), store.Loss{Log: name, Source: "the witness " + client.Key.Name()}))
		}
		first.stop()
		want(t, verified(s.dir, opts), "a:whole [] ")

		s.key = next
		second := s.start()
		second.takeOver(t.Context())
		if second.run(t, "b"); second.Halted() != "" {
			t.Error("a false rollback")
		}
		want(t, verified(s.dir, opts), "a:whole b:whole [] ")

		// A new folder cannot tell which origins are taken.
		s.dir, s.database = t.TempDir(), ""
		_, err := s.tryStart()
		want(t, fmt.Sprint(err), "another key's log", "signing-key --name")
		want(t, verified(s.dir, opts), "that log is not here", "has not countersigned this log")
	}
}

func TestAReplicaNamesOneThatStartsLater(t *testing.T) {
	s := newSite(t)
	s.database, s.replica = newDatabase(t), true
	other := s
	other.dir = t.TempDir()
	first, later := s.start(), other.start()
	later.stop()
	first.run(t, "a")
	want(t, verified(s.dir, verify.Options{AllReplicas: true}), later.Evidence.LogName()+": this server's log is missing")
}

func TestABucketThatFailsToAnswerKeepsTheTrueLog(t *testing.T) {
	s := newSite(t)
	s.bucket, s.unread = t.TempDir(), fs.ErrPermission
	first := s.start()
	first.run(t, "kept")
	older := copyOf(t, s.dir)
	first.run(t, "lost")
	first.stop()

	restore(s.dir, older)
	s.unread = errors.New("try later")
	again := s.start()
	want(t, fmt.Sprint(again.deliver(t)), "try later")
	want(t, verified(s.bucket, verify.Options{}), "kept:whole lost:whole [] ")
	again.Bucket = folderBucket{dir: s.bucket}
	if _ = again.deliver(t); again.Halted() == "" {
		t.Error("the rollback went unnoticed")
	}
}

func TestAnEmptiedFolderNamesItsMissingLog(t *testing.T) {
	for _, replica := range []bool{false, true} {
		s := newSite(t)
		s.database, s.replica = newDatabase(t), replica
		other := s
		other.dir = t.TempDir()
		peer, first := other.start().Evidence.LogName(), s.start()
		first.run(t, "lost")
		first.stop()
		log := first.Evidence.LogName()
		want(t, verified(s.dir, verify.Options{Strict: true}), "lost:whole [] [] ["+peer+"]")
		want(t, verified(s.dir, verify.Options{AllReplicas: true}), peer+": this server's log is missing")

		restore(s.dir, t.TempDir())
		again := s.start()
		again.run(t, "next")
		want(t, verified(s.dir, verify.Options{}), "next:whole [servers/"+log+": this server's log is missing]")
		want(t, again.outcomes(t), "next:completed lost:missing")
		if again.Halted() != "" || again.Unacknowledged() != 1 {
			t.Error("a missing log is counted, and halts nothing")
		}
		must(again.DB.Acknowledge(t.Context(), log, "Sam says why"))
		must(0, again.Check(t.Context()))
		want(t, verified(s.dir, verify.Options{}), "next:whole [] ", "Sam says why")
	}
}

func TestNothingIsLeftBehind(t *testing.T) {
	s := newSite(t)
	s.database, s.replica = newDatabase(t), true
	earlier := s
	earlier.key = must(signed.NewKey(""))
	old := earlier.start()
	old.run(t, "earlier-key")
	old.stop()
	departed, stays := s.start(), s.start()
	departed.run(t, "departed")
	stays.run(t, "own")
	killed := Begin(t, departed.Evidence, "killed")
	Click(t, killed, 1)
	must(0, killed.Flush())
	// A copy has no server's locks, as after a crash of all of them.
	crashed := copyOf(t, s.dir)
	must(0, killed.Close())
	departed.stop()
	stays.stop()
	s.dir, s.database, s.bucket = crashed, newDatabase(t), t.TempDir()

	heir := s.start()
	must(0, errors.Join(heir.Evidence.Recover(), heir.deliver(t)))
	heir.takeOver(t.Context())
	trusting := verify.Options{Keys: []string{s.key.Public, earlier.key.Public}}
	for _, dir := range []string{s.dir, s.bucket} {
		want(t, verified(dir, trusting), "departed:whole earlier-key:whole killed:interrupted own:whole [] ")
	}
	must(0, heir.Cluster.Refresh(t.Context()))
	if _, _, err := must(heir.Cluster.Holding(t.Context(), "acme", "killed")).Bundle("acme", "killed"); err != nil {
		t.Errorf("the killed session cannot be exported: %v", err)
	}

	must(0, heir.DB.PutViolation(t.Context(), store.Violation{SessionID: "own"}, "deny", 9, time.Now()))
	heir.RetentionDays = -1
	for range 2 {
		clear(heir.departed)
		heir.sweep(t.Context())
		heir.takeOver(t.Context())
		must(0, heir.deliver(t))
		want(t, verified(s.dir, trusting), "departed:removed earlier-key:removed killed:removed own:removed [] ")
	}
	if _, err := heir.DB.Violation(t.Context(), "own"); err == nil || len(must(os.ReadDir(s.dir+"/sessions"))) > 0 {
		t.Error("a violation or a folder is left")
	}
	for _, server := range []server{heir, site{t: t, dir: copyOf(t, s.dir), key: s.key}.start(), site{t: t, dir: copyOf(t, s.dir), key: earlier.key}.start()} {
		want(t, server.outcomes(t), "killed:removed own:removed departed:removed earlier-key:removed")
		if found := must(server.DB.Summaries(t.Context(), store.Filter{Search: "inv-1", Limit: 9})); len(found) > 0 {
			t.Errorf("values are left: %v", found)
		}
	}
}

func TestAForgedLogHasNoRecentSessionRemoved(t *testing.T) {
	s := newSite(t)
	server := s.start()
	server.run(t, "recent")
	end, _, err := signed.OwnCheckpoint(signed.Dir(s.dir + "/sessions/recent"))
	must(0, errors.Join(err, os.Mkdir(s.dir+"/servers/forged-1", 0o700)))
	forger := must(signed.NewKey("forger"))
	must(0, must(signed.Create(s.dir+"/servers/forged-1", "forger", forger, signed.Entry{Type: signed.TypeServer, Server: "forged-1"},
		signed.Entry{Type: signed.TypeEnd, SessionID: "recent", At: time.Now().AddDate(-9, 0, 0), Size: end.Size, Root: end.Root})).Close())
	server.RetentionDays = 1
	if server.takeOver(t.Context()); server.departed["forged-1"].settled == nil || !server.Evidence.Used("recent") {
		t.Error("the session was removed, or the log was not read")
	}
}
