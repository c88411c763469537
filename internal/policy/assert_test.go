package policy_test

import (
	"fmt"
	"math/big"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/statelock/statelock/internal/policy"
)

const assertFields = `fields: [
  {name: lines, selector: td, read: list}, {name: payees, selector: li, read: list},
  {name: posten, selector: th, read: list, locale: de-DE, pattern: 'Summe (.*)'}, {name: list, selector: ol, read: list},
  {name: kept, selector: p, read: list, remember: true, url_contains: "https://erp.example.com/"}]`

func asserting(t testing.TB, expr string) *policy.Agent {
	return agent(t, assertFields+fmt.Sprintf(`, pre_conditions: [{assert: {expr: %q}}]`, expr))
}

func invoice(lines string, markup ...string) policy.Document {
	doc := document(erp, "", markup...)
	doc.Readings = map[int]policy.Reading{
		1: {Found: true, Value: lines},
		2: {Found: true, Value: "Acme, Inc.\nOffice 24\na.b@example.com"},
		3: {Found: true, Value: "Summe 1.000 €\nSumme 0,50 €"},
		5: {Found: true, Value: "1\n2"},
	}
	return doc
}

func TestAssert(t *testing.T) {
	doc := invoice("$0.10\n$0.20\n$1,000", "total", "Total: $1,000.30", "payee", "ACME,  inc.", "lookalike", "Evil Corp 24",
		"mail", "ab@example.com", "euros", "€1,000.30", "big", "9007199254740993.01", "credit", "5 CR", "plain", "1000.3")
	for expr, want := range map[string]string{
		`sum(lines) == total`:                         allowed,
		`sum(lines) == total + 0.01`:                  "sum(lines) == total + 0.01 is false. It read lines ($0.10; $0.20; $1,000), total (Total: $1,000.30)",
		`lines[0] + lines[1] == 0.3`:                  allowed,
		`big == 9007199254740993.01`:                  allowed,
		`big == 9007199254740993.02`:                  "is false",
		`-total == -1000.30 && abs(-2) == 2`:          allowed,
		`round(total * 0.075, 2) == 75.02`:            allowed,
		`round(0.125, 2) == 0.13 && 1 / 4 == 0.25`:    allowed,
		`total / 0 > 1`:                               "division by zero",
		`payee in payees`:                             allowed,
		`payee in ["Globex", "Acme, Inc."]`:           allowed,
		`lookalike in payees`:                         "is false",
		`mail in payees`:                              "is false",
		`plain == "$1,000.30"`:                        allowed,
		`amount(total) == plain`:                      allowed,
		`payee != 5`:                                  "payee (ACME,  inc.) is not an amount",
		`!(5 in payees)`:                              "is not an amount",
		`lines.all(l, l > 0 && l <= 1000)`:            allowed,
		`lines.exists_one(l, l > 1)`:                  allowed,
		`size(lines.filter(total, total < 1)) == 2`:   allowed,
		`sum(lines.map(l, l * 2)) == 2000.6`:          allowed,
		`sum(posten) == 1000.5`:                       allowed,
		`posten.all(p, p < 2)`:                        "is false",
		`sum(lines) <= euros`:                         "different currencies",
		`sum(lines) == euros`:                         "is false",
		`credit + 1 > 0`:                              "CR or DR",
		`payee.startsWith("acme") && size(mail) > 3`:  allowed,
		`mail.matches("^ab@") && mail.contains("@")`:  allowed,
		`lines[7] > 0`:                                "out of bounds",
		`absent > 0`:                                  "required fields were missing: absent",
		`!(absent == "x")`:                            "required fields were missing: absent",
		`list.all(x, x > 0)`:                          "required fields were missing: list",
		`!has(list) && has(total)`:                    allowed,
		`sum(remembered.kept) == 3`:                   allowed,
		`(total > 1000 ? payee : lookalike) == payee`: allowed,
	} {
		a := asserting(t, expr)
		expect(t, expr, a.Before(press, on("Pay", doc), a.Remember(nil, doc, "test", time.Time{})), want)
	}
}

func TestAssertGivesItsMessageAndLocksWhatItRead(t *testing.T) {
	a := agent(t, assertFields+`, pre_conditions: [{assert: {expr: "sum(lines) == total", message: The lines do not add up.}}]`)
	v := a.Before(press, on("Pay", invoice("1\n2", "total", "4")), nil)
	expect(t, "wrong", v, "Blocked action: The lines do not add up. It read lines (1; 2), total (4)")
	v = a.Before(press, on("Pay", invoice("1\n2", "total", "3")), nil)
	if got := fmt.Sprint(v.Basis[0].Queries, v.Basis[0].Keys); got != "[1] [total]" {
		t.Errorf("the verdict rests on %s", got)
	}
}

