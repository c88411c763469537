package backtest

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/evidence/evidencetest"
	"github.com/statelock/statelock/internal/policy"
)

const (
	erp   = "https://erp.example.com/invoices/7"
	total = `{name: total, selector: "#total"}`
	onPay = `trigger: {click_text: [Pay]}, `
	posts = `trigger: {request: {method: POST}}, `
	old   = `fields: [` + total + `, {name: mail, selector: a}], pre_conditions: [
	  {` + onPay + `assert: {expr: 'total <= 1000 && mail != "x"'}}, {` + onPay + `prohibit_page_text: {values: [On hold]}},
	  {` + posts + `limit: {sum: request.form.amount, max: 5000, per: session}}]`
)

func agent(t *testing.T, body string) *policy.Agent {
	set, err := policy.LoadAsEnforced(policy.File{Name: "p.yaml", Data: []byte("policies: [{agent_id: a, " + strings.Join(strings.Fields(body), " ") + "}]")})
	if err != nil {
		t.Fatal(err)
	}
	a, _ := set.Agent("a")
	return a
}

// record writes, with the real evidence writer, a session that pays 400 twice and is then blocked at 2,000.
func record(t *testing.T) string {
	store, err := evidence.Open(t.TempDir(), evidence.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	session, err := store.Begin(evidence.Identity{SessionID: "s", AgentID: "a"})
	if err != nil {
		t.Fatal(err)
	}
	was := agent(t, old)
	for i, amount := range []string{"400", "400", "2000"} {
		doc := policy.Document{
			URL: erp, Text: &policy.Text{Value: "Invoice for bob@example.com"}, Markup: []policy.Marked{{Key: "state", Value: "open"}},
			Readings: map[int]policy.Reading{1: {Found: true, Value: amount}, 2: {Found: true, Value: "bob@example.com"}},
		}
		seen := policy.Observation{Documents: []policy.Document{doc}, Target: &policy.Target{TagName: "BUTTON", Text: "Pay"}}
		verdict := was.Before(policy.Action{Activation: true, Commit: true}, seen, nil)
		err := session.Record(evidence.Intent{
			Sequence: i + 1, Method: "Input.dispatchMouseEvent", Kind: evidence.KindMouse, Params: []byte(`{"type": "mouseReleased"}`),
			State: &evidence.State{URL: erp, Target: seen.Target, Text: doc.Text, Fields: was.Fields(doc)}, Verdict: verdict,
		}, false)
		if err != nil {
			t.Fatal(err)
		}
		if verdict.Allowed {
			session.Request(evidence.Request{Method: "POST", URL: erp + "/pay?mode=now", Sequence: i + 1, Fields: map[string]any{"request.form.amount": amount}})
		}
	}
	if err := session.Close(); err != nil {
		t.Fatal(err)
	}
	return session.Dir()
}

func TestBacktest(t *testing.T) {
	dir := record(t)
	rules := func(fields, rule string) string { return "fields: [" + fields + "], pre_conditions: [{" + rule + "}]" }
	// Each lists the verdicts that differ from the recorded ones: a for an action, r for its request, p for its outcome.
	for name, c := range map[string]struct{ policy, want string }{
		"the same policy, redacted values and all": {old, ""},
		"a lower limit":                 {rules(total, onPay+`assert: {expr: total <= 100}`), "a1:block a2:block"},
		"a higher limit":                {rules(total, onPay+`assert: {expr: total <= 9000}`), "a3:allow"},
		"another selector, same name":   {rules(`{name: total, selector: "#net"}`, onPay+`assert: {expr: total <= 100}`), "a1:unknown a2:unknown a3:unknown"},
		"markup under an old name":      {rules("", onPay+`assert: {expr: total <= 100}`), "a1:unknown a2:unknown a3:unknown"},
		"a new field from markup":       {rules(`{name: s, key: state}`, onPay+`assert: {expr: 's == "open"'}`), "a3:allow"},
		"a new field from the URL":      {rules(`{name: n, from_url: true, pattern: '(\d+)$'}`, onPay+`assert: {expr: n == 8}`), "a1:block a2:block"},
		"markup that was not there":     {rules("", onPay+`assert: {expr: other > 0}`), "a1:block a2:block"},
		"a redacted field":              {rules(`{name: mail, selector: a}`, onPay+`assert: {expr: 'mail.endsWith(".com")'}`), "a1:unknown a2:unknown a3:unknown"},
		"a phrase that is there":        {rules("", onPay+`require_page_text: {values: [Invoice]}`), "a3:allow"},
		"a phrase that may be redacted": {rules("", onPay+`prohibit_page_text: {values: [bob]}`), "a1:unknown a2:unknown a3:unknown"},
		"a new review":                  {rules(total, onPay+`assert: {expr: total <= 1000, on_fail: review}`), "a3:review"},
		"a review, whatever a doubt would add": {
			rules(total+`, {name: n, selector: b}`, onPay+`assert: {expr: n > 0, on_fail: review}}, {`+onPay+`assert: {expr: total <= 1000, on_fail: review}`),
			"a1:unknown a2:unknown a3:review",
		},
		"other sessions":           {rules(total, onPay+`unique: {field: total}`), "a1:unknown a2:unknown a3:unknown"},
		"a lower total":            {rules("", posts+`limit: {sum: request.form.amount, max: 500, per: session}`), "a3:allow r2:block"},
		"a parameter never stored": {rules("", posts+`assert: {expr: request.form.fee == 0}`), "a3:allow r1:unknown r2:unknown"},
		"the query":                {rules("", posts+`assert: {expr: 'request.query.mode == "later"'}`), "a3:allow r1:block r2:block"},
		"a new list of origins":    {`allowed_origins: ["https://other.test"]`, "a3:allow r1:block r2:block"},
		"a new post-condition":     {`post_conditions: [{require_page_text: {values: [Paid]}}]`, "p1:unknown p2:unknown a3:allow"},
	} {
		var got []string
		err := (&Session{Dir: dir, Was: agent(t, old), Now: agent(t, c.policy)}).Judge(func(j Judgment) {
			kind := map[string]string{"mouseReleased": "a", "request": "r", "after": "p"}[strings.Fields(j.What)[0]]
			if j.Now.Verdict != j.Was.Verdict {
				got = append(got, fmt.Sprint(kind, j.Sequence, ":", j.Now.Verdict))
			}
		})
		if err != nil || strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, c.want)
		}
	}
}

