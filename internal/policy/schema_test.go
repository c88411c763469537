package policy_test

import (
	"bytes"
	stdjson "encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v4"

	"github.com/statelock/statelock/internal/policy"
)

func asJSON(t *testing.T, v any) any {
	data, err := stdjson.Marshal(v)
	if err == nil {
		v, err = jsonschema.UnmarshalJSON(bytes.NewReader(data))
	}
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func validator(t *testing.T) func(text string) error {
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("policy.json", asJSON(t, policy.Schema())); err != nil {
		t.Fatal(err)
	}
	schema := compiler.MustCompile("policy.json")
	return func(text string) error {
		var doc any
		if err := yaml.Unmarshal([]byte(text), &doc); err != nil {
			return err
		}
		return schema.Validate(asJSON(t, doc))
	}
}

// wholePolicy puts an excerpt into a policy, in the place that its indentation shows.
func wholePolicy(excerpt string) string {
	start := "policies:\n  - agent_id: a\n    target_url_contains: https://erp.example.com/\n"
	if strings.Contains(excerpt, "operation: pay") {
		start += `    operations: [{name: pay, request: {method: POST, url: "https://erp.example.com/pay"}, parameters: any}]` + "\n"
	}
	switch {
	case strings.HasPrefix(excerpt, "        "):
		return start + "    pre_conditions:\n      - trigger: {request: {method: POST}}\n" + excerpt
	case strings.HasPrefix(excerpt, "      - {name"):
		return start + "    fields:\n" + excerpt
	case strings.HasPrefix(excerpt, "      - "):
		return start + "    pre_conditions:\n" + excerpt
	case strings.HasPrefix(excerpt, "    "):
		return start + excerpt
	}
	return excerpt
}

func TestEveryPolicyInTheDocsLoadsAndFitsTheSchema(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	validate, found := validator(t), 0
	for _, page := range append(pages, "../../README.md") {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		// A policy is a block of YAML, or what a shell writes to a file.
		for _, block := range regexp.MustCompile("(?ms)(?:^```yaml|<<'EOF')\r?\n(.*?)^(?:```|EOF)").FindAllStringSubmatch(string(text), -1) {
			if block[1] = wholePolicy(block[1]); !regexp.MustCompile(`(?m)^policies:`).MatchString(block[1]) {
				continue
			}
			found++
			if _, err := policy.Load(file(page, block[1])); err != nil {
				t.Errorf("%v\n%s", err, block[1])
			} else if err := validate(block[1]); err != nil {
				t.Errorf("%s: %v\n%s", page, err, block[1])
			}
		}
	}
	if found < 10 {
		t.Errorf("only %d policies were found", found)
	}
}

// The loader lists the keys that it knows when it meets one that is like none of them.
func TestSchemaHasTheKeysThatTheLoaderHas(t *testing.T) {
	definitions := policy.Schema()["definitions"].(map[string]any)
	properties := func(schema any) map[string]any { return schema.(map[string]any)["properties"].(map[string]any) }
	entry := properties(definitions["condition"])
	parts := map[string]any{
		`%s`:                     definitions["policy"],
		`fields: [{%s}]`:         definitions["field"],
		`pre_conditions: [{%s}]`: definitions["condition"],
		`pre_conditions: [{deny: {}, trigger: {%s}}]`:            entry["trigger"],
		`pre_conditions: [{deny: {}, trigger: {request: {%s}}}]`: definitions["request"],
	}
	for _, rule := range policy.RuleNames() {
		parts[`pre_conditions: [{`+rule+`: {%s}}]`] = entry[rule]
	}
	validate := validator(t)
	for form, schema := range parts {
		text := func(key string) string { return "policies: [{agent_id: a, " + fmt.Sprintf(form, key+": 1") + "}]" }
		_, err := policy.Load(file("p.yaml", text("zzz")))
		listed := regexp.MustCompile(`"zzz"; (?:expected one of: (.*)|none is expected)`).FindStringSubmatch(fmt.Sprint(err))
		if listed == nil || validate(text("zzz")) == nil {
			t.Fatalf("%s takes an unknown key: %v", form, err)
		}
		for key := range strings.FieldsSeq(strings.ReplaceAll(listed[1], ",", "")) {
			if properties(schema)[key] == nil {
				t.Errorf("%s: the schema lacks %s", form, key)
			}
		}
		for key := range properties(schema) {
			if _, err := policy.Load(file("p.yaml", text(key))); regexp.MustCompile(`unknown (key|rule) "` + key + `"`).MatchString(fmt.Sprint(err)) {
				t.Errorf("%s: the loader lacks %s", form, key)
			}
		}
	}
}

func TestSchemaRefusesWhatTheLoaderDoes(t *testing.T) {
	validate := validator(t)
	for _, body := range []string{
		`mode: dry`, `fields: [{name: a, selector: p, read: all}]`, `fields: [{selector: p}]`, `allowed_origins: "https://a.test"`,
		`pre_conditions: [{}]`, `pre_conditions: [{deny: {}, assert: {expr: "true"}}]`, `pre_conditions: [{deny: {on_fail: warn}}]`,
		`pre_conditions: [{deny: {on_fail: review, approvals: two}}]`, `pre_conditions: [{assert_compare: {left: a, op: "=", value: 1}}]`,
	} {
		text := "policies: [{agent_id: a, " + body + "}]"
		if _, err := policy.Load(file("p.yaml", text)); err == nil || validate(text) == nil {
			t.Errorf("%s: the loader says %v, the schema %v", body, err, validate(text))
		}
	}
}
