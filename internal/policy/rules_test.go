package policy_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/statelock/statelock/internal/policy"
)

func TestQuickStart(t *testing.T) {
	a := agent(t, `target_url_contains: /demo/finance,
		pre_conditions: [{assert_field_equal: {left: bank_deposit_amount, right: erp_invoice_amount}}]`)
	doc := document("http://localhost:8010/demo/finance?scenario=mismatch", "",
		"bank_deposit_amount", "$4,900.00", "erp_invoice_amount", "$5,000.00")
	want := policy.Verdict{
		Reason: "Blocked action because bank_deposit_amount ($4,900.00) did not equal erp_invoice_amount ($5,000.00)",
		Phase:  policy.Pre, Rule: "assert_field_equal", PolicyID: "a#1",
		Evidence: map[string]any{"fields": map[string]any{"bank_deposit_amount": "$4,900.00", "erp_invoice_amount": "$5,000.00"}},
	}
	if got := a.Before(press, on("Mark as Paid", doc), nil); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestFieldsEqual(t *testing.T) {
	a := agent(t, `pre_conditions: [{assert_field_equal: {left: l, right: r}}]`)
	for want, pairs := range map[bool]string{
		true: `$5,000.00=5000|€5=5 EUR|US$5=USD 5|£5=GBP 5|5 kr=SEK 5|USD 5=5|(5)=−5|007=7|Deposit: $5=Invoice: $5.00|usd 5=USD 5|` +
			`Acme, Inc.=ACME inc|INV-5=inv 5|1 - 2=1-2|4111 1111=41111111|Straße=STRASSE|5.000,00=5.000,00|5kg=5.0 KG|` +
			`Deposit: $5=Invoice: $5|Total $5,000.00=5000|Total: 5,000=5000|Deposit: 5,000.00=Invoice: 5,000.00|0.125=0.1250|#5=5|Office 24=OFFICE24|` +
			`$500.00 CR=500 cr.|$0.00 CR=$0.00 CR|9.000 €=9.000€|Acme (2024)=Acme 2024|INV - 5=INV-5|No.5=No 5|5-A=5 A|5 %=5.0%`,
		false: `$5=USD 5|¥5=JPY 5|$5=€5|A$5=C$5|5 zł=5 kr|$5=$5 USD|5 eur=€5|-5=5|-US$5=US$5|5.000,00=5000|1-2=12|1-2=1/2|` +
			`INV-005=INV-5|a+b=ab|é=e|-=-|=|-5 6=5 6|5-=5|12.50)=12.50|$.50=$50|(5) USD=5 USD|5.000,00-=5.000,00|` +
			`A5=B5|5kg=5lb|5 CR=5 DR|$5k=$5|5²=52x|9007199254740993=9007199254740992|` +
			`Office 24=Other Corp 24|Invoice 1042=Credit note 1042|Invoice: 1042=Credit note: 1042|Credit note 1042=1042|Office 24=$24|` +
			`24 Main St=24 Other St|A5=5|5 kg=5 lb|5kg=5|5%=5|1.250%=1.250|$5 (net)=$5 (gross)|$5 a month=$5|` +
			`$500.00 CR=$500.00|CR $500.00=$500.00|$500.00 credit=$500.00|$500.00 (CR)=$500.00|9.000 €=9 €|9.000=9|9.000=9000|` +
			`Total: -9.000=Total: 9.000|Total: (9.000)=Total: 9.000|Total: -5.000,00=Total: 5.000,00|Total: 5-=Total: 5|Fee .50=Fee 50`,
	} {
		for pair := range strings.SplitSeq(pairs, "|") {
			l, r, _ := strings.Cut(pair, "=")
			for _, doc := range []policy.Document{document(erp, "", "l", l, "r", r), document(erp, "", "l", r, "r", l)} {
				if v := a.Before(press, on("Pay", doc), nil); v.Allowed != want {
					t.Errorf("%s: allowed is %v: %s", pair, v.Allowed, v.Reason)
				}
			}
		}
	}
}

func TestRules(t *testing.T) {
	doc := document(erp, "Bank\u00a0DEPO\u00adSIT\nPayment fai led",
		"five", "$5.00", "six", "$6", "euros", "€6", "usd", "USD 6", "german", "5.000,00 €", "plain", "EUR 5,000", "word", "Open",
		"big", "10000", "blank", "", "long", strings.Repeat("x", 300), "twice", "1", "twice", "2",
		"nine", "9.000 €", "credit", "$500.00 CR", "eighth", "0.125", "office", "Office 5")
	for rule, want := range map[string]string{
		`require_page_text: {values: [bank deposit, Payment]}`:                 allowed,
		`require_page_text: {values: [Payment, BankDeposit]}`:                  "required page text was missing: BankDeposit",
		`prohibit_page_text: {values: [Error]}`:                                allowed,
		`prohibit_page_text: {values: [Error, Payment failed]}`:                "the page shows prohibited text: Payment failed",
		`assert_field_equal: {left: five, value: 5}`:                           allowed,
		`assert_field_equal: {left: big, value: 10_000}`:                       allowed,
		`assert_field_equal: {left: word, value: open, on_fail: block}`:        allowed,
		`assert_field_equal: {left: blank, value: ""}`:                         allowed,
		`assert_field_equal: {left: twice, value: 2}`:                          allowed,
		`assert_field_equal: {left: five, value: 6}`:                           "five ($5.00) did not equal the required value (6)",
		`assert_field_equal: {left: long, value: y}`:                           "long (300 characters) did not",
		`assert_field_equal: {left: x, right: y}`:                              "required fields were missing: x, y",
		`assert_field_equal: {left: de, right: plain}`:                         allowed,
		`assert_field_equal: {left: de, value: 5000}`:                          allowed,
		`assert_field_equal: {left: german, right: plain}`:                     "needs a locale",
		`assert_field_equal: {left: de, right: german}`:                        "german (5.000,00 €) is not an amount",
		`assert_field_equal: {left: misread, right: five}`:                     "not written as de-DE writes numbers",
		`assert_compare: {left: five, op: "<", right: six}`:                    allowed,
		`assert_compare: {left: five, op: "<", right: usd}`:                    allowed,
		`assert_compare: {left: five, op: "<", right: euros}`:                  "are in different currencies",
		`assert_compare: {left: five, op: "<", value: "$5,000"}`:               allowed,
		`assert_compare: {left: five, op: "<", value: 500 EUR}`:                "are in different currencies",
		`assert_compare: {left: five, op: ">", right: six}`:                    "five ($5.00) > six ($6) is false",
		`assert_compare: {left: five, op: "<", value: 5}`:                      "five ($5.00) < 5 is false",
		`assert_compare: {left: five, op: "<", value: 5.00000000000000000001}`: allowed,
		`assert_compare: {left: five, op: "<=", value: 5}`:                     allowed,
		`assert_compare: {left: five, op: ">=", value: 5}`:                     allowed,
		`assert_compare: {left: five, op: ">=", value: 5.01}`:                  "is false",
		`assert_compare: {left: big, op: "==", value: 1e4}`:                    allowed,
		`assert_compare: {left: five, op: "!=", value: 5}`:                     "is false",
		`assert_compare: {left: de, op: ">", value: 4999}`:                     allowed,
		`assert_compare: {left: german, op: "!=", value: 0}`:                   "give the field a locale",
		`assert_compare: {left: x, op: "!=", value: 0}`:                        "missing: x",
		`assert_compare: {left: nine, op: "<=", value: 1000}`:                  "set a locale",
		`assert_compare: {left: eighth, op: "<", value: 1.125}`:                allowed,
		`assert_compare: {left: credit, op: "==", value: 500}`:                 "CR or DR",
		`assert_field_equal: {left: nine, value: 9}`:                           "needs a locale",
		`assert_field_equal: {left: five, value: 5.000}`:                       allowed,
		`assert_field_equal: {left: office, value: 5}`:                         "the field's pattern",
		`assert: {expr: "nine <= 1000"}`:                                       "set a locale",
		`assert: {expr: "credit >= 100"}`:                                      "CR or DR",
		`assert: {expr: "credit == 500"}`:                                      "is false",
		`deny: {}`:                                                             "the policy denies it",
	} {
		a := agent(t, `fields: [{name: de, key: german, locale: de-DE}, {name: misread, key: five, locale: de-DE}],
			pre_conditions: [{`+rule+`}]`)
		expect(t, rule, a.Before(press, on("Pay", doc), nil), want)
	}
}

func TestTextThatWasNotAllRead(t *testing.T) {
	requires := agent(t, `pre_conditions: [{require_page_text: {values: [Invoice]}}]`)
	prohibits := agent(t, `pre_conditions: [{prohibit_page_text: {values: [Error]}}]`)
	for _, c := range []struct {
		text               *policy.Text
		require, prohibits string
	}{
		{&policy.Text{Value: "Invoice", Truncated: true}, allowed, "on the whole page"},
		{&policy.Text{Unread: true}, "not all of the page could be read", "in parts of the page"},
		{nil, "was missing", "on the whole page"},
	} {
		obs := on("Pay", policy.Document{URL: erp, Text: c.text})
		expect(t, "require", requires.Before(press, obs, nil), c.require)
		expect(t, "prohibit", prohibits.Before(press, obs, nil), c.prohibits)
	}
}

func TestClickText(t *testing.T) {
	rule := agent(t, `pre_conditions: [{prohibit_click_text: {values: [Void, Delete all]}}]`)
	trigger := agent(t, `pre_conditions: [{trigger: {click_text: [Void, Delete all]}, deny: {}}]`)
	for name, c := range map[string]struct {
		target *policy.Target
		want   string
	}{
		"other text":     {&policy.Target{TagName: "BUTTON", Text: "Save"}, allowed},
		"text":           {&policy.Target{Text: "DELETE\n a\u200bll rows"}, "prohibited value: Delete all"},
		"aria-label":     {&policy.Target{Text: "×", AriaLabel: "Void"}, "prohibited value: Void"},
		"other name":     {&policy.Target{Text: "×", Names: []string{"Close", "void it"}}, "prohibited value: Void"},
		"no target":      {nil, "could not be identified"},
		"unresolved":     {&policy.Target{Text: "Save", Unresolved: true}, "could not be identified"},
		"bare icon":      {&policy.Target{TagName: "button", Text: "\u200b"}, "no readable label"},
		"bare role":      {&policy.Target{TagName: "DIV", Role: "menuitem"}, "no readable label"},
		"titled icon":    {&policy.Target{TagName: "BUTTON", Names: []string{"Save"}}, allowed},
		"an empty field": {&policy.Target{TagName: "INPUT", InputType: "text"}, allowed},
	} {
		obs := policy.Observation{Documents: []policy.Document{{URL: erp}}, Target: c.target}
		for _, act := range []policy.Action{press, release, {Activation: true, Key: " ", KeyUp: true}} {
			expect(t, name, rule.Before(act, obs, nil), c.want)
			if got := trigger.Before(act, obs, nil).Allowed; got != (c.want == allowed) {
				t.Errorf("%s under a trigger: allowed is %v", name, got)
			}
		}
		expect(t, name+", moving", rule.Before(move, obs, nil), allowed)
		expect(t, name+", typing", trigger.Before(policy.Action{Key: "a"}, obs, nil), allowed)
	}
}
