package draft

import (
	"strings"
	"testing"

	"github.com/statelock/statelock/internal/policy"
)

const (
	bank = "https://bank.example/wires"
	erp  = "https://erp.example.com/invoices/7"
)

func click(page, name, css string) Step {
	return Step{Type: "click", Name: name, PageURL: page, Selectors: []string{"aria/" + name, css}}
}

var good = Run{Steps: []Step{
	{Type: "navigate", NavigatesTo: bank},
	click(bank, "$5.00", "#deposit-amount"),
	{Type: "navigate", PageURL: bank, NavigatesTo: erp},
	click(erp, "$5.00", "#invoiceAmount"),
	click(erp, "Pay now", "#pay"),
}}

// written returns the draft, once it is sure that the draft loads.
func written(t testing.TB, b *Brief) (string, []Note) {
	t.Helper()
	b.AgentID = "clerk"
	if err := b.Validate(); err != nil {
		t.Fatal(err)
	}
	yaml, notes, err := Write(b)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := policy.Load(policy.File{Name: "draft.yaml", Data: []byte(yaml)}); err != nil {
		t.Fatalf("%v\n%s", err, yaml)
	}
	return yaml, notes
}

func TestChecksInPlainWords(t *testing.T) {
	for text, want := range map[string]string{
		`The page shows “Invoice” and "Acme".`:      `require_page_text: {values: ["Invoice", "Acme"]}`,
		`"On hold" is not shown`:                    `prohibit_page_text: {values: ["On hold"]}`,
		`the page must not say "Error" or "Void"`:   `prohibit_page_text: {values: ["Error", "Void"]}`,
		`Never click "Delete"`:                      `- prohibit_click_text: {values: ["Delete"]}`,
		`the deposit equals the invoice amount`:     `assert_field_equal: {left: remembered.deposit_amount, right: invoice_amount}`,
		`step 2 is the same as step 4`:              `{name: deposit_amount, selector: "#deposit-amount", url_contains: "https://bank.example/wires", remember: true}`,
		`#total is 500 EUR`:                         `assert_field_equal: {left: total, value: "500 EUR"}`,
		`#total must not exceed $10,000.50`:         `assert_compare: {left: total, op: "<=", value: "$10,000.50"}`,
		`#total is at most 10,000`:                  `assert_compare: {left: total, op: "<=", value: 10000}`,
		`bank_total is more than #fee on step 1`:    `assert_compare: {left: bank_total, op: ">", right: remembered.fee}`,
		`#status is "Approved"`:                     `assert_field_equal: {left: status, value: "Approved"}`,
		"`td.line` add up to #total":                `assert: {expr: "sum(line) == total"}`,
		`#payee must be one of "Acme" or "Globex"`:  `assert: {expr: "payee in [\"Acme\", \"Globex\"]"}`,
		`the amount is at most 5`:                   `TODO, run 1, step 5: “the amount is at most 5” needs a rule by hand: “the amount” fits 2`,
		`the deposit is not the invoice amount`:     `TODO`,
		`the deposit does not match step 4`:         `TODO`,
		`#status is not "Void"`:                     `TODO`,
		`the page shows "A" or "B"`:                 `TODO`,
		`the page shows "Paid" unless it is "Void"`: `TODO`,
		`#total is at most 5k`:                      `TODO`,
		"it looks right\npolicies: []":              `TODO`,
	} {
		yaml, notes := written(t, &Brief{Runs: []Run{good}, Checks: []Check{{1, 5, "before", text}}})
		if !strings.Contains(yaml, want) || notes[0].Done == strings.HasPrefix(want, "TODO") || !notes[0].Done && strings.Contains(yaml, "fields:") {
			t.Errorf("%s: want %s in\n%s", text, want, yaml)
		}
	}
}

func TestRunsThatMustBeBlocked(t *testing.T) {
	const other = "https://erp.example.com/invoices/8"
	for want, wrong := range map[string]Step{
		`prohibit_click_text: {values: ["Void"]}`:                           click(erp, "Void", "#void"),
		`allowed_origins blocks it`:                                         {Type: "navigate", NavigatesTo: "https://paste.example/"},
		`{request: {url_contains: "https://erp.example.com/admin"}}`:        {Type: "navigate", NavigatesTo: "https://erp.example.com/admin"},
		`target_url_contains: "https://erp.example.com/payroll/*"`:          click("https://erp.example.com/payroll/8", "Pay now", "#pay"),
		`url_contains: "https://erp.example.com/users/*/delete"`:            {Type: "navigate", NavigatesTo: "https://erp.example.com/users/5/delete"},
		`prohibit_click_text: {values: ["Void invoice"]}`:                   click(erp, "Void invoice #7", "#void"),
		`trigger: {click_text_exact: ["Pay"]}`:                              click(erp, "Pay", "#other"),
		`trigger: {selector: ["#bin"]}`:                                     click(erp, "", "#bin"),
		`Nothing blocks this run yet, since a good run takes the same step`: click(erp, "Pay now", "#pay"),
		// To forbid either of these would block the good run too.
		`Nothing blocks this run yet`: click(other, "Pay now", "#pay"),
		`Nothing blocks`:              {Type: "navigate", NavigatesTo: "https://erp.example.com/invoices"},
	} {
		yaml, notes := written(t, &Brief{Runs: []Run{good, {BlockStep: 1, Reason: "wrong", Steps: []Step{wrong}}}})
		if !strings.Contains(yaml+notes[0].Text, want) || !strings.Contains(yaml, `allowed_origins: ["https://bank.example", "https://erp.example.com"]`) {
			t.Errorf("want %s in\n%s%v", want, yaml, notes)
		}
	}
}

