package policy_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/yamlfile"
)

func TestWarnings(t *testing.T) {
	const (
		site   = `target_url_contains: "https://a.test/", allowed_origins: ["https://a.test", "https://b.test"], `
		check  = `require_page_text: {values: [x]}`
		onPay  = `trigger: {click_text: [Pay now]}, `
		post   = `trigger: {request: {method: POST, url_contains: "https://a.test/api/pay"}}, `
		silent = ""
	)
	for body, want := range map[string]string{
		`target_url_contains: /pay`:                                                                                                             silent,
		`pre_conditions: [{prohibit_click_text: {values: [Void]}}]`:                                                                             "nothing stands behind it",
		`pre_conditions: [{` + onPay + check + `}, {` + post + `deny: {}}]`:                                                                     silent,
		`fields: [{name: total, key: k}]`:                                                                                                       `no rule reads the field "total"`,
		`fields: [{name: total, key: k}], post_conditions: [{assert: {expr: total > 0}}]`:                                                       silent,
		`fields: [{name: total, key: k}], post_conditions: [{assert: {expr: total > totl}}]`:                                                    `did you mean "total"?`,
		`target_url_contains: "https://a.test/*/pay"`:                                                                                           silent,
		`target_url_contains: "https://a.test/:id/pay"`:                                                                                         ":id is literal",
		`pre_conditions: [{trigger: {request: {url_contains: "/<int:pk>/delete"}}, deny: {}}]`:                                                  "<int:pk> is literal",
		`target_url_contains: "https://a.test/*/pay", allow_synthetic_events: true`:                                                             "* is literal",
		`allowed_websockets: ["wss://a.test/rooms/{room}"]`:                                                                                     "{room} is literal",
		`fields: [{name: d, key: k, url_contains: "https://a.test/*/d", remember: true}], pre_conditions: [{assert: {expr: remembered.d > 0}}]`: "* is literal",
		site + `pre_conditions: [{deny: {}}, {` + check + `}]`:                                                                                  "blocks first",
		site + `pre_conditions: [{deny: {on_fail: review}}, {` + check + `}]`:                                                                   silent,
		site + `pre_conditions: [{` + check + `}, {` + check + `}]`:                                                                             "blocks first",
		site + `pre_conditions: [{prohibit_click_text: {values: [pay]}}, {` + onPay + check + `}]`:                                              "blocks first",
		site + `pre_conditions: [{prohibit_click_text: {values: [Pay now or later]}}, {` + onPay + check + `}]`:                                 silent,
		site + `pre_conditions: [{trigger: {key: [s]}, deny: {}}, {` + onPay + check + `}]`:                                                     silent,
		site + `pre_conditions: [{` + onPay + `deny: {}}], post_conditions: [{` + onPay + check + `}]`:                                          "blocks first",
		site + `pre_conditions: [{trigger: {request: {url_contains: /api}}, deny: {}}, {` + post + `limit: {max: 1, per: session}}]`:            "blocks first",
		site + `pre_conditions: [{trigger: {request: {method: PUT}}, deny: {}}, {` + post + `limit: {max: 1, per: session}}]`:                   silent,
		site + `pre_conditions: [{trigger: {request: {url_contains: "https://c.test/"}}, limit: {max: 1, per: session}}]`:                       "does not list the origin",
		`target_url_contains: "https://c.test/", allowed_origins: ["https://a.test"], pre_conditions: [{` + check + `}]`:                        "does not list its origin",
		site + `fields: [{name: d, key: k, url_contains: "https://b.test/"}], pre_conditions: [{assert: {expr: d > 0}}]`:                        "write remembered.d",
	} {
		set, err := policy.LoadAsEnforced(file("p.yaml", "policies: [{agent_id: a, "+body+"}]"))
		if err != nil {
			t.Fatal(err)
		}
		// Each of these also lacks operations.
		if got := slices.DeleteFunc(set.Warnings(), func(f yamlfile.Fault) bool { return strings.Contains(f.Message, "any write") }); (len(got) == 1) == (want == silent) || len(got) > 1 || !strings.Contains(got.Error(), want) {
			t.Errorf("%s: got %q, want %q", body, got.Error(), want)
		}
	}
}

func TestWarningsOnOperations(t *testing.T) {
	const pay = `operations: [{name: pay, request: {method: POST, url: "https://a.test/pay"}}, {name: note, request: {method: POST, url: "https://a.test/note"}}], `
	for body, want := range map[string]string{
		`on_violation: refuse`: "may send any write",
		pay + `pre_conditions: [{trigger: {operation: pay}, assert: {expr: "!has(request.form.amout)"}}]`:            "request.form.amout is never there",
		`operations: [{name: a, request: {method: POST, url: "https://a.test/"}, when: request.json.method == "a"}]`: `does not list it under "parameters"`,
		`operations: [{name: a, request: {method: POST, url: "https://a.test/"}, parameters: [any]}]`:                "leave out the brackets",
		`operations: [{name: a, request: {method: POST, url: "https://a.test/"}, query: [q], parameters: [scan, lines.*.sum]}], pre_conditions: [{trigger: {operation: a},
			assert: {expr: 'sum(request.json.lines.map(l, l.sum)) < 5 && request.form.scan.type == request.query.q'}}]`: "",
		`operations: []`: "",
		pay + `allowed_origins: ["https://b.test"]`: "can never happen",
		pay + `pre_conditions: [{trigger: {operation: pay}, deny: {}}, {trigger: {operation: pay}, limit: {max: 1, per: 1h}}]`:  "blocks first",
		pay + `pre_conditions: [{trigger: {operation: pay}, deny: {}}, {trigger: {operation: note}, limit: {max: 1, per: 1h}}]`: "",
	} {
		set, err := policy.Load(file("p.yaml", "policies: [{agent_id: a, "+body+"}]"))
		if err != nil {
			t.Fatal(err)
		}
		if got := set.Warnings().Error(); (got == "") != (want == "") || !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", body, got, want)
		}
	}
}
