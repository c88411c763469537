package evidence_test

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/statelock/statelock/internal/evidence"
	. "github.com/statelock/statelock/internal/evidence/evidencetest"
	"github.com/statelock/statelock/internal/evidence/signed"
	"github.com/statelock/statelock/internal/evidence/verify"
)

// crashed returns a copy of a folder, which is what the death of its server would leave.
func crashed(t *testing.T, store *evidence.Store) string {
	dir := t.TempDir()
	Must(t)(os.CopyFS(dir, os.DirFS(store.Dir())))
	return dir
}

func wantStatuses(t *testing.T, dir, want string) *verify.Report {
	t.Helper()
	report, err := verify.Path(dir, verify.Options{})
	Must(t)(err)
	if got := Statuses(report); got != want || report.OK == strings.Contains(want, "altered") {
		t.Fatalf("got %s, want %s; faults: %v", got, want, report.Faults)
	}
	return report
}

func TestACrashIsReportedAndThenSealed(t *testing.T) {
	// The bubble's clock stands still, so that no checkpoint comes unasked.
	synctest.Test(t, func(t *testing.T) {
		must, store := Must(t), Open(t, t.TempDir(), nil)
		s := Begin(t, store, "a")
		Click(t, s, 1)
		must(s.Checkpoint())
		Click(t, s, 2)
		must(s.Flush())
		wantStatuses(t, store.Dir(), "a:running")

		dir := crashed(t, store)
		must(os.RemoveAll(dir + "/sessions/a/action-0002"))
		journal, err := os.OpenFile(dir+"/sessions/a/journal.jsonl", os.O_APPEND|os.O_WRONLY, 0)
		must(err)
		_, err = journal.WriteString(`{"type":"intent","seq`)
		must(errors.Join(err, journal.Close()))
		if note := wantStatuses(t, dir, "a:interrupted").Sessions[0].Note(); !strings.Contains(note, "not signed, wholly or in part: journal.jsonl") {
			t.Error(note)
		}
		if strict, _ := verify.Path(dir, verify.Options{Strict: true}); strict.OK {
			t.Error("an interrupted session passed as strict")
		}

		must(Open(t, dir, store.Key()).Recover())
		if sealed := wantStatuses(t, dir, "a:interrupted").Sessions[0]; sealed.Sealed.IsZero() || sealed.Records != 2 {
			t.Errorf("%+v", sealed)
		}
		rebuilt, err := os.ReadFile(dir + "/sessions/a/action-0002/context.json")
		if must(err); !strings.Contains(string(rebuilt), "INV-2") || strings.Contains(string(rebuilt), `"finished_at": null`) {
			t.Errorf("rebuilt as %s", rebuilt)
		}
		must(os.Truncate(dir+"/sessions/a/network.jsonl", 10))
		wantStatuses(t, dir, "a:altered")
	})
}

func TestACrashWhileASignedRecordIsReplaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		must, store := Must(t), Open(t, t.TempDir(), nil)
		s := Begin(t, store, "a")
		const record = "/sessions/a/action-0001/context.json"
		must(errors.Join(s.Record(Intent(1), true), s.Checkpoint()))
		old, err := os.ReadFile(store.Dir() + record)
		must(errors.Join(err, s.Finish(evidence.Outcome{Sequence: 1}), s.Flush()))

		dir := crashed(t, store)
		must(errors.Join(os.Rename(dir+record, dir+record+signed.NextSuffix), os.WriteFile(dir+record, append(old, ' '), 0o600)))
		wantStatuses(t, dir, "a:altered")
		must(os.WriteFile(dir+record, old, 0o600))
		wantStatuses(t, dir, "a:interrupted")
		must(Open(t, dir, store.Key()).Recover())
		wantStatuses(t, dir, "a:interrupted")

		// Once the session has gone on, the old version is a rollback.
		must(errors.Join(s.Close(), os.WriteFile(store.Dir()+record, old, 0o600)))
		wantStatuses(t, store.Dir(), "a:altered")
	})
}

func TestRecoverySurvivesWhatACrashLeaves(t *testing.T) {
	const record = "/action-0001/context.json"
	appending := func(lines string) func(string) error {
		return func(dir string) error {
			journal, err := os.ReadFile(dir + "/journal.jsonl")
			return errors.Join(err, os.WriteFile(dir+"/journal.jsonl", append(journal, lines...), 0o600))
		}
	}
	for name, leave := range map[string]func(dir string) error{
		"parameters without a bound": appending(`{"type":"intent","sequence":2,"method":"A.b","params":{"a":` + evidence.Nested(2_500_000) +
			`},"verdict":{"decision":"block"}}` + "\n" + `{"type":"outcome","sequence":2}` + "\n"),
		"zeros from a power cut":    appending("\x00\x00\x00\n\x00"),
		"a folder with no file yet": func(dir string) error { return os.Mkdir(dir+"/files", 0o700) },
		"a record that the journal lost": func(dir string) error {
			return errors.Join(os.Mkdir(dir+"/action-0002", 0o700), os.WriteFile(dir+"/action-0002/context.json.7.tmp", nil, 0o600))
		},
		"part of a third version": func(dir string) error { return os.WriteFile(dir+record+signed.NextSuffix, []byte("{"), 0o600) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				must, store := Must(t), Open(t, t.TempDir(), nil)
				s := Begin(t, store, "a")
				must(errors.Join(s.Record(Intent(1), true), s.Checkpoint(), s.Finish(evidence.Outcome{Sequence: 1}), s.Flush()))
				dir := crashed(t, store)
				must(errors.Join(leave(dir+"/sessions/a"), Open(t, dir, store.Key()).Recover()))
				if report := wantStatuses(t, dir, "a:interrupted"); report.Sessions[0].Sealed.IsZero() || report.Bytes > 6<<20 {
					t.Errorf("%+v", report)
				}
			})
		})
	}
}

