package describe

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/yamlfile"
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

func TestADescriptionIsNoWiderAndNoNarrowerThanItsPolicy(t *testing.T) {
	data := []byte(`policies:
  - agent_id: clerk
    allow_synthetic_events: yes
    cookie_access: {all: True}
    operations:
      - {name: save, request: {method: POST, url: "https://a.test/rpc"}}
      - {name: pulse, request: {method: POST, url: "https://a.test/rpc"}, parameters: [action: [pulse]], drop: on}
      - {name: erase, request: {method: POST, url: "https://a.test/rpc"}, when: request.json.method == "erase", parameters: [method]}
    pre_conditions:
      - {trigger: {operation: erase}, deny: {}}
      - {trigger: {request: {method: POST, url_contains: "https://a.test/rpc"}}, limit: {max: 3, per: 24h}}
  - agent_id: clerk
    mode: shadow
    operations: [{name: close, request: {method: POST, url: "https://a.test/close"}}]
    pre_conditions: [{trigger: {operation: close}, deny: {}}]
`)
	file, err := yamlfile.Parse("policy.yaml", data)
	if _, invalid := policy.Load(policy.File{Name: "policy.yaml", Data: data}); err != nil || invalid != nil {
		t.Fatal(err, invalid)
	}
	text := fmt.Sprint(Agents([]*node{file}, nil))
	for _, want := range []string{
		"Its scripts can click", "these cookies: all", `Send POST to https://a.test/rpc where action is "pulse".`,
		`Erase: POST to https://a.test/rpc where the request's method is "erase".`, "no rule of its own", "Never: Close: POST",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("no %s in %s", want, text)
		}
	}
}

func TestWhatAShadowPolicyGrantsIsInForce(t *testing.T) {
	const shadow = `policies:
  - agent_id: clerk
    mode: shadow
    cookie_access: {all: true}
    request_access: [{url_pattern: "^https://intranet/api/", methods: [GET, POST]}]
    fields: [{name: total, selector: "#total"}]
    allowed_websockets: ["wss://intranet/news"]
    allow_synthetic_events: true
`
	secrets, _ := yamlfile.Parse("secrets.yaml", []byte("secrets: [{name: pin, agents: [clerk], url_contains: intranet}]"))
	for _, data := range []string{shadow, shadow + "  - {agent_id: clerk, operations: []}"} {
		file, err := yamlfile.Parse("policy.yaml", []byte(data))
		if err != nil {
			t.Fatal(err)
		}
		said := map[string]string{}
		for _, s := range Agents([]*node{file}, secrets)[0].Sections {
			said[s.Heading] = fmt.Sprint(s.Items)
		}
		for want, heading := range map[string]string{
			"these cookies: all": "Before you sign", "shadow mode has request_access": "Before you sign",
			"send GET or POST": "It can", "the secret pin": "It can", "total is #total": "The rules read",
		} {
			if !strings.Contains(said[heading], want) {
				t.Errorf("no %s under %s in %v", want, heading, said)
			}
		}
		if text := fmt.Sprint(said); strings.Contains(text, "wss:") || strings.Contains(text, "Its scripts") {
			t.Errorf("what has no effect in shadow is in %s", text)
		}
	}
}
