package witness

import (
	"bytes"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/statelock/statelock/internal/evidence/evidencetest"
	"github.com/statelock/statelock/internal/evidence/signed"
	"github.com/statelock/statelock/internal/evidence/verify"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var quiet = slog.New(slog.DiscardHandler)

func post(s *Server, body []byte) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	s.ServeHTTP(w, httptest.NewRequest("POST", "/add-checkpoint", bytes.NewReader(body)))
	return w
}

func TestTheProtocol(t *testing.T) {
	log, stranger, impostor := must(signed.NewKey("log.example")), must(signed.NewKey("other.example")), must(signed.NewKey("log.example"))
	dir, key := t.TempDir(), must(signed.NewKey("witness.example"))
	a, b, c := tlog.RecordHash([]byte("a")), tlog.RecordHash([]byte("b")), tlog.RecordHash([]byte("c"))
	ab := tlog.NodeHash(a, b)
	body := func(by *signed.Key, old, size int64, root tlog.Hash, proof ...tlog.Hash) []byte {
		return request{old, proof, must(by.Sign(by.Name(), size, root)).Note}.encode()
	}
	for _, step := range []struct {
		name   string
		body   []byte
		status int
		answer string
	}{
		{"an unknown log", body(stranger, 0, 1, a), 404, ""},
		{"another's signature", body(impostor, 0, 1, a), 403, ""},
		{"no checkpoint", []byte("old 0\n\n"), 404, ""},
		{"a leading zero", bytes.Replace(body(log, 0, 1, a), []byte("old 0"), []byte("old 00"), 1), 400, ""},
		{"a long proof", body(log, 0, 1, a, make([]tlog.Hash, 64)...), 400, ""},
		{"a large body", append(body(log, 0, 1, a), make([]byte, 1<<20)...), 400, ""},
		{"an empty tree with a root", body(log, 0, 0, a), 422, ""},
		{"a proof from nothing", body(log, 0, 1, a, b), 422, ""},
		{"the first", body(log, 0, 1, a), 200, "— witness.example "},
		{"growth", body(log, 1, 2, ab, b), 200, "— witness.example "},
		{"the same again", body(log, 2, 2, ab), 200, "— witness.example "},
		{"a new start", body(log, 0, 1, c), 409, "2\n"},
		{"a rollback", body(log, 2, 1, a), 400, ""},
		{"a fork of the same size", body(log, 2, 2, tlog.NodeHash(a, c)), 422, ""},
		{"a longer fork", body(log, 2, 3, tlog.NodeHash(tlog.NodeHash(a, c), c), c), 422, ""},
		{"growth after refusals", body(log, 2, 3, tlog.NodeHash(ab, c), c), 200, "— witness.example "},
	} {
		// Each step meets a witness that has just been restarted.
		s := must(NewServer(dir, key, log.Trust(), quiet))
		w := post(s, step.body)
		if w.Code != step.status || !strings.HasPrefix(w.Body.String(), step.answer) || (w.Code == 409) != (w.Header().Get("Content-Type") == sizeType) {
			t.Errorf("%s: %d %v %s", step.name, w.Code, w.Header(), w.Body)
		}
		if _, err := NewServer(dir, key, log.Trust(), quiet); err == nil {
			t.Fatal("two witnesses share a folder")
		}
		must(0, s.Close())
	}
}

func TestOneOfSeveralForksSentAtOnceIsSigned(t *testing.T) {
	log := must(signed.NewKey(""))
	s := must(NewServer(t.TempDir(), must(signed.NewKey("")), log.Trust(), quiet))
	defer s.Close()
	var cosigned atomic.Int32
	var wg sync.WaitGroup
	for n := range 16 {
		wg.Go(func() {
			if post(s, request{note: must(log.Sign(log.Name(), 1, tlog.Hash{byte(n)})).Note}.encode()).Code == http.StatusOK {
				cosigned.Add(1)
			}
		})
	}
	if wg.Wait(); cosigned.Load() != 1 {
		t.Errorf("%d were signed", cosigned.Load())
	}
}

func TestAWitnessedFolder(t *testing.T) {
	store, key := evidencetest.Open(t, t.TempDir(), nil), must(signed.NewKey(""))
	s := must(NewServer(t.TempDir(), key, store.Key().Trust(), quiet))
	defer s.Close()
	web := httptest.NewServer(s)
	defer web.Close()
	client := func() *Client { return must(Parse(key.Witness().String() + "@" + web.URL)) }
	faults := func(dir string, kept map[string][]byte) string {
		return fmt.Sprint(must(verify.Path(dir, verify.Options{Witnesses: []*signed.Witness{key.Witness()}, Checkpoints: kept})).Faults)
	}
	want := func(got, want string) {
		t.Helper()
		if !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}

	evidencetest.WholeSession(t, store, "a", 1)
	want(faults(store.Dir(), nil), "has not countersigned this log")
	must(0, client().Submit(t.Context(), store.Head()))
	want(faults(store.Dir(), nil), "[]")
	old := t.TempDir()
	must(0, os.CopyFS(old, os.DirFS(store.Dir())))

	evidencetest.WholeSession(t, store, "b", 1)
	want(faults(store.Dir(), nil), "[sessions/b: the witness")
	// A new client, as after a restart, first has to learn what the witness has seen.
	must(0, client().Submit(t.Context(), store.Head()))
	latest := map[string][]byte{"the witness": must(client().Latest(t.Context(), store.Key().Name()))}
	want(faults(store.Dir(), latest), "[]")
	want(faults(old, latest), "it was rolled back")

	fork := evidencetest.Open(t, old, store.Key())
	want(fmt.Sprint(client().Submit(t.Context(), fork.Head())), "it was rolled back")
	evidencetest.WholeSession(t, fork, "c", 1)
	want(fmt.Sprint(client().Submit(t.Context(), fork.Head())), "that are not its first")

	wrong := must(Parse(must(signed.NewKey("")).Witness().String() + "@" + web.URL))
	want(fmt.Sprint(wrong.Submit(t.Context(), store.Head())), "not signed by the key")
}

// The keys in testdata were made for this test, and guard nothing.
func TestKeyFilesAndAWitnessFolderOfVersion1StillRead(t *testing.T) {
	log, dir := must(signed.ReadKey("testdata/log.key")), t.TempDir()
	if log.Public != "log.example+a581bc90+AT/FtCJvtW7WNVVWylrIRseUjGzVor60NaK0V54gSo6R" {
		t.Errorf("the signing key reads as %s", log.Public)
	}
	must(0, os.CopyFS(dir, os.DirFS("testdata/folder")))
	key := must(signed.ReadKey(dir + "/witness.key"))
	s := must(NewServer(dir, key, log.Trust(), quiet))
	defer s.Close()
	a, b := tlog.RecordHash([]byte("a")), tlog.RecordHash([]byte("b"))
	if fork := post(s, request{1, nil, must(log.Sign(log.Name(), 1, b)).Note}.encode()); fork.Code != 422 {
		t.Errorf("a fork of what it had signed: %d", fork.Code)
	}
	if growth := post(s, request{1, tlog.TreeProof{b}, must(log.Sign(log.Name(), 2, tlog.NodeHash(a, b))).Note}.encode()); growth.Code != 200 {
		t.Errorf("growth from it: %d", growth.Code)
	}
}
