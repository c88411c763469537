package policy_test

import (
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/apd/v3"

	"github.com/statelock/statelock/internal/policy"
)

const overTenThousand = `{assert_compare: {left: amount, op: "<=", value: 10000, on_fail: review}}`

func payment(amount string) policy.Observation {
	return on("Pay", document(erp, "Invoice", "amount", amount))
}

func formPost(body string) policy.Request {
	return policy.Request{
		Method: "POST", URL: erp, Body: []byte(body), Headers: map[string]string{"Content-Type": "application/x-www-form-urlencoded"},
	}
}

func TestOnlyWhatOperatesThePageWaitsForReview(t *testing.T) {
	a := agent(t, `pre_conditions: [`+overTenThousand+`, {trigger: {key: [e]}, deny: {on_fail: review}}]`)
	for act, objections := range map[policy.Action]int{
		press: 1, release: 1, {Key: "s", Shortcut: true}: 1, {Key: "e"}: 2, move: 0, {Key: "s"}: 0, {Key: "e", KeyUp: true}: 0,
	} {
		v := a.Before(act, payment("$12,000"), nil)
		if len(v.Objections) != objections || v.Allowed != (objections == 0) || v.Allowed != (v.Evidence["review_deferred"] != nil) {
			t.Errorf("%+v: %+v", act, v)
		}
	}
	c := a.Before(press, payment("$12,000"), nil).Objections[0].Comparison
	if c.Left.Name != "amount" || *c.Left.Value != "$12,000" || c.Op != "<=" || *c.Right.Value != "10000" {
		t.Errorf("comparison: %+v", c)
	}
}

func TestABlockingRuleLeavesNothingToReview(t *testing.T) {
	a := agent(t, `pre_conditions: [`+overTenThousand+`, {prohibit_click_text: {values: [Pay]}}]`)
	if v := a.Before(press, payment("$12,000"), nil); v.Rule != "prohibit_click_text" || v.Objections != nil || v.Waiving(nil).Allowed {
		t.Errorf("%+v", v)
	}
}

func TestAnApprovalCoversOnlyTheSameFailure(t *testing.T) {
	a := agent(t, `pre_conditions: [`+overTenThousand+`, {require_page_text: {values: [Invoice], on_fail: review, approvals: 2}}]`)
	// A reason gives only the length of a long value.
	long := strings.Repeat("x", 300)
	for _, c := range []struct {
		before, after policy.Observation
		covered       bool
	}{
		{payment("$12,000"), payment("$12,000"), true},
		{payment("$12,000"), payment("$92,000"), false},
		{payment(long + "a"), payment(long + "b"), false},
		{payment("$12,000"), on("Pay", document(erp, "Quote", "amount", "$12,000")), false},
	} {
		if v := a.Before(release, c.after, nil).Waiving(a.Before(press, c.before, nil).Objections); v.Allowed != c.covered {
			t.Errorf("%+v", v)
		}
	}
}

func TestAnApprovedRequestCountsTowardTheSessionsLimit(t *testing.T) {
	a := agent(t, `pre_conditions: [{trigger: {request: {method: POST}}, limit: {sum: request.form.amount, max: 100, per: session, on_fail: review}}]`)
	var ledger policy.Ledger
	pay := func(amount string, approved ...policy.Objection) policy.Verdict {
		return counted(t, &ledger, a.Request(formPost("amount="+amount), nowhere, nil), approved)
	}
	over := pay("150")
	expect(t, "while it waits", pay("1"), allowed)
	more := pay("150", over.Objections...)
	expect(t, "at more than the reviewer saw", more, "total to 151")
	expect(t, "at less", over.Waiving(more.Objections), allowed)
	if !more.Repeats(over.Objections) {
		t.Error("a retry at another total is still a retry")
	}
	expect(t, "at what the reviewer saw", pay("150", more.Objections...), allowed)
	expect(t, "once it is approved", pay("1"), "total to 152")
}

