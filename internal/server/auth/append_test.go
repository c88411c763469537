package auth

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

func TestWithKeyKeepsTheRestOfTheFile(t *testing.T) {
	const added = "  - agent_id: b\n    tenant: t\n    key_sha256: NEW\n"
	const old = "agents:\n  - agent_id: a # why\n    key_sha256: OLD\n"
	const reviewers = "\n# People\nreviewers:\n- {reviewer_id: r, key_sha256: OTHER}\n"
	windows := func(s string) string { return "\ufeff" + strings.ReplaceAll(s, "\n", "\r\n") }
	hashes := strings.NewReplacer("NEW", HashKey("new").String(), "OLD", HashKey("old").String(), "OTHER", HashKey("other").String())
	for before, want := range map[string]string{
		"":                                "agents:\n" + added,
		"# Keys":                          "# Keys\nagents:\n" + added,
		old + reviewers:                   old + added + reviewers,
		reviewers + old:                   reviewers + old + added,
		reviewers:                         reviewers + "agents:\n" + added,
		strings.TrimSpace(old):            old + added,
		"---\n" + old + "...\n":           "---\n" + old + added + "...\n",
		windows(old + reviewers):          windows(old + added + reviewers),
		"agents:\n" + reviewers:           "agents:\n" + added + reviewers,
		"agents: [] # none\n" + reviewers: "agents: # none\n" + added + reviewers,
		"agents:\n- agent_id: a\n  key_sha256: OLD\n":          "agents:\n- agent_id: a\n  key_sha256: OLD\n- agent_id: b\n  tenant: t\n  key_sha256: NEW\n",
		`{"agents": [{"agent_id": "a", "key_sha256": "OLD"}]}`: `{"agents": [{"agent_id": "b", "tenant": "t", "key_sha256": "NEW"}, {"agent_id": "a", "key_sha256": "OLD"}]}` + "\n",
	} {
		got, err := WithKey("keys.yaml", []byte(hashes.Replace(before)), Identity{Agent, "b", "t"}, HashKey("new"))
		if string(got) != hashes.Replace(want) {
			t.Errorf("%q:\n got %q, %v\nwant %q", before, got, err, want)
		}
	}
}

func TestIDsStayText(t *testing.T) {
	for _, id := range []string{"no", "007", "null", "a: b # c", "x\n    disabled: true", `"`, "*star", "Zürich"} {
		who := Identity{Auditor, id, id}
		data, err := WithKey("keys.yaml", nil, who, HashKey("k"))
		if err != nil {
			t.Fatalf("%q: %v", id, err)
		}
		keys, _ := ParseKeys("keys.yaml", data)
		if got, err := keys.Authenticate("k", Auditor, now); got != who {
			t.Errorf("%q came back as %v, %v", id, got, err)
		}
	}
}

func TestConcurrentAppendsLoseNothing(t *testing.T) {
	dir := t.TempDir()
	path, link := filepath.Join(dir, "keys.yaml"), filepath.Join(t.TempDir(), "link.yaml")
	if err := errors.Join(os.WriteFile(path, nil, 0o600), os.Symlink(path, link)); err != nil {
		t.Fatal(err)
	}
	const count = 12
	var wg sync.WaitGroup
	for i := range count {
		wg.Go(func() {
			who := Identity{[]Role{Agent, Reviewer, Auditor}[i%3], "a", "t"}
			if err := AppendKey([]string{path, link}[i%2], who, HashKey(fmt.Sprint(i))); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	data, _ := os.ReadFile(path)
	if keys, err := ParseKeys(path, data); err != nil || len(keys.byHash) != count {
		t.Errorf("%v\n%s", err, data)
	}
	files, _ := os.ReadDir(dir)
	if info, _ := os.Stat(path); len(files) != 1 || info.Mode().Perm() != 0o600 {
		t.Errorf("files %v, mode %v", files, info.Mode())
	}
}
