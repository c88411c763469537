package policy_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/statelock/statelock/internal/policy"
)

func TestWhenConditionsRun(t *testing.T) {
	actions := []struct {
		name string
		policy.Action
	}{
		{"move", move}, {"press", press}, {"release", release},
		{"enter-down", policy.Action{Activation: true, Key: "Enter"}},
		{"enter-up", policy.Action{Activation: true, Commit: true, Key: "Enter", KeyUp: true}},
		{"space-down", policy.Action{Activation: true, Key: " "}},
		{"S-down", policy.Action{Key: "S"}}, {"S-up", policy.Action{Key: "S", KeyUp: true}},
	}
	for _, c := range []struct{ trigger, pre, post string }{
		{"null", "move press release enter-down enter-up space-down S-down S-up", "release enter-up"},
		{"{click_text: [pay]}", "press release enter-down enter-up space-down", "release enter-up"},
		{"{click_text: [Save]}", "", ""},
		{"{key: [enter]}", "enter-down", "enter-up"},
		{"{key: [Space, s], click_text: [Save]}", "space-down S-down", "S-up"},
	} {
		entry := `[{trigger: ` + c.trigger + `, require_page_text: {values: [Absent]}}]`
		a := agent(t, `target_url_contains: /pay, pre_conditions: `+entry+`, post_conditions: `+entry)
		var pre, post []string
		for _, act := range actions {
			obs, elsewhere := on("Pay now", document(erp, "")), on("Pay now", document("https://erp.example.com/", ""))
			if !a.Before(act.Action, obs, nil).Allowed {
				pre = append(pre, act.name)
				if !a.Reads(erp, act.Action).Text {
					t.Errorf("%s: %s is judged on text that was not asked for", c.trigger, act.name)
				}
			}
			if a.After(act.Action, obs) != nil {
				post = append(post, act.name)
			}
			if !a.Before(act.Action, elsewhere, nil).Allowed || a.After(act.Action, elsewhere) != nil {
				t.Errorf("%s: %s is judged outside the scope", c.trigger, act.name)
			}
		}
		if strings.Join(pre, " ") != c.pre || strings.Join(post, " ") != c.post {
			t.Errorf("%s: runs before %v and after %v", c.trigger, pre, post)
		}
	}
}

func TestNothingObservedBlocks(t *testing.T) {
	a := agent(t, `post_conditions: [{prohibit_page_text: {values: [Error]}}]`)
	expect(t, "before", a.Before(press, policy.Observation{}, nil), "could not be read")
	v, _ := a.After(release, on("Pay", document(erp, ""))).Judge(policy.Observation{}, nil)
	expect(t, "after", v, "could not be read")
}

const portal = `target_url_contains: "https://erp.example.com/pay",
	fields: [
		{name: deposit, url_contains: /account, allowed_origins: ["https://bank.example"], selector: "#d", remember: true, locale: de-DE},
		{name: invoice, selector: "#i", attribute: title, frame: iframe, visible: true, pattern: 'Due: (\S+)'},
		{name: id, from_url: true, pattern: 'id=(\d+)'},
		{name: state, key: status},
		{name: dialogs, selector: .modal, read: count}],
	pre_conditions: [
		{assert_field_equal: {left: remembered.deposit, right: invoice}},
		{trigger: {click_text: [Pay]}, require_page_text: {values: [Open INVOICE]}},
		{prohibit_click_text: {values: [Void]}},
		{assert_compare: {left: id, op: ">", value: 0}},
		{assert_field_equal: {left: state, right: wanted}}]`

func portalPage(invoice policy.Reading) policy.Document {
	doc := document(erp+"?id=7", "Open invoice", "status", "open", "wanted", "Open", "invoice", "$5,000.00", "deposit", "1")
	doc.Readings = map[int]policy.Reading{2: invoice, 5: {Value: "0", Found: true}}
	return doc
}

func TestReads(t *testing.T) {
	a := agent(t, portal)
	queries := []policy.Query{
		{ID: 2, Selector: "#i", Attribute: "title", Frame: "iframe", Visible: true, Read: "text"},
		{ID: 5, Selector: ".modal", Read: "count"},
	}
	for _, c := range []struct {
		url  string
		act  policy.Action
		want policy.Reads
	}{
		{erp, press, policy.Reads{Text: true, Queries: queries}},
		{"https://erp.example.com//PAY", policy.Action{Key: "a"}, policy.Reads{Queries: queries}},
		{"https://bank.example/account", press, policy.Reads{Queries: []policy.Query{{ID: 1, Selector: "#d", Read: "text", Remembered: true}}}},
		{"https://evil.test/account", press, policy.Reads{}},
	} {
		if got := a.Reads(c.url, c.act); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %+v", c.url, got)
		}
	}
}

func TestFields(t *testing.T) {
	a, mem := agent(t, portal), policy.Memory{"deposit": {Value: "5.000,00"}}
	doc := portalPage(policy.Reading{Value: "Due: $5,000.00 today", Found: true})
	want := map[string]string{"invoice": "$5,000.00", "id": "7", "state": "open", "dialogs": "0", "status": "open", "wanted": "Open"}
	if got := a.Fields(doc); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v", got)
	}

	v := a.Before(press, on("Pay", document("https://top.test/", ""), doc, document("https://widget.test/", "")), mem)
	basis := []policy.Basis{
		{Document: 1, Queries: []int{2}, Keys: []string{"status", "wanted"}, Required: []string{"open invoice"}, URL: true},
		{Document: 2, Target: true},
	}
	if !v.Allowed || !reflect.DeepEqual(v.Basis, basis) {
		t.Errorf("got %+v", v)
	}

	// The page also has markup named invoice, with the right amount.
	for want, reading := range map[string]policy.Reading{
		"missing: invoice": {},
		"missing: invoice (its pattern did not match)": {Value: "Loading", Found: true},
		"missing: invoice (invalid selector)":          {Problem: "invalid selector"},
	} {
		expect(t, "invoice", a.Before(press, on("Pay", portalPage(reading)), mem), want)
	}
	expect(t, "no memory", a.Before(press, on("Pay", doc), nil), "missing: remembered.deposit")
}

