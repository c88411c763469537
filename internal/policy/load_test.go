package policy_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/statelock/statelock/internal/policy"
)

func file(name, data string) policy.File { return policy.File{Name: name, Data: []byte(data)} }

func TestEveryFaultIsReportedWithItsPlace(t *testing.T) {
	_, err := policy.Load(file("policy.yaml", `policies:
  - agent_id: a
    pre_conditions:
      - assert_equal: {left: a, right: b}
      - require_page_text: {value: [a]}
    target_url: /pay
`), file("extra.yaml", "policies:\n  - {id: \"a#1\", agent_id: b}\n"))
	want := `extra.yaml:2:6: the id "a#1" is already used at policy.yaml:2:5
policy.yaml:4:9: unknown rule "assert_equal"; did you mean "assert_field_equal"?
policy.yaml:5:28: missing key "values"
policy.yaml:5:29: unknown key "value"; did you mean "values"?
policy.yaml:6:5: unknown key "target_url"; did you mean "target_url_contains"?`
	if err == nil || err.Error() != want {
		t.Errorf("got:\n%v\nwant:\n%s", err, want)
	}
}

func TestFaults(t *testing.T) {
	for form, cases := range map[string]map[string]string{
		"%s": {
			``:                           `missing key "policies"`,
			"version: 2\npolicies: []":   `unknown version "2"`,
			"policies: []\npolicies: []": `repeated key "policies"`,
			"policies: []\nnotes: x":     `unknown key "notes"`,
			`policies: [{id: x}]`:        `missing key "agent_id"`,
			`policies: [{agent_id: ""}]`: `"agent_id" needs a value`,
		},
		"policies: [{agent_id: a, %s}]": {
			`id: "a b"`:                                               "an id has at most",
			`target_url_contains: "/pay?x=1"`:                         "without its query",
			`pre_conditions: {deny: {}}`:                              "must be a list",
			`post_conditions: [{deny: {}}]`:                           "works only in pre_conditions",
			`on_violation: refuze`:                                    `did you mean "refuse"?`,
			`agent_code: open`:                                        "expected one of: free, guarded, isolated",
			`allowed_origins: null`:                                   "at least one origin",
			`allowed_origins: []`:                                     "at least one origin",
			`allowed_origins: [a.test]`:                               "must start with https://",
			`allowed_origins: ["https://a.test/x"]`:                   "has no path",
			`allowed_origins: ["https://a*.test"]`:                    "only for subdomains",
			`allowed_websockets: [/live]`:                             "like wss://",
			`cookie_access: {}`:                                       "needs names, domains or all",
			`cookie_access: {domains: ["*.a.test"]}`:                  "write a domain like",
			`post_conditions: [{prohibit_click_text: {values: [a]}}]`: "works only in pre_conditions",
			`post_conditions: [{trigger: {request: {}}, require_page_text: {values: [a]}}]`: "works only in pre_conditions",
		},
		"policies: [{agent_id: a, fields: [%s]}]": {
			`{name: a}`:                                           "exactly one of",
			`{name: a, key: k, from_url: true}`:                   "exactly one of",
			`{name: a.b, key: k}`:                                 "a field's name",
			`{name: a, key: k}, {name: a, key: j}`:                `already has a field "a"`,
			`{name: a, key: k, visible: true}`:                    `"visible" needs a selector`,
			`{name: a, selector: p, read: lenght}`:                `did you mean "length"?`,
			`{name: a, selector: p, read: count, attribute: x}`:   "reads no attribute",
			`{name: a, key: k, pattern: "("}`:                     "invalid pattern",
			`{name: a, key: k, locale: german}`:                   "unknown locale",
			`{name: a, key: k, url_contains: /a, remember: true}`: "any site could supply",
		},
		`policies: [{agent_id: a, fields: [{name: deposit, key: k, url_contains: "https://a.test", remember: true},
  {name: plain, key: k}], pre_conditions: [%s]}]`: {
			`{}`:                        "needs a rule",
			`deny`:                      "needs a rule",
			`{trigger: {key: [Enter]}}`: "needs a rule",
			`{deny: {}, limit: {max: 1, per: session}}`:                          "holds one rule",
			`{deny: {}, on_fail: block}`:                                         "goes among the rule's options",
			`{deny: {trigger: {key: [a]}}}`:                                      "goes beside the rule",
			`{deny: {on_fail: warn}}`:                                            `unknown on_fail "warn"`,
			`{deny: {}, triger: {key: [a]}}`:                                     `did you mean "trigger"?`,
			`{deny: {}, trigger: {}}`:                                            "needs operation, click_text, click_text_exact, selector, key or request",
			`{deny: {}, trigger: {key: [Ctrl+s]}}`:                               "not the name of one key",
			`{deny: {}, trigger: {key: [a], request: {}}}`:                       "cannot be combined",
			`{deny: {}, trigger: {request: {method: "GET, POST"}}}`:              "write one method",
			`{limit: {max: 1, per: session, sum: null}, trigger: {request: {}}}`: "needs a field",
			`{limit: {max: 1, per: session}}`:                                    "needs a request trigger",
			`{limit: {max: -1, per: session}, trigger: {request: {}}}`:           "0 or more",
			`{require_page_text: {values: []}}`:                                  "at least one text",
			`{require_page_text: {values: ["\u200b "]}}`:                         "no visible character",
			`{assert_field_equal: {left: a, right: a}}`:                          "would check nothing",
			`{assert_field_equal: {left: a}}`:                                    "give either",
			`{assert_field_equal: {left: a, right: b, value: 1}}`:                "give either",
			`{assert_field_equal: {left: a, right: 100}}`:                        "is no field name",
			`{assert_field_equal: {left: a, right: request.form.x}}`:             "only under a request trigger",
			`{assert_field_equal: {left: a, right: remembered.depost}}`:          `did you mean "deposit"?`,
			`{assert_field_equal: {left: a, right: remembered.plain}}`:           "with remember: true",
			`{assert_compare: {left: a, op: "=", value: 1}}`:                     `"op" is one of`,
			`{assert_compare: {left: a, op: "<", value: "5,000"}}`:               "plain number",
			`{assert_compare: {left: a, op: "<", value: NaN}}`:                   "plain number",
		},
	} {
		for part, want := range cases {
			_, err := policy.Load(file("p.yaml", fmt.Sprintf(form, part)))
			if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
				t.Errorf("%s: got %v; want the one fault %q", part, err, want)
			}
		}
	}
}