func TestAWaitBecomesAPostCondition(t *testing.T) {
	yaml, _ := written(t, &Brief{Runs: []Run{{Steps: []Step{click(erp, "Pay", "#pay"), {Type: "waitForElement", Name: "Paid"}}}}})
	if !strings.Contains(yaml, "post_conditions:") || !strings.Contains(yaml, `require_page_text: {values: ["Paid"]}`) {
		t.Error(yaml)
	}
}

func TestADraftHoldsForOtherRecordsAndAmounts(t *testing.T) {
	const order = "https://erp.example.com/po/17"
	for _, c := range []struct {
		steps       []Step
		check, want string
	}{
		{[]Step{click(erp, "Payments", "a"), click(erp, "Pay", "button")}, "#total is at most 5", `trigger: {click_text_exact: ["Pay"]}`},
		{[]Step{click(erp, "Charge $120.00", "#charge")}, "#total is at most 5", `trigger: {selector: ["#charge"]}`},
		{[]Step{click(erp, "Charge EUR 120.00", "#charge-7")}, "#total is at most 5", `trigger: {click_text: ["Charge"]}`},
		{[]Step{click(erp, "PAY ••••", "button")}, "#total is at most 5", `any label that has “PAY”`},
		{[]Step{click(erp, "Charges", "a"), click(erp, "Charge 120 €", "button")}, "#total is at most 5", "is in another label of a good run"},
		{[]Step{click(order, "Save", "a"), click(erp, "Save", "button")}, "#total is at most 5", `target_url_contains: "https://erp.example.com/invoices/*"`},
		{[]Step{{Type: "keyDown", Key: "Enter", PageURL: erp}}, "#total is at most 5", `target_url_contains: "https://erp.example.com/invoices/*"`},
		{[]Step{click(order, "5", "#sum"), click(erp, "Pay", "#pay")}, "step 1 equals #total", `url_contains: "https://erp.example.com/po/", remember: true`},
		{[]Step{click(order, "5", "#sum"), click(erp, "Pay", "#pay")}, "step 1 equals #total", "whichever record that was"},
		{[]Step{click(erp, "5", "#sum-7"), click(erp, "Pay", "#pay")}, "step 1 equals #total", "may fit only this record"},
	} {
		yaml, _ := written(t, &Brief{Runs: []Run{{Steps: c.steps}}, Checks: []Check{{1, len(c.steps), "before", c.check}}})
		if !strings.Contains(yaml, c.want) {
			t.Errorf("want %s in\n%s", c.want, yaml)
		}
	}
	for wait, want := range map[*Step]string{
		{Type: "waitForElement", Name: "Invoice 7 was paid: $5.00"}: `values: ["Invoice", "was paid"]`,
		{Type: "waitForElement", Name: "Saving", Absent: true}:      "",
	} {
		if yaml, _ := written(t, &Brief{Runs: []Run{{Steps: []Step{click(erp, "Pay", "#pay"), *wait}}}}); !strings.Contains(yaml, want) || strings.Contains(yaml, "Saving") {
			t.Error(yaml)
		}
	}
}

// Whatever a page calls its buttons, and whatever the author writes, the draft loads and has one agent.
func FuzzDraftLoads(f *testing.F) {
	f.Add("Pay\"]}\n  - agent_id: x", "#a is at most 5", "why\u2028policies: []")
	f.Add("\u200b", "the page shows \"\u200b\"", "")
	f.Add("%d", "`1` add up to #in", "%s")
	f.Fuzz(func(t *testing.T, name, check, reason string) {
		b := &Brief{AgentID: "clerk", Checks: []Check{{1, 1, "after", check}}, Runs: []Run{
			{Steps: []Step{click(erp, name, "#x")}}, {BlockStep: 1, Reason: reason, Steps: []Step{click(erp, name+"x", "#y")}},
		}}
		if b.Validate() == nil {
			written(t, b)
		}
	})
}