func TestAssertOnARequest(t *testing.T) {
	a := agent(t, `pre_conditions: [{trigger: {request: {}},
	  assert: {expr: 'request.json.lines[0].sum + request.json["late-fee"] <= 10.5'}}]`)
	for body, want := range map[string]string{
		`{"lines": [{"sum": 10}], "late-fee": 0.5}`:             allowed,
		`{"lines": [{"sum": 10}], "late-fee": 0.51}`:            "is false",
		`{"lines": [{"sum": "1 or so"}], "late-fee": 0}`:        "is not an amount",
		`{"lines": [{"sum": 1}], "late-fee": 0, "late-fee": 9}`: "missing",
	} {
		v := a.Request(policy.Request{Method: "POST", URL: erp, Body: []byte(body)}, nowhere, nil)
		expect(t, body, v, want)
	}
}

func TestAssertFaults(t *testing.T) {
	for expr, want := range map[string]string{
		`total +`:                       "Syntax error",
		`total`:                         "must give true or false",
		`lines > 5`:                     "cannot use '>' on (list(field), amount), at character 7",
		`sum(total) > 5`:                "cannot use 'sum' on (field)",
		`total + 1 == "a"`:              "cannot use '==' on (amount, string)",
		`summ(lines) > 5`:               "unknown function 'summ'",
		`total.matches("(")`:            "missing closing )",
		`total.matches(payee)`:          "a pattern in quotes",
		`{"a": 1}.a == 1`:               "no maps",
		`has(1)`:                        "name of a field",
		`total > 1e300`:                 "at most 200 digits",
		`remembered.lines[0] > 1`:       "with remember: true",
		`request.form.a > 1`:            "only under a request trigger",
		`total.amount > 1`:              "is no field name",
		strings.Repeat("(", 99) + "a":   "recursion limit",
		strings.Repeat("true || ", 600): "longer than 4096 bytes",
	} {
		_, err := policy.Load(file("p.yaml", fmt.Sprintf("policies: [{agent_id: a, %s, pre_conditions: [{assert: {expr: %q}}]}]", assertFields, expr)))
		if err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), "p.yaml:4:") {
			t.Errorf("%.40s: got %v; want %q", expr, err, want)
		}
	}
	_, err := policy.Load(file("p.yaml", "policies: [{agent_id: a, "+assertFields+", pre_conditions: [{assert_field_equal: {left: lines, value: 1}}]}]"))
	if err == nil || !strings.Contains(err.Error(), "lines is a list") {
		t.Errorf("a list in another rule: %v", err)
	}
}

func TestAssertIsCostLimited(t *testing.T) {
	long := on("Pay", invoice(strings.Repeat("1.01\n", 9999)+"1.01"))
	for expr, want := range map[string]string{
		`sum(lines) == 10100 && lines.all(l, l > 0)`: allowed,
		`lines.all(a, lines.all(b, a == b))`:         "more than 250000 steps",
		`lines.all(a, sum(lines) > a)`:               "more than 250000 steps",
		`lines.all(a, a in lines) || true`:           "more than 250000 steps",
	} {
		expect(t, expr, asserting(t, expr).Before(press, long, nil), want)
	}
}

func TestSumsAreExact(t *testing.T) {
	a := asserting(t, "sum(lines) == total")
	rapid.Check(t, func(t *rapid.T) {
		dollars := func(cents *big.Int) string { return new(big.Rat).SetFrac(cents, big.NewInt(100)).FloatString(2) }
		total, lines := new(big.Int), []string{}
		for _, cents := range rapid.SliceOfN(rapid.Int64(), 1, 30).Draw(t, "cents") {
			total.Add(total, big.NewInt(cents))
			lines = append(lines, dollars(big.NewInt(cents)))
		}
		off := rapid.Int64Range(-1, 1).Draw(t, "off")
		doc := invoice(strings.Join(lines, "\n"), "total", dollars(total.Add(total, big.NewInt(off))))
		if v := a.Before(press, on("Pay", doc), nil); v.Allowed != (off == 0) {
			t.Fatal(v.Reason)
		}
	})
}

func FuzzAssert(f *testing.F) {
	f.Add("sum(lines) == total", "1\n2")
	f.Add(`lines.exists(l, round(l / 3, 2) in [1.5, -2]) || [] == [] || [][0] > 1`, "4.5")
	f.Fuzz(func(t *testing.T, expr, lines string) {
		set, err := policy.Load(file("p.yaml", fmt.Sprintf("policies: [{agent_id: a, %s, pre_conditions: [{assert: {expr: %q}}]}]", assertFields, expr)))
		if err != nil {
			return
		}
		a, _ := set.Agent("a")
		if v := a.Before(press, on("Pay", invoice(lines, "total", "3")), nil); v.Reason == "" || strings.Contains(v.Reason, "internal error") {
			t.Errorf("the reason is %q", v.Reason)
		}
	})
}
