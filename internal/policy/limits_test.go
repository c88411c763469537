package policy_test

import (
	"strings"
	"testing"

	"github.com/statelock/statelock/internal/policy"
)

func TestFilesPastALimitAreRefusedWithOneFault(t *testing.T) {
	times := func(n int, item string) string { return "[" + strings.Repeat(item+",", n) + "]" }
	bomb := "a: &a " + times(100, "x") + "\nb: &b " + times(100, "*a") + "\nc: &c " + times(100, "*b") + "\nd: " + times(100, "*c")
	for want, data := range map[string]string{
		"larger than 4 MiB":                                     "policies: []\n#" + strings.Repeat("x", 4<<20),
		"nested more than 64":                                   "policies: " + strings.Repeat("[", 100) + strings.Repeat("]", 100),
		"more than 1048576 values":                              bomb,
		"more than 16 MiB of text":                              "t: &t " + strings.Repeat("x", 1<<20) + "\npolicies: [{agent_id: a, pre_conditions: [{require_page_text: {values: " + times(10000, "*t") + "}}]}]",
		"more than 5000 policies, operations, fields and rules": "r: &r {assert: {expr: a > 1}}\np: &p {agent_id: a, pre_conditions: " + times(300, "*r") + "}\npolicies: " + times(300, "*p"),
		"longer than 4096 bytes":                                "policies: [{agent_id: a, fields: [{name: f, key: k, pattern: " + strings.Repeat("a", 4097) + "}]}]",
	} {
		_, err := policy.Load(file("p.yaml", data))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("want %q, got %.300v", want, err)
		}
	}
}