func TestABusyFolderRaisesNoAlarm(t *testing.T) {
	must, store := Must(t), Open(t, t.TempDir(), nil)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for _, id := range strings.Split("abcdefgh", "") {
			s := Begin(t, store, id)
			for n := 1; n <= 5; n++ {
				must(errors.Join(s.Record(Intent(n), false), s.Checkpoint(), s.Finish(evidence.Outcome{Sequence: n})))
			}
			must(s.Close())
			if id == "d" {
				_, err := store.Expire(time.Now())
				must(err)
			}
		}
	}()
	for busy := true; busy; {
		select {
		case <-done:
			busy = false
		default:
		}
		if report, err := verify.Path(store.Dir(), verify.Options{}); err != nil || !report.OK {
			<-done
			t.Fatal(report.Faults, err)
		}
	}
}

func TestServersShareAFolder(t *testing.T) {
	first := Open(t, t.TempDir(), nil)
	second := Open(t, first.Dir(), first.Key())
	running := Begin(t, first, "a")
	WholeSession(t, second, "b", 1)
	Must(t)(errors.Join(second.Recover(), running.Close()))
	wantStatuses(t, first.Dir(), "a:whole b:whole")

	Must(t)(errors.Join(os.RemoveAll(first.Head().Dir), os.RemoveAll(running.Dir())))
	if report, _ := verify.Path(first.Dir(), verify.Options{}); report.OK {
		t.Error("a server's log went missing with its sessions, unnoticed")
	}
	if _, err := first.Begin(evidence.Identity{SessionID: "c"}); err == nil || first.Used("c") {
		t.Errorf("a session began without a server's log: %v", err)
	}
}

func TestServersThatStartTogetherEachGetALog(t *testing.T) {
	dir := t.TempDir()
	key, err := signed.NewKey("")
	Must(t)(err)
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() { Open(t, dir, key) })
	}
	wg.Wait()
	if report := wantStatuses(t, dir, ""); len(report.Servers) != 4 {
		t.Errorf("%d logs", len(report.Servers))
	}
}

// A folderSink fails the Put that fuse counts down to.
type folderSink struct {
	dir  string
	fuse atomic.Int32
}

func (f *folderSink) Put(_ context.Context, name string, data io.Reader, _ int64) error {
	if f.fuse.Add(-1) == 0 {
		return errors.New("the sink is down")
	}
	content, err := io.ReadAll(data)
	return errors.Join(err, os.MkdirAll(filepath.Dir(filepath.Join(f.dir, name)), 0o700), os.WriteFile(filepath.Join(f.dir, name), content, 0o600))
}

func TestASinkGetsEverythingWhicheverPutFails(t *testing.T) {
	for failing := int32(1); ; failing++ {
		must, store, sink := Must(t), Open(t, t.TempDir(), nil), &folderSink{dir: t.TempDir()}
		must(store.Spool("copy", sink).Deliver(t.Context(), store.Head()))
		WholeSession(t, store, "a", 1)
		running := Begin(t, store, "b")
		sink.fuse.Store(failing)
		if store.Spool("copy", sink).Deliver(t.Context(), store.Head()) == nil {
			wantStatuses(t, sink.dir, "a:whole b:interrupted")
			return
		}
		must(running.Close())
		must(store.Spool("copy", sink).Deliver(t.Context(), store.Head()))
		wantStatuses(t, sink.dir, "a:whole b:whole")
	}
}

func TestRetentionLeavesATraceAndWaitsForTheSink(t *testing.T) {
	must, store, sink := Must(t), Open(t, t.TempDir(), nil), &folderSink{dir: t.TempDir()}
	spool := store.Spool("copy", sink)
	WholeSession(t, store, "old", 1)
	WholeSession(t, store, "stolen", 1)
	Begin(t, store, "running")
	limit := time.Now()
	WholeSession(t, store, "young", 1)
	if removed, err := store.Expire(limit, spool); removed != 0 || err != nil {
		t.Fatalf("removed %d sessions that the sink lacks: %v", removed, err)
	}
	must(errors.Join(spool.Deliver(t.Context(), store.Head()), os.RemoveAll(store.Dir()+"/sessions/stolen")))
	if removed, err := store.Expire(limit, spool); removed != 1 || err == nil || store.Used("old") {
		t.Fatalf("removed %d: %v", removed, err)
	}
	wantStatuses(t, store.Dir(), "old:removed running:running stolen:altered young:whole")
	must(spool.Deliver(t.Context(), store.Head()))
	wantStatuses(t, sink.dir, "old:whole running:interrupted stolen:whole young:whole")
}

func TestAFollowerCatchesUpAndHasTheLastWord(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := Open(t, t.TempDir(), nil)
		ctx, stop := context.WithCancel(t.Context())
		var seen atomic.Int64
		var reports []error
		up := time.Now().Add(20 * time.Second)
		done := make(chan struct{})
		go func() {
			defer close(done)
			store.Follow(ctx, func(_ context.Context, head evidence.Head) error {
				if time.Now().Before(up) {
					return io.ErrClosedPipe
				}
				seen.Store(head.Size)
				return nil
			}, func(err error) { reports = append(reports, err) })
		}()
		WholeSession(t, store, "a", 1)
		time.Sleep(time.Minute)
		if seen.Load() != store.Head().Size {
			t.Error("it did not catch up")
		}
		WholeSession(t, store, "b", 1)
		stop()
		<-done
		if seen.Load() != store.Head().Size || len(reports) != 2 || reports[1] != nil {
			t.Errorf("saw %d entries, and reported %v", seen.Load(), reports)
		}
	})
}
