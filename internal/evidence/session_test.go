package evidence

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/statelock/statelock/internal/policy"
)

// The id's digits would be redacted anywhere else: its last group passes Luhn.
var identity = Identity{SessionID: "00000000-0000-4000-8000-000000000000", AgentID: "ap_agent", TenantID: "acme"}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func begin(t testing.TB, opts Options) (*Store, *Session) {
	t.Helper()
	store, err := Open(filepath.Join(t.TempDir(), "artifacts"), opts)
	must(t, err)
	s, err := store.Begin(identity)
	must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return store, s
}

func click(sequence int) Intent {
	return Intent{
		Sequence: sequence, Method: "Input.dispatchMouseEvent", Kind: KindMouse,
		Params:  jsontext.Value(`{"type":"mouseReleased","x":10,"y":20.5}`),
		State:   &State{URL: "https://erp.example/pay", Title: "Pay"},
		Verdict: policy.Verdict{Allowed: true},
	}
}

func read(t testing.TB, path ...string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return data
}

// member returns the value at a dotted path of a JSON document.
func member(t testing.TB, data []byte, path string) (value any, found bool) {
	t.Helper()
	must(t, json.Unmarshal(data, &value))
	for name := range strings.SplitSeq(path, ".") {
		object, _ := value.(map[string]any)
		if value, found = object[name]; !found {
			return nil, false
		}
	}
	return value, true
}

func wantRecord(t *testing.T, s *Session, sequence int, want map[string]any) {
	t.Helper()
	data := read(t, s.Dir(), ActionDir(sequence), "context.json")
	for path, value := range want {
		if got, found := member(t, data, path); !found || got != value {
			t.Errorf("action %d: %s = %#v, want %#v", sequence, path, got, value)
		}
	}
}

// everything returns the contents of all the store's files.
func everything(t testing.TB, store *Store) string {
	var all strings.Builder
	must(t, filepath.WalkDir(store.dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			all.Write(read(t, path))
		}
		return err
	}))
	return all.String()
}