func TestSeveralFiles(t *testing.T) {
	set, err := policy.Load(file("one.yaml", `version: 1
shared: &checks
  - assert_field_equal: {left: remembered.total, value: 1}
policies:
  - {agent_id: a, id: first, target_url_contains: /one, pre_conditions: *checks}
  - {agent_id: b}
`), file("two.yaml", `policies:
  - agent_id: a
    target_url_contains: https://erp.example.com/
    fields: [{name: total, key: total, remember: yes}]
    pre_conditions: [{prohibit_click_text: {values: [Void]}}]
`))
	if err != nil {
		t.Fatal(err)
	}
	a, _ := set.Agent("a")
	for url, want := range map[string]string{"https://erp.example.com/one": "first", erp: "a#2"} {
		if v := a.Before(press, on("Void", document(url, "")), nil); v.PolicyID != want {
			t.Errorf("%s: blocked by %q, want %q", url, v.PolicyID, want)
		}
	}
	b, _ := set.Agent("b")
	expect(t, "another agent", b.Before(press, on("Void", document(erp, "")), nil), allowed)
	if _, ok := set.Agent("c"); ok {
		t.Error("an agent without a policy was found")
	}
}

func FuzzLoad(f *testing.F) {
	f.Add("policies: [{agent_id: a, " + portal + "}]")
	f.Add("policies:\n- agent_id: a\n  pre_conditions:\n  - trigger: {request: {method: [POST]}}\n    limit: {sum: request.form.a, max: 5, per: session}\n")
	f.Fuzz(func(t *testing.T, data string) {
		set, err := policy.Load(file("p.yaml", data))
		if err != nil {
			if !strings.HasPrefix(err.Error(), "p.yaml:") {
				t.Errorf("no place in %q", err)
			}
			return
		}
		if a, ok := set.Agent("a"); ok {
			before := a.Before(press, on("Pay", portalPage(policy.Reading{})), nil)
			request := a.Request(policy.Request{Method: "POST", URL: erp}, nowhere, nil)
			if before.Reason == "" || request.Reason == "" {
				t.Error("a verdict has no reason")
			}
		}
	})
}

func TestARecordedPolicyLoadsAsItsReleaseReadIt(t *testing.T) {
	f := file("p.yaml", `policies: [{agent_id: a, pre_conditions: [{trigger: {request: {}}, limit: {max: 1}}, {assert_field_equal: {left: a, right: a}}]}]`)
	if _, err := policy.Load(f); err == nil || !strings.Contains(err.Error(), "per: session") {
		t.Errorf("as a policy to enforce: %v", err)
	}
	f.Recorded = true
	set, err := policy.Load(f)
	if err != nil {
		t.Fatal(err)
	}
	if a, _ := set.Agent("a"); !a.Request(form("a=1"), nowhere, nil).Claims[0].OfSession() {
		t.Error("its limit is not one on the session")
	}
}
