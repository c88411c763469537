package cli

import (
	"fmt"
	"log/slog"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/evidence/evidencetest"
	"github.com/statelock/statelock/internal/evidence/signed"
	"github.com/statelock/statelock/internal/evidence/verify"
	"github.com/statelock/statelock/internal/evidence/witness"
)

func TestAWitnessShowsThatAReplicasFolderWasRolledBack(t *testing.T) {
	must := evidencetest.Must(t)
	store, err := evidence.Open(t.TempDir(), evidence.Options{Replica: true})
	must(err)
	defer store.Close()
	key, err := signed.NewKey("")
	must(err)
	handler, err := witness.NewServer(t.TempDir(), key, store.Key().Trust(), slog.New(slog.DiscardHandler))
	must(err)
	defer handler.Close()
	web := httptest.NewServer(handler)
	defer web.Close()
	address := key.Witness().String() + "@" + web.URL
	client, err := witness.Parse(address)
	must(err)
	witnessed := func(id string) {
		evidencetest.WholeSession(t, store, id, 1)
		must(client.Submit(t.Context(), store.Head()))
	}
	witnessed("first")
	earlier := t.TempDir()
	must(os.CopyFS(earlier, os.DirFS(store.Dir())))
	witnessed("second")

	for path, want := range map[string]string{
		store.Dir(): "[]",
		earlier:     "it was rolled back",
		filepath.Join(earlier, "sessions", "first"): "it was rolled back",
	} {
		found, err := verify.Open(path)
		must(err)
		opts, _, err := verifyCommand{Path: path, Witness: []string{address}}.options(found)
		must(err)
		report, err := found.Verify(opts)
		must(err)
		if got := fmt.Sprint(report.Faults); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}