func TestClaims(t *testing.T) {
	a := agent(t, `pre_conditions: [
		{trigger: {request: {method: POST, url_contains: /pay}}, limit: {sum: request.form.amount, max: 100, per: 7d, on_fail: review}},
		{trigger: {request: {method: POST}}, unique: {field: request.form.id, name: invoices}}]`)
	v := a.Request(formPost("amount=60.50&id=INV-7"), nowhere, nil)
	limit, unique := v.Claims[0], v.Claims[1]
	// These names are stored, so a change to their form would reset every control.
	if limit.Control != "request.form.amount on /pay POST" || limit.Amount.String() != "60.50" || limit.Per != 168*time.Hour ||
		unique.Control != "invoices" || unique.Key != "inv7" {
		t.Errorf("%+v", v.Claims)
	}
	overLimit, used := policy.Refusal{Claim: limit, Total: apd.New(121, 0)}, policy.Refusal{Claim: unique}
	over := v.Refusing(overLimit)
	expect(t, "limit", over, "total in 7d to 121, over the limit of 100")
	for _, both := range []policy.Verdict{v.Refusing(overLimit, used), v.Refusing(used, overLimit)} {
		expect(t, "unique", both.Waiving(over.Objections), "(INV-7) has been used before")
	}

	key := func(id string) string {
		v := a.Request(formPost("amount=1&id="+id), nowhere, nil)
		if !v.Allowed {
			return "blocked"
		}
		return v.Claims[1].Key
	}
	for id, want := range map[string]string{
		"inv+7": "inv7", "%EF%BC%A9NV_7%E2%80%8B": "inv7", "0042": "42", "42.0": "42", "4200": "4200", "4-2": "4-2", "": "blocked", "--": "blocked",
	} {
		if got := key(id); got != want {
			t.Errorf("the key of %q is %q, want %q", id, got, want)
		}
	}
}

func TestMaxAge(t *testing.T) {
	a := agent(t, `fields: [{name: deposit, key: amount, url_contains: "https://bank.example/", remember: true, max_age: 10m}],
		pre_conditions: [{assert_field_equal: {left: remembered.deposit, right: amount}}]`)
	seen, bank := time.Now(), document("https://bank.example/", "", "amount", "$5")
	mem := a.Remember(nil, bank, "action", seen)
	late := seen.Add(11 * time.Minute)
	expect(t, "late", a.On(policy.Occasion{Now: late}).Before(press, payment("$5"), mem), "longer ago than its max_age")
	expect(t, "in time", a.On(policy.Occasion{Now: seen.Add(9 * time.Minute)}).Before(press, payment("$5"), mem), allowed)
	expect(t, "seen again", a.On(policy.Occasion{Now: late}).Before(press, payment("$5"), a.Remember(mem, bank, "action", late)), allowed)
}

func TestFaultsInReviewsAndControls(t *testing.T) {
	const onPost = `pre_conditions: [{trigger: {request: {method: POST}}, `
	for body, want := range map[string]string{
		`post_conditions: [{require_page_text: {values: [a], on_fail: review}}]`: "works only in pre_conditions",
		`pre_conditions: [{deny: {on_fail: ask}}]`:                               "review",
		onPost + `deny: {approvals: 2}}]`:                                        "needs on_fail: review",
		onPost + `deny: {on_fail: review, approvals: 0}}]`:                       "from 1 to 10",
		onPost + `deny: {on_fail: review, approvals: two}}]`:                     "number",
		onPost + `limit: {max: 1, per: 24}}]`:                                    "with its unit",
		onPost + `limit: {max: 1, per: 400d}}]`:                                  "with its unit",
		onPost + `limit: {max: 1, per: }}]`:                                      "with its unit",
		onPost + `limit: {max: 1, per: session, name: daily}}]`:                  `needs a time`,
		onPost + `limit: {max: 1}}]`:                                             "add per: 24h for",
		`pre_conditions: [{unique: {field: id}}]`:                                "needs a trigger",
		`fields: [{name: a, key: a, max_age: 1m}]`:                               "needs remember: true",
		`fields: [{name: a, key: a, max_age: -1m}]`:                              "with its unit",
	} {
		_, err := policy.Load(policy.File{Name: "policy.yaml", Data: []byte("policies: [{agent_id: a, " + body + "}]")})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", body, err, want)
		}
	}
}
