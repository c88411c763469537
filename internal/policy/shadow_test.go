package policy_test

import (
	"testing"

	"github.com/statelock/statelock/internal/policy"
)

const strict = `mode: shadow, agent_code: isolated, allowed_origins: ["https://erp.example.com"], allowed_websockets: [],
  cookie_access: {names: [csrf]}, fields: [{name: total, selector: p}],
  pre_conditions: [{require_page_text: {values: [Invoice]}}, {trigger: {request: {method: POST, url_contains: /pay}}, deny: {}}],
  post_conditions: [{require_page_text: {values: [Paid]}}]`

func TestAShadowPolicyRestrictsNothing(t *testing.T) {
	a, page := agent(t, strict), on("Pay", document(erp, "Welcome"))
	post := policy.Request{Method: "POST", URL: erp}
	request := a.Request(post, nowhere, nil)
	expect(t, "action", a.Before(press, page, nil), allowed)
	expect(t, "request", request, allowed)
	if a.Isolated() || a.Guard(erp).On || !a.Origins().Allow("https://other.test/") || !a.AllowsWebSocket("wss://other.test/") || a.After(release, page).Enforced() {
		t.Error("the shadow policy restricts the agent")
	}
	if reads := a.Reads(erp, press); !reads.Text || len(reads.Queries) != 1 || !a.WatchesRequest("POST", erp) || !a.AllowsCookie("csrf", "erp.example.com") {
		t.Error("the shadow policy does not get what it needs")
	}

	trial := a.Shadows()[0]
	request = trial.Request(post, nowhere, nil)
	after, _ := a.After(release, page).Shadows()[0].Judge(page, nil)
	expect(t, "action in shadow", trial.Before(press, page, nil), "missing: Invoice")
	expect(t, "request in shadow", request, "denies")
	expect(t, "outcome in shadow", after, "missing: Paid")
	expect(t, "origin in shadow", a.Origins().InShadow("https://other.test/x", false)[0], "https://other.test")
}

func TestAShadowPolicyLoosensNothing(t *testing.T) {
	a := agent(t, `mode: shadow, allow_synthetic_events: true, on_violation: refuse, allowed_origins: ["https://other.test"]`,
		`target_url_contains: "https://erp.example.com/pay", allowed_origins: ["https://erp.example.com"], pre_conditions: [{deny: {}}]`)
	v := a.Before(press, on("Pay", document(erp, "")), nil)
	if v.PolicyID != "a#2" || a.Origins().Allow("https://other.test/") || !a.Guard("https://erp.example.com/help").On ||
		a.Refuses(policy.Block("synthetic_event", ""), "https://other.test/") {
		t.Errorf("the enforced policy was loosened; the verdict is %+v", v)
	}
}
