package policy_test

import (
	"context"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/statelock/statelock/internal/policy"
)

// scripted gives one answer to every call, and keeps the calls.
type scripted struct {
	answer policy.Answer
	calls  []*policy.Call
}

func (s *scripted) Answer(c *policy.Call) (policy.Answer, bool) {
	s.calls = append(s.calls, c)
	return s.answer, true
}

func seeing(kind, options string) string {
	return `{visual_assert: {check_name: c, instruction: i, extract: {x: ` + kind + `}, cross_check: [{extracted: x, field: amount}]` + options + `}}`
}

func TestARuleThatCallsOutFailsWithoutAnAnswer(t *testing.T) {
	for _, rule := range []string{seeing("string", ""), `{http_assert: {url: "http://ledger.test/"}}`} {
		a := agent(t, `pre_conditions: [`+rule+`]`)
		expect(t, rule, a.Before(press, payment("5"), nil), "it was not asked")
		expect(t, rule, a.With(&scripted{}).Before(press, payment("5"), nil), "Blocked action because")
		expect(t, rule, a.With(&scripted{answer: policy.Answer{Passed: true, Fault: "it broke"}}).Before(press, payment("5"), nil), "it broke")
	}
}

func TestCrossChecks(t *testing.T) {
	for _, c := range []struct{ kind, locale, page, read, want string }{
		{"string", "", "$5,000.00", "5000", allowed},
		{"string", "", "$5,000.00", "€5,000.00", "did not equal"},
		{"string", "", "Acme  Ltd.", "ACME Ltd", allowed},
		{"string", "", "$5,000.00", "", "did not equal"},
		{"number", "", "$5,000.00", "5000.01", "did not equal"},
		{"string", ", locale: de-DE", "5.000,50 €", "5.000,50", allowed},
		{"number", ", locale: de-DE", "5.000,50 €", "5000.5", allowed},
		{"number", ", locale: de-DE", "5.000 €", "5.000", "did not equal"},
		{"string", "", "", "", "required fields were missing"},
	} {
		a := agent(t, `fields: [{name: amount, key: amount`+c.locale+`}], pre_conditions: [`+seeing(c.kind, "")+`]`)
		model := &scripted{answer: policy.Answer{Passed: true, Extracted: map[string]string{"x": c.read}}}
		expect(t, c.page+" read as "+c.read, a.With(model).Before(press, payment(c.page), nil), c.want)
	}
}

func TestWhenAModelIsAsked(t *testing.T) {
	typing, upload := policy.Action{Key: "e"}, policy.Action{Upload: &policy.Upload{}}
	for entry, want := range map[string][4]int{
		seeing("string", ""):                                {1, 0, 0, 1},
		seeing("string", ", when: all"):                     {1, 1, 1, 1},
		"{trigger: {key: [e]}, " + seeing("string", "")[1:]: {0, 0, 1, 0},
	} {
		for i, act := range []policy.Action{press, move, typing, upload} {
			model := &scripted{}
			if agent(t, `pre_conditions: [`+entry+`]`).With(model).Before(act, payment("5"), nil); len(model.calls) != want[i] {
				t.Errorf("%s: %+v made %d calls", entry, act, len(model.calls))
			}
		}
	}
}

func TestAServiceGetsOnlyTheListedFields(t *testing.T) {
	a := agent(t, `pre_conditions: [{trigger: {request: {method: POST}}, http_assert: {url: "http://ledger.test/", fields: [amount, request.form.id]}}]`)
	service := &scripted{answer: policy.Answer{Passed: true}}
	seen := on("Pay", document(erp, "Private", "amount", "5", "iban", "DE89"))
	v := a.With(service).Request(formPost("id=7&password=x"), seen, nil)
	expect(t, "whole", v, allowed)
	if facts := service.calls[0].Facts; facts.Text != nil || !maps.Equal(facts.Fields, map[string]string{"amount": "5", "request.form.id": "7"}) {
		t.Errorf("%+v", facts)
	}
	v = a.With(service).Request(formPost("id=7&id=8"), seen, nil)
	expect(t, "given twice", v, "required fields were missing")
}

type extension struct {
	Field string `yaml:"field"`
}

func (e *extension) Options() any { return e }

func (*extension) Prepare(*policy.Setup) time.Duration { return time.Second }

func (*extension) Ask(context.Context, *policy.Call, policy.Actor) (policy.Answer, error) {
	return policy.Answer{}, nil
}

func TestACustomRuleGetsNoCredentialUnaskedAndOnlyWhatItReadsIsRecorded(t *testing.T) {
	if err := policy.Register("own", func() policy.Extension { return new(extension) }); err != nil {
		t.Fatal(err)
	}
	defer policy.Unregister("own")
	a := agent(t, `pre_conditions: [{trigger: {request: {method: POST}}, own: {field: request.form.token_count}}]`)
	rule := &scripted{answer: policy.Answer{Passed: true, Read: []string{"request.form.id"}}}
	v := a.With(rule).Request(formPost("id=7&note=n&password=x&token_count=3"), nowhere, nil)
	if got := rule.calls[0].Facts.Fields; !maps.Equal(got, map[string]string{"request.form.id": "7", "request.form.note": "n", "request.form.token_count": "3"}) {
		t.Errorf("offered: %v", got)
	}
	if !maps.Equal(v.Parameters, map[string]any{"request.form.id": "7"}) {
		t.Errorf("recorded: %v", v.Parameters)
	}
	rule.answer.Read = []string{"request.form.password"}
	v = a.With(rule).Request(formPost("password=x"), nowhere, nil)
	expect(t, "a rule that wants what was withheld", v, "named like a credential")

	rule.answer.Read = []string{"request.form.id"}
	for body, want := range map[string]string{
		"other=1":                             allowed,
		"id=7&id=8":                           "no single value",
		"ID=7":                                "no single value",
		"<x>&id=7":                            "not among the first",
		strings.Repeat("x=1&", 1000) + "id=7": "after the first 1,000",
	} {
		v = a.With(rule).Request(formPost(body), nowhere, nil)
		expect(t, "a parameter that the rule was not given", v, want)
	}
}

func TestFaultsInRulesThatCallOut(t *testing.T) {
	for entry, want := range map[string]string{
		seeing("float", ""):                                  "must be one of string, number",
		seeing("string", ", when: never"):                    `unknown when "never"`,
		`{visual_assert: {check_name: c, instruction: " "}}`: `"instruction" needs a value`,
		`{visual_assert: {check_name: c, instruction: i, cross_check: [{extracted: x, field: y}]}}`: `not listed under "extract"`,
		`{trigger: {request: {}}, visual_assert: {check_name: c, instruction: i}}`:                  "no request trigger",
		`{http_assert: {url: ledger.test}}`:                                                         "must be an address",
		`{http_assert: {url: "http://a:b@ledger.test"}}`:                                            "no password",
		`{http_assert: {url: "http://ledger.test", timeout: 0}}`:                                    "more than 0",
		`{http_assert: {url: "http://ledger.test", fields: [remembered.x]}}`:                        "remember: true",
	} {
		_, err := policy.Load(policy.File{Name: "p", Data: []byte("policies: [{agent_id: a, pre_conditions: [" + entry + "]}]")})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", entry, err)
		}
	}
}
