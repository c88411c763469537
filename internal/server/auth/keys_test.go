package auth

import (
	"os"
	"strings"
	"testing"
	"time"
)

var now = time.Date(2026, 6, 1, 0, 0, 0, 0, time.UTC)

func TestAuthenticate(t *testing.T) {
	data, err := os.ReadFile("testdata/keys.yaml")
	if err != nil {
		t.Fatal(err)
	}
	keys, err := ParseKeys("keys.yaml", data)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		key     string
		role    Role
		at      time.Time
		want    Identity
		wantErr string
	}{
		{key: "slk_new", role: Agent, at: now, want: Identity{Role: Agent, ID: "payer", Tenant: "acme"}},
		{key: "slk_old", role: Agent, at: now.Add(-time.Second), want: Identity{Role: Agent, ID: "payer", Tenant: "acme"}},
		{key: "slk_old", role: Agent, at: now, wantErr: "expired"},
		{key: "slk_off", role: Agent, at: now, wantErr: "disabled"},
		{key: "slk_reviewer", role: Reviewer, at: now, want: Identity{Role: Reviewer, ID: "approvals", Tenant: "default"}},
		{key: "slk_auditor", role: Auditor, at: now, want: Identity{Role: Auditor, ID: "audit", Tenant: "acme"}},
		{key: "slk_reviewer", role: Agent, at: now, wantErr: "under reviewers"},
		{key: "slk_new", role: Auditor, at: now, wantErr: "under agents"},
		{key: HashKey("slk_new").String(), role: Agent, at: now, wantErr: "not in the keys file"},
		{key: "", role: Agent, at: now, wantErr: "no key"},
	} {
		got, err := keys.Authenticate(c.key, c.role, c.at)
		if got != c.want || (err == nil) != (c.wantErr == "") || (err != nil && !strings.Contains(err.Error(), c.wantErr)) {
			t.Errorf("%+v: got %v, %v", c, got, err)
		}
	}
}

func TestMistakesHaveAPlace(t *testing.T) {
	hash := HashKey("k").String()
	entry := "agents:\n  - agent_id: a\n    key_sha256: " + hash + "\n"
	for file, want := range map[string][]string{
		entry + "    disable: true\n":                           {"keys.yaml:4:5:", `"disabled"`},
		entry + "    expires: soon\n":                           {"keys.yaml:4:"},
		entry + "    tenant: ''\n":                              {"keys.yaml:4:5:", "empty"},
		entry + "agents: []\n":                                  {"keys.yaml:4:1:", "agents"},
		"agents:\n  - agent_id: a\n":                            {"keys.yaml:2:", "key_sha256"},
		"agents:\n  - agent_id: a\n    key_sha256: slk_plain\n": {"keys.yaml:3:5:", "hash-key"},

		entry + "reviewers:\n  - reviewer_id: r\n    key_sha256: " + strings.ToUpper(hash): {"keys.yaml:6:5:", "line 3"},
	} {
		_, err := ParseKeys("keys.yaml", []byte(file))
		for _, part := range want {
			if err == nil || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "slk_") {
				t.Errorf("%q: got %v, want %q", file, err, part)
			}
		}
	}
}

func TestOnlyVersion1OfTheKeysFileIsRead(t *testing.T) {
	if _, err := WithKey("keys.yaml", []byte("version: 1\n"), Identity{Role: Agent, ID: "payer", Tenant: "acme"}, HashKey("slk_new")); err != nil {
		t.Error(err)
	}
	if _, err := ParseKeys("keys.yaml", []byte("\nversion: 2\n")); err == nil || !strings.HasPrefix(err.Error(), "keys.yaml:2:") {
		t.Errorf("a later version: %v", err)
	}
}