func TestRemember(t *testing.T) {
	a, at := agent(t, portal), time.Date(2030, 1, 31, 0, 0, 0, 0, time.UTC)
	bank := func(url, value string) policy.Document {
		return policy.Document{URL: url, Readings: map[int]policy.Reading{1: {Value: value, Found: true}}}
	}
	const account = "https://bank.example/account"
	first := a.Remember(nil, bank(account, "1,00"), "page_load", at)
	second := a.Remember(first, bank(account, "2,00"), "action", at)
	if want := (policy.Remembered{Value: "1,00", URL: account, Source: "page_load", CapturedAt: at}); !reflect.DeepEqual(first["deposit"], want) {
		t.Errorf("the first memory is now %+v", first)
	}
	if reads, ok := a.Remembers(account); !ok || len(reads.Queries) != 1 || second["deposit"].Value != "2,00" {
		t.Errorf("reads %+v, remembers %+v", reads, second)
	}
	if got := a.Remember(second, bank(account, " "), "action", at); !reflect.DeepEqual(got, second) {
		t.Errorf("an empty field replaced the value: %+v", got)
	}
	for url := range strings.FieldsSeq(`https://evil.test/account https://bank.example@evil.test/account http://bank.example/account
		https://bank.example.evil.test/account https://bank.example/ACCOUNT https://bank.example/account/..%2Fforum
		https://bank.example/?/account blob:https://bank.example/account`) {
		if _, ok := a.Remembers(url); ok || a.Remember(nil, bank(url, "9"), "action", at) != nil {
			t.Errorf("%s planted a value", url)
		}
	}
}

func TestFrames(t *testing.T) {
	const rule = `pre_conditions: [{assert_field_equal: {left: ok, value: "yes"}}]`
	good, bad := document(erp, "", "ok", "yes"), document(erp+"/frame", "", "ok", "no")
	evil, widget := document("https://evil.test/pay", "", "ok", "yes"), document("https://widget.test/", "")
	for name, c := range map[string]struct {
		scope string
		docs  []policy.Document
		want  string
	}{
		"framed by another site":        {erp, []policy.Document{evil, bad}, "did not equal"},
		"framed by a matching path":     {"/pay", []policy.Document{evil, bad}, "did not equal"},
		"the page's own frame":          {"/pay", []policy.Document{good, bad}, allowed},
		"a foreign frame":               {erp, []policy.Document{bad, widget}, "did not equal"},
		"a foreign frame with no scope": {"", []policy.Document{good, widget}, allowed},
	} {
		a := agent(t, fmt.Sprintf("target_url_contains: %q, %s", c.scope, rule))
		expect(t, name, a.Before(press, on("Pay", c.docs...), nil), c.want)
	}
}

func TestPostConditions(t *testing.T) {
	a := agent(t, `target_url_contains: /pay, post_conditions: [
		{require_page_text: {values: [Done]}}, {trigger: {click_text: [Pay]}, prohibit_page_text: {values: [Error]}}]`)
	top := document("https://top.test/", "Portal")
	if a.After(release, on("Save", top, document(erp, ""))).Forbids() {
		t.Error("a rule that was not triggered keeps the caller watching")
	}
	checks := a.After(release, on("Pay", top, document(erp, "")))
	if !checks.Forbids() || !checks.Reads("https://elsewhere.test/").Text {
		t.Error("the checks do not ask for what they need")
	}
	for name, c := range map[string]struct {
		docs  []policy.Document
		want  string
		final bool
	}{
		"done in the frame":   {[]policy.Document{top, document("https://elsewhere.test/", "Done")}, allowed, false},
		"done, frame is gone": {[]policy.Document{document("https://elsewhere.test/", "Done")}, allowed, false},
		"not yet":             {[]policy.Document{document(top.URL, "Done"), document(erp, "Wait")}, "missing: Done", false},
		"an error":            {[]policy.Document{top, document(erp, "Error")}, "prohibited text: Error", true},
		"unread":              {[]policy.Document{{URL: erp, Text: &policy.Text{Value: "Done", Unread: true}}}, "could not be checked", false},
	} {
		v, final := checks.Judge(policy.Observation{Documents: c.docs}, nil)
		expect(t, name, v, c.want)
		if final != c.final || (!v.Allowed && v.Phase != policy.Post) || (v.Allowed && v.Basis[0].Prohibited[0] != "error") {
			t.Errorf("%s: final is %v for %+v", name, final, v)
		}
	}
}

func BenchmarkKeystroke(b *testing.B) {
	a, key := agent(b, portal), policy.Action{Key: "a"}
	obs := on("", portalPage(policy.Reading{Value: "Due: $5,000.00", Found: true}))
	mem := policy.Memory{"deposit": {Value: "5.000,00"}}
	b.Run("Reads", func(b *testing.B) {
		for b.Loop() {
			a.Reads(erp, key)
		}
	})
	b.Run("Before", func(b *testing.B) {
		for b.Loop() {
			if v := a.Before(key, obs, mem); !v.Allowed {
				b.Fatal(v.Reason)
			}
		}
	})
}