func TestASessionIDIsUsedOnce(t *testing.T) {
	store, _ := begin(t, Options{})
	if store.Used("new") || !store.Used(identity.SessionID) {
		t.Error("Used is wrong")
	}
	var wg sync.WaitGroup
	var begun atomic.Int32
	for range 8 {
		wg.Go(func() {
			if s, err := store.Begin(Identity{SessionID: "new"}); err == nil {
				begun.Add(1)
				_ = s.Close()
			} else if !errors.Is(err, ErrUsed) {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if begun.Load() != 1 {
		t.Errorf("%d sessions began with one id", begun.Load())
	}
	for _, id := range []string{"", ".", "..", "../x", "a/b", "a\n", strings.Repeat("a", 129)} {
		if _, err := store.Begin(Identity{SessionID: id}); err == nil || errors.Is(err, ErrUsed) || store.Used(id) {
			t.Errorf("id %q: %v", id, err)
		}
	}
}

func TestOpenNamesTheSetting(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(file, nil, fileMode))
	if _, err := Open(file, Options{}); err == nil || !strings.Contains(err.Error(), "STATELOCK_ARTIFACT_DIR") {
		t.Fatal(err)
	}
}

func TestTheJournalOnlyGrows(t *testing.T) {
	_, s := begin(t, Options{})
	before := read(t, s.Dir(), "journal.jsonl")
	for i, step := range []func() error{
		func() error { return s.Record(click(1), true) },
		func() error { return s.Record(click(2), false) },
		func() error { return s.Finish(Outcome{Sequence: 1, Error: "no such target"}) },
	} {
		must(t, step())
		added, kept := bytes.CutPrefix(read(t, s.Dir(), "journal.jsonl"), before)
		if !kept || bytes.Count(added, []byte("\n")) != 1 {
			t.Fatalf("step %d kept the journal: %v, and added %q", i, kept, added)
		}
		before = append(before, added...)
	}
	for name, err := range map[string]error{
		"a second intent":       s.Record(click(1), true),
		"sequence 0":            s.Record(click(0), true),
		"a second outcome":      s.Finish(Outcome{Sequence: 1}),
		"an outcome of nothing": s.Finish(Outcome{Sequence: 3}),
	} {
		if err == nil {
			t.Errorf("%s was accepted", name)
		}
	}
	must(t, s.Close())
	if s.Record(click(3), true) == nil || !bytes.Equal(before, read(t, s.Dir(), "journal.jsonl")) {
		t.Error("a refused entry was written")
	}
	wantRecord(t, s, 1, map[string]any{"context.browser_error": "no such target", "post_verdict": nil})
}

func TestTheZeroVerdictIsABlock(t *testing.T) {
	_, s := begin(t, Options{})
	must(t, s.Record(Intent{Sequence: 1}, false))
	must(t, s.Flush())
	wantRecord(t, s, 1, map[string]any{
		"verdict.decision": "block", "policy_violation.violation_type": "pre_condition", "context.browser_state.url": nil,
	})
}

func TestScreenshotsComeAtAnyTime(t *testing.T) {
	// B and A are the screenshots, R is Record and F is Finish.
	for _, order := range []string{"BARF", "BRAF", "RBFA", "RFAB", "ARFB"} {
		for _, flush := range []bool{false, true} {
			_, s := begin(t, Options{})
			s.Screenshot(9, Before, []byte("of an action that never comes"))
			for _, step := range order {
				switch step {
				case 'B':
					s.Screenshot(1, Before, []byte("before"))
				case 'A':
					s.Screenshot(1, After, []byte("after"))
				case 'R':
					must(t, s.Record(click(1), false))
				case 'F':
					must(t, s.Finish(Outcome{Sequence: 1, State: &State{Title: "Paid"}}))
				}
				if flush {
					must(t, s.Flush())
				}
			}
			s.Screenshot(1, Before, []byte("a second picture"))
			must(t, s.Close())
			wantRecord(t, s, 1, map[string]any{
				"context.browser_state.screenshot_file":      "screenshot.jpg",
				"context.post_browser_state.screenshot_file": "post-screenshot.jpg",
				"context.post_browser_state.title":           "Paid",
				"verdict.evidence.context.has_screenshot":    true,
			})
			if got := string(read(t, s.Dir(), "action-0001/screenshot.jpg")) + string(read(t, s.Dir(), "action-0001/post-screenshot.jpg")); got != "beforeafter" {
				t.Errorf("%s: stored %q", order, got)
			}
			if _, err := os.Stat(filepath.Join(s.Dir(), "action-0009")); err == nil {
				t.Error("a folder was made for an action with no record")
			}
		}
	}
}

func TestRecordFailsOnceEvidenceIsLost(t *testing.T) {
	journal := func(s *Session) string { return filepath.Join(s.Dir(), "journal.jsonl") }
	for name, damage := range map[string]func(*Session) error{
		"folder deleted":    func(s *Session) error { return os.RemoveAll(s.Dir()) },
		"journal deleted":   func(s *Session) error { return os.Remove(journal(s)) },
		"journal truncated": func(s *Session) error { return os.Truncate(journal(s), 0) },
		"journal replaced":  func(s *Session) error { return replaceFile(journal(s), read(t, journal(s))) },
		"record not writable": func(s *Session) error {
			err := errors.Join(os.WriteFile(filepath.Join(s.Dir(), "action-0007"), nil, fileMode), s.Record(click(7), false))
			s.queue.wait()
			return err
		},
		"network log deleted": func(s *Session) error {
			err := os.Remove(filepath.Join(s.Dir(), "network.jsonl"))
			s.Request(Request{})
			s.queue.wait()
			return err
		},
	} {
		for _, durable := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " durable ", durable), func(t *testing.T) {
				_, s := begin(t, Options{})
				must(t, s.Record(click(1), true))
				must(t, s.Flush())
				must(t, damage(s))
				err := s.Record(click(2), durable)
				if err == nil || !strings.Contains(err.Error(), "STATELOCK_ARTIFACT_DIR") {
					t.Fatalf("Record: %v", err)
				}
				for _, later := range []error{s.Record(click(3), false), s.Finish(Outcome{Sequence: 1}), s.Flush(), s.Close()} {
					if !errors.Is(later, err) {
						t.Errorf("a later call returned %v", later)
					}
				}
			})
		}
	}
}

func TestAFullDiskStopsTheJournalForGood(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has /dev/full")
	}
	_, s := begin(t, Options{})
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	must(t, err)
	defer full.Close()
	disk := s.journal.file
	s.journal.file = full
	first := s.Record(click(1), true)
	s.journal.file = disk
	if second := s.Record(click(2), true); !errors.Is(first, syscall.ENOSPC) || !errors.Is(second, syscall.ENOSPC) {
		t.Fatalf("with a full disk: %v; afterwards: %v", first, second)
	}
}

func TestFilesArePrivate(t *testing.T) {
	store := writeSample(t)
	must(t, filepath.Walk(store.dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return err
	}))
}

func TestLatestOnlyWhenDebugging(t *testing.T) {
	for _, debug := range []bool{false, true} {
		store, s := begin(t, Options{Debug: debug})
		must(t, errors.Join(s.Record(click(1), false), s.Record(click(2), false), s.Flush(), s.Finish(Outcome{Sequence: 1}), s.Close()))
		data, err := os.ReadFile(filepath.Join(store.dir, "latest.json"))
		if (err == nil) != debug || debug && !bytes.Contains(data, []byte("/action-0002")) {
			t.Errorf("debug %v: %s, %v", debug, data, err)
		}
	}
}

