package describe

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/statelock/statelock/internal/policy"
)

// A key or a rule that is added to policies must not go unmentioned to the person who signs one off.
func TestEveryKeyIsDescribed(t *testing.T) {
	var schema struct {
		Definitions map[string]struct {
			Properties map[string]any `json:"properties"`
		} `json:"definitions"`
	}
	data, err := json.Marshal(policy.Schema())
	if err != nil || json.Unmarshal(data, &schema) != nil {
		t.Fatal(err)
	}
	var source []byte
	for _, name := range []string{"describe.go", "operations.go", "rules.go"} {
		text, err := os.ReadFile(name)
		if source = append(source, text...); err != nil {
			t.Fatal(err)
		}
	}
	// These allow and forbid nothing.
	silent := []string{"id", "keep_files", "mask", "untrusted_form_submissions"}
	for _, part := range []string{"policy", "operation", "condition"} {
		keys := slices.Collect(maps.Keys(schema.Definitions[part].Properties))
		for _, key := range keys {
			if !strings.Contains(string(source), `"`+key+`"`) && !slices.Contains(silent, key) {
				t.Errorf("nothing describes the %s key %s", part, key)
			}
		}
		if keys == nil {
			t.Errorf("the schema has no keys for %s", part)
		}
	}
}

func TestExpressions(t *testing.T) {
	for source, want := range map[string]string{
		`request.path.invoice == task.invoice && request.form.amount<=5`: "the invoice in the address is the task's invoice, and the request's amount is at most 5",
		`request.json.sum == remembered.due[task.id]`:                    "the request's sum is the remembered due for the task's id",
		`request.json.method in ["a", "b"]`:                              `the request's method is one of "a", "b"`,
		`a == "x && y" || b == 2`:                                        `this holds: a == "x && y" || b == 2`,
		`a == 1 && b == 2 || true`:                                       "this holds: a == 1 && b == 2 || true",
		`!(a == 1)`:                                                      "this holds: !(a == 1)",
	} {
		if got := expression(source); got != want {
			t.Errorf("%s: got %s", source, got)
		}
	}
}
