package auth

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

var hashes = strings.NewReplacer("NEW", HashKey("new").String(), "OLD", HashKey("old").String(), "OTHER", HashKey("other").String())

func withNewKey(file string) (string, error) {
	got, err := WithKey("keys.yaml", []byte(hashes.Replace(file)), Identity{Role: Agent, ID: "b", Tenant: "t"}, HashKey("new"))
	return string(got), err
}

func TestWithKeyKeepsCommentsAndOrder(t *testing.T) {
	const added = "  - agent_id: b\n    tenant: t\n    key_sha256: NEW\n"
	const old = "agents:\n  - agent_id: a # why\n    key_sha256: OLD\n"
	const reviewers = "# People\nreviewers:\n  - {reviewer_id: r, key_sha256: OTHER}\n"
	const spare = "    # disabled: true\n"
	const merged = "agents:\n  - &a\n    agent_id: \"007\"\n    expires: 2027-06-30\n    key_sha256: OLD\n  - {<<: *a, key_sha256: OTHER}\n"
	crlf := strings.NewReplacer("\n", "\r\n").Replace
	for _, c := range []struct{ name, before, want string }{
		{"a new file", "", "agents:\n" + added},
		{"only a comment", "# Keys", "# Keys\nagents:\n" + added},
		{"the first list", old + "\n" + reviewers, old + added + reviewers},
		{"the last list", reviewers + old, reviewers + old + added},
		{"a new list", reviewers, reviewers + "agents:\n" + added},
		{"no last line break", strings.TrimSpace(old), old + added},
		{"document marks", "# Keys\n---\n" + old + "...\n", "# Keys\n" + old + added},
		{"Windows", "\ufeff" + crlf("# Our\n# keys\n"+old+reviewers), crlf("# Our\n# keys\n" + old + added + reviewers)},
		{"a null list", "agents:\n" + reviewers, "agents:\n" + added + reviewers},
		{"an empty list", "agents: [] # none\n" + reviewers, "agents: # none\n" + added + reviewers},
		{"a list that is not indented", "agents:\n- agent_id: a # why\n  key_sha256: OLD\n", old + added},
		{"a comment that ends the last entry", old + spare, old + spare + added},
		{"a comment that ends the list", old + spare + reviewers, old + spare + added + reviewers},
		{"a merge key", merged, merged + added},
		{"JSON", `{"agents": [{"agent_id": "a", "key_sha256": "OLD"}]}`,
			`{"agents": [{"agent_id": "a", "key_sha256": "OLD"}, {"agent_id": "b", "tenant": "t", "key_sha256": "NEW"}]}` + "\n"},
	} {
		if got, err := withNewKey(c.before); got != hashes.Replace(c.want) {
			t.Errorf("%s:\n got %q, %v\nwant %q", c.name, got, err, c.want)
		}
	}
}

func TestWithKeyKeepsAnExpiryThatItHasToQuote(t *testing.T) {
	got, err := withNewKey("agents: [{agent_id: a, key_sha256: OLD, expires: 2027-06-30T12:00:00+02:00}]")
	if err != nil {
		t.Fatal(err)
	}
	keys, _ := ParseKeys("keys.yaml", []byte(got))
	if expires := keys.byHash[HashKey("old")].expires; !expires.Equal(time.Date(2027, 6, 30, 10, 0, 0, 0, time.UTC)) {
		t.Errorf("it expires at %v in %s", expires, got)
	}
}

func TestWithKeyRefusesAnEditThatLosesSomething(t *testing.T) {
	for _, file := range []string{
		"agents: [ # why\n  {agent_id: a, key_sha256: OLD}]",
		"<<: {agents: [{agent_id: a, key_sha256: OLD}]}",
		"agents: &none []\nreviewers: *none",
	} {
		if got, err := withNewKey(file); !strings.Contains(fmt.Sprint(err), "paste the entry in") {
			t.Errorf("%q gave %q, %v", file, got, err)
		}
	}
}

func TestIDsStayText(t *testing.T) {
	for _, id := range []string{"no", "007", "null", "a: b # c", "x\n    disabled: true", `"`, "*star", "Zürich"} {
		who := Identity{Role: Auditor, ID: id, Tenant: id}
		data, err := WithKey("keys.yaml", nil, who, HashKey("k"))
		if err != nil {
			t.Fatalf("%q: %v", id, err)
		}
		if id != "Zürich" && strings.Contains(string(data), "auditor_id: "+id+"\n") {
			t.Errorf("%q is not quoted", id)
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
			who := Identity{Role: []Role{Agent, Reviewer, Auditor}[i%3], ID: "a", Tenant: "t"}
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
