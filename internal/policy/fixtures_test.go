package policy_test

import (
	"strings"
	"testing"

	"github.com/statelock/statelock/internal/policy"
)

const erp = "https://erp.example.com/pay"

var (
	press   = policy.Action{Activation: true}
	release = policy.Action{Activation: true, Commit: true}
	move    = policy.Action{}
)

// agent loads policies for the agent "a", each given as the rest of a flow mapping.
func agent(t testing.TB, policies ...string) *policy.Agent {
	t.Helper()
	data := "policies:\n"
	for _, p := range policies {
		data += "  - {agent_id: a, " + strings.Join(strings.Fields(p), " ") + "}\n"
	}
	set, err := policy.Load(policy.File{Name: "policy.yaml", Data: []byte(data)})
	if err != nil {
		t.Fatal(err)
	}
	a, _ := set.Agent("a")
	return a
}

// document returns a page with some text, and markup given as key, value, key, value.
func document(url, text string, markup ...string) policy.Document {
	doc := policy.Document{URL: url, Text: &policy.Text{Value: text}}
	for i := 0; i < len(markup); i += 2 {
		doc.Markup = append(doc.Markup, policy.Marked{Key: markup[i], Value: markup[i+1]})
	}
	return doc
}

// on returns an observation of a button with a label.
func on(label string, docs ...policy.Document) policy.Observation {
	return policy.Observation{Documents: docs, Target: &policy.Target{TagName: "BUTTON", Text: label}}
}

const allowed = ""

// expect checks that v allows, or blocks with a reason that contains want.
func expect(t *testing.T, what string, v policy.Verdict, want string) {
	t.Helper()
	if v.Allowed != (want == allowed) || !strings.Contains(v.Reason, want) {
		t.Errorf("%s: allowed is %v, because %q; want %q", what, v.Allowed, v.Reason, want)
	}
}
