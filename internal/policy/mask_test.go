package policy

import (
	"fmt"
	"strings"
	"testing"
)

func TestMasksFollowTheirPolicysScopeInEitherMode(t *testing.T) {
	set, err := Load(File{Name: "p.yaml", Data: []byte(`policies:
  - {agent_id: a, target_url_contains: "https://erp.example/", mask: [.iban], fields: [{name: n, key: n, redact: false}, {name: m, key: m, redact: true}]}
  - {agent_id: a, target_url_contains: /payroll, mode: shadow, mask: ["#salary"]}
`)})
	if err != nil {
		t.Fatal(err)
	}
	a, _ := set.Agent("a")
	for urls, want := range map[string]string{
		"https://erp.example/PAYROLL": "[.iban #salary]", "https://ads.example/ https://erp.example/": "[.iban]", "https://bank.example/": "[]",
	} {
		if got := fmt.Sprint(a.Masks(strings.Fields(urls))); got != want {
			t.Errorf("%s: %s, want %s", urls, got, want)
		}
	}
	if got := fmt.Sprint(a.Unredacted()); got != "[n]" {
		t.Error(got)
	}
}

func TestAMaskThatYAMLTookForACommentIsRefused(t *testing.T) {
	for _, mask := range []string{"#iban", "\n      - #iban", "\n      - .a\n      - #iban", `[""]`} {
		if _, err := Load(File{Name: "p.yaml", Data: []byte("policies:\n  - agent_id: a\n    mask: " + mask + "\n")}); err == nil || !strings.Contains(err.Error(), "quote") {
			t.Errorf("%q: %v", mask, err)
		}
	}
}