func TestAReviewIsOfOneRequestAlone(t *testing.T) {
	store, ok := evidencetest.Open(t, t.TempDir(), nil), evidencetest.Must(t)
	session, err := store.Begin(evidence.Identity{SessionID: "s", AgentID: "a"})
	ok(err)
	for _, amount := range []string{"5", "500", "6"} {
		if amount == "500" {
			ok(session.Record(evidence.Intent{
				Sequence: 1, Method: "Statelock.request", Kind: evidence.KindSynthetic, Params: []byte(`{"method": "POST", "url": "` + erp + `/pay"}`),
				Verdict: policy.Verdict{Allowed: true, Review: &policy.Review{Status: policy.Approved}},
			}, true))
		}
		session.Request(evidence.Request{Method: "POST", URL: erp + "/pay", Fields: map[string]any{"request.form.amount": amount}})
		time.Sleep(time.Millisecond)
	}
	ok(session.Close())
	same := agent(t, "pre_conditions: [{"+posts+"assert: {expr: request.form.amount <= 100, on_fail: review}}]")
	var got []string
	ok((&Session{Dir: session.Dir(), Was: same, Now: same}).Judge(func(j Judgment) { got = append(got, j.Was.Verdict+":"+j.Now.Verdict) }))
	if want := "allow:allow review:review allow:allow"; strings.Join(got, " ") != want {
		t.Errorf("got %q", got)
	}
}
