package policy_test

import (
	"strings"
	"testing"

	"github.com/statelock/statelock/internal/policy"
)

const free = `agent_code: free, allowed_origins: ["https://erp.example.com"],
	operations: [{name: pay, request: {method: POST, url: "https://erp.example.com/pay"}, parameters: [amount]}]`

func loadAll(policies ...string) (*policy.Set, error) {
	data := "policies:\n"
	for _, p := range policies {
		data += "  - {agent_id: a, " + strings.Join(strings.Fields(p), " ") + "}\n"
	}
	return policy.Load(policy.File{Name: "policy.yaml", Data: []byte(data)})
}

func TestFreeAgentCodeIsRefusedWhereARuleWouldRestOnThePage(t *testing.T) {
	onPay := func(rule string) string {
		return free + `, fields: [{name: seen, url_contains: "https://erp.example.com/", selector: b, remember: true}], pre_conditions: [{trigger: {operation: pay}, ` + rule + `}]`
	}
	for policies, want := range map[string]string{
		`agent_code: free, operations: []`:                               `needs "allowed_origins"`,
		`agent_code: free, allowed_origins: ["*"]`:                       `needs "operations"`,
		free + ` | id: other`:                                            "must agree",
		free + ` | agent_code: guarded`:                                  "must agree",
		free + `, untrusted_form_submissions: decline`:                   "is for the guard",
		onPay(`assert: {expr: "request.form.amount == seen"}`):           `cannot read the page's field seen; take the value from "task"`,
		onPay(`assert_field_equal: {left: remembered.seen, value: "1"}`): "cannot read the page's field remembered.seen",
		onPay(`require_page_text: {values: [Approved]}`):                 "cannot read the page's text",
	} {
		if _, err := loadAll(strings.Split(policies, "|")...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", policies, err, want)
		}
	}
}

func TestOnlyEnforcedPoliciesFreeAgentCode(t *testing.T) {
	for policies, want := range map[string]bool{
		free:                            true,
		free + ` | agent_code: free`:    true,
		free + ` | mode: shadow`:        true,
		free + `, mode: shadow`:         false,
		free + `, mode: shadow | id: b`: false,
	} {
		a := agent(t, strings.Split(policies, "|")...)
		if a.Free() != want || want && (a.Isolated() || a.Guard(erp).On) {
			t.Errorf("%s: free is %v, isolated %v and the guard %+v", policies, a.Free(), a.Isolated(), a.Guard(erp))
		}
	}
}

func TestWhatFreeAgentCodeGetsPastIsWarnedOf(t *testing.T) {
	set, err := loadAll(free + `, allowed_websockets: ["wss://erp.example.com/live"],
		pre_conditions: [{prohibit_click_text: {values: [Delete]}}, {restrict_uploads: {max_files: 1}}]`)
	if err != nil {
		t.Fatal(err)
	}
	if got := set.Warnings(); len(got) != 2 || !strings.Contains(got.Error(), "any write over this WebSocket") || !strings.Contains(got.Error(), "honest mistakes") {
		t.Errorf("got %v", got)
	}
}

func TestAGetWithABodyIsAWrite(t *testing.T) {
	get := policy.Request{Method: "GET", URL: "https://erp.example.com/help"}
	expect(t, "without", agent(t, free).Request(get, policy.Observation{}, nil), allowed)
	get.Body = []byte("delete=7")
	expect(t, "with", agent(t, free).Request(get, policy.Observation{}, nil), "no operation lists it")
}
