package policy_test

import (
	"strings"
	"testing"

	"github.com/statelock/statelock/internal/policy"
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
		if got := set.Warnings(); (len(got) == 1) == (want == silent) || len(got) > 1 || !strings.Contains(got.Error(), want) {
			t.Errorf("%s: got %q, want %q", body, got.Error(), want)
		}
	}
}