func TestConcurrentUse(t *testing.T) {
	_, s := begin(t, Options{Debug: true})
	const actions = 50
	var wg sync.WaitGroup
	for n := 1; n <= actions; n++ {
		wg.Go(func() { s.Screenshot(n, Before, []byte("jpeg")) })
		wg.Go(func() { s.Hide(fmt.Sprint("password", n)); s.Request(Request{Sequence: n}) })
		wg.Go(func() {
			i := click(n)
			i.State.Fields = map[string]string{"n": "as judged"}
			err := s.Record(i, n%10 == 0)
			i.State.Fields["n"], i.Params[2] = "changed later", 'X'
			if err := errors.Join(err, s.Finish(Outcome{Sequence: n, Verdict: &i.Verdict})); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	must(t, s.Flush())
	for n := 1; n <= actions; n++ {
		wantRecord(t, s, n, map[string]any{
			"context.browser_state.extracted_fields.n": "as judged", "context.params.type": "mouseReleased",
			"context.browser_state.screenshot_file": "screenshot.jpg", "post_verdict.decision": "allow",
		})
	}
	if n := bytes.Count(read(t, s.Dir(), "network.jsonl"), []byte("\n")); n != actions {
		t.Errorf("%d requests were logged", n)
	}
}

func TestOddInputStillGetsItsRecord(t *testing.T) {
	_, s := begin(t, Options{})
	for n, params := range []string{
		`{"text":"\ud83d"}`, "{\"text\":\"\xff\"}", `{"cut":`, `{"n":1e999}`, `null`,
		strings.Repeat("[", 9999) + strings.Repeat("]", 9999),
	} {
		i := click(n + 1)
		i.Params, i.State.Title = jsontext.Value(params), "a\xffb\n"
		i.Verdict.Evidence = map[string]any{"not JSON": func() {}}
		must(t, errors.Join(s.Record(i, false), s.Flush(), s.Finish(Outcome{Sequence: n + 1}), s.Flush()))
		if !jsontext.Value(read(t, s.Dir(), ActionDir(n+1), "context.json")).IsValid() {
			t.Errorf("params %.30s gave invalid JSON", params)
		}
	}
}

func TestAStalledWriterHoldsEntriesBackButNeverScreenshots(t *testing.T) {
	for _, c := range []struct{ size, room int }{{1, maxQueuedJobs}, {maxQueuedBytes / 4, 4}} {
		synctest.Test(t, func(t *testing.T) {
			q := newQueue()
			var pushed atomic.Int32
			go func() {
				for range c.room + 1 {
					q.push(job{size: c.size})
					pushed.Add(1)
				}
				q.close()
			}()
			synctest.Wait()
			if int(pushed.Load()) != c.room {
				t.Errorf("%d jobs were queued, want %d", pushed.Load(), c.room)
			}
			jpeg := make([]byte, maxShotBytes/16)
			for range 20 {
				q.offer(job{jpeg: jpeg})
			}
			served := 0
			q.serve(func(batch []job, _ time.Time) int { served += len(batch); return 0 })
			if want := c.room + 1 + 16; served != want {
				t.Errorf("%d jobs were served, want %d", served, want)
			}
		})
	}
}

func TestTheWriterWaitsForALullButNotForLong(t *testing.T) {
	for name, c := range map[string]struct {
		gap       time.Duration
		jobs      int
		wantFirst time.Duration
	}{
		"one job":          {0, 1, lull},
		"a short burst":    {lull / 2, 4, 3*lull/2 + lull},
		"a burst for ever": {lull / 2, 100, signEvery},
	} {
		synctest.Test(t, func(t *testing.T) {
			q, began := newQueue(), time.Now()
			var written []time.Duration
			go func() {
				for range c.jobs {
					q.push(job{})
					time.Sleep(c.gap)
				}
				time.Sleep(signEvery)
				q.close()
			}()
			q.serve(func([]job, time.Time) int { written = append(written, time.Since(began)); return 0 })
			if written[0] != c.wantFirst {
				t.Errorf("%s: first written after %s, want %s", name, written[0], c.wantFirst)
			}
		})
	}
}

func TestACallerThatWaitsEndsTheLull(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, began := newQueue(), time.Now()
		go q.serve(func([]job, time.Time) int { return 0 })
		q.push(job{})
		synctest.Wait()
		q.wait()
		if waited := time.Since(began); waited != 0 {
			t.Errorf("waited %s", waited)
		}
		q.close()
	})
}
