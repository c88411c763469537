package statelock

import (
	"go/build"
	"io/fs"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const internal = "github.com/statelock/statelock/internal/"

// layers lists the packages of internal/ from the top down. A package imports only from
// its own layer and those below. One that is not listed is in the layer of its folder.
var layers = [][]string{
	{"cli"},
	{"policy/studio", "agent/load"},
	{"policy/policytest", "policy/backtest", "policy/learn", "policy/describe"},
	{"policy/trial", "server/assembly"},
	{"server"},
	{"session", "agent/connect"},
	{"browser/network"},
	{"browser/page", "browser/pool"},
	{"browser/egress", "browser/credentials", "browser/files", "browser/secrets", "browser/logins", "callout"},
	{"evidence/custody", "evidence/witness", "evidence/s3sink", "evidence/audit"},
	{"gate"},
	{"input"},
	{"evidence"},
	{"store", "server/auth", "config"},
	{"policy"},
	{"browser/chromium", "browser/cdp", "server/telemetry"},
	{"agent/demo"},
	{"agent/agentapi", "yamlfile", "keyfile", "tasks"},
}

func layerOf(pkg string) int {
	layer := slices.IndexFunc(layers, func(layer []string) bool { return slices.Contains(layer, pkg) })
	if layer < 0 && pkg != "." {
		return layerOf(path.Dir(pkg))
	}
	return layer
}

// The sources are read here, not by `go list`, so that go test's cache notices a change.
func TestImportsPointDown(t *testing.T) {
	err := filepath.WalkDir("internal", func(dir string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		pkg, _ := build.ImportDir(dir, 0) // A folder without Go files has no imports.
		name := strings.TrimPrefix(filepath.ToSlash(dir), "internal/")
		if len(pkg.GoFiles) > 0 && layerOf(name) < 0 {
			t.Errorf("%s has no place in the layers", dir)
			return nil
		}
		for _, path := range pkg.Imports {
			if imported, ok := strings.CutPrefix(path, internal); ok && layerOf(imported) >= 0 && layerOf(imported) < layerOf(name) {
				t.Errorf("%s imports %s, which is above it", name, imported)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheDecidingCoreKnowsNothingOfBrowsersOrHTTP(t *testing.T) {
	banned := map[string]string{
		"net/http":                    "a verdict, and a check of evidence, must not depend on a network",
		"github.com/coder/websocket":  "the agent's connection belongs to the session",
		"os/exec":                     "only the chromium package starts processes",
		internal + "browser/chromium": "policies and records are also read with no browser at hand",
		internal + "browser/cdp":      "policies and records speak of actions, not protocol messages",
	}
	for _, tree := range []string{"./internal/policy", "./internal/evidence", "./internal/evidence/verify", "./internal/input", "./internal/gate"} {
		output, err := exec.Command("go", "list", "-deps", tree).Output()
		if err != nil {
			t.Fatalf("go list %s: %v", tree, err)
		}
		for path := range strings.FieldsSeq(string(output)) {
			if reason, ok := banned[path]; ok {
				t.Errorf("%s depends on %s: %s", tree, path, reason)
			}
		}
	}
}
