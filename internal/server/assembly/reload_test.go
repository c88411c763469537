package assembly

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/internal/evidence/evidencetest"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/server"
	"github.com/statelock/statelock/internal/server/auth"
	"github.com/statelock/statelock/internal/store"
)

func emptyStore(t *testing.T) *store.Store {
	state, err := store.Open(t.Context(), "sqlite:"+filepath.Join(t.TempDir(), "state.db"))
	evidencetest.Must(t)(err)
	t.Cleanup(func() { _ = state.Close() })
	return state
}

func TestAReloadThatCannotBeRecordedOnlyRevokes(t *testing.T) {
	must := evidencetest.Must(t)
	entry := func(key, more string) string {
		return fmt.Sprintf("- {agent_id: a, key_sha256: '%s'%s}\n", auth.HashKey(key), more)
	}
	keys, err := auth.ParseKeys("keys.yaml", []byte("agents:\n"+entry("kept", "")+entry("removed", "")+entry("disabled", "")+entry("expired", "")+entry("moved", "")))
	must(err)
	policies, err := policy.Load(policy.File{Name: "policy.yaml", Data: []byte("policies: [{agent_id: a, pre_conditions: [{prohibit_click_text: {values: [Pay]}}]}]")})
	must(err)
	opts := server.Options{
		Settings: &config.Settings{AuthKeysFile: filepath.Join(t.TempDir(), "keys.yaml")}, Policies: policies, Keys: keys,
		Logger: slog.New(slog.DiscardHandler), Store: emptyStore(t), Evidence: evidencetest.Open(t, t.TempDir(), nil),
	}
	next := "agents:\n" + entry("kept", "") + entry("added", "") + entry("disabled", ", disabled: true") + entry("expired", ", expires: 2020-01-01") + entry("moved", ", tenant: other")
	must(errors.Join(os.WriteFile(opts.Settings.AuthKeysFile, []byte(next), 0o600), opts.Evidence.Close()))
	srv := server.New(opts)
	if _, recorded := (&Server{opts: opts, front: srv}).Reload(); recorded {
		t.Error("a closed log recorded the reload")
	}
	for _, key := range []string{"kept", "added", "removed", "disabled", "expired", "moved"} {
		if _, err := srv.Files().Keys.Authenticate(key, auth.Agent, time.Now()); (err == nil) != (key == "kept") {
			t.Errorf("the key %q: %v", key, err)
		}
	}
}

func TestAnEmptiedKeysFileLeavesTheOldKeysInForce(t *testing.T) {
	must := evidencetest.Must(t)
	entry := fmt.Sprintf("agents:\n- agent_id: a\n  key_sha256: '%s'\n", auth.HashKey("key"))
	keys, err := auth.ParseKeys("keys.yaml", []byte(entry))
	must(err)
	policies, err := policy.Load(policy.File{Name: "policy.yaml", Data: []byte("policies: [{agent_id: a, pre_conditions: [{prohibit_click_text: {values: [Pay]}}]}]")})
	must(err)
	for file, stays := range map[string]bool{"": true, "\ufeff\r\n": true, "# keys\n": true, "agents:\n": true, entry + "  disabled: true\n": false} {
		opts := server.Options{
			Settings: &config.Settings{AuthKeysFile: filepath.Join(t.TempDir(), "keys.yaml")}, Policies: policies, Keys: keys,
			Logger: slog.New(slog.DiscardHandler), Store: emptyStore(t), Evidence: evidencetest.Open(t, t.TempDir(), nil),
		}
		must(os.WriteFile(opts.Settings.AuthKeysFile, []byte(file), 0o600))
		srv := server.New(opts)
		done, _ := (&Server{opts: opts, front: srv}).Reload()
		if _, err := srv.Files().Keys.Authenticate("key", auth.Agent, time.Now()); (err == nil) != stays || slices.Contains(done.Kept, "keys") != stays {
			t.Errorf("%q: kept %v, and the key: %v", file, done.Kept, err)
		}
	}
}
