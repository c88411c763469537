package policy

import (
	"strings"
	"testing"
)

const forPerson = `policies:
  - agent_id: a
    allowed_origins: [https://bank.example]
    operations:
      - {name: verify, for: person, request: {method: POST, url: "https://bank.example/verify"}}
      - {name: rest, request: {method: POST, url: "https://bank.example/**"}}
`

func TestAnOperationForAPerson(t *testing.T) {
	set, err := Load(File{Name: "p.yaml", Data: []byte(forPerson)})
	if err != nil {
		t.Fatal(err)
	}
	agent, _ := set.Agent("a")
	for _, c := range []struct {
		path, person, rule string
		confirm            bool
	}{
		{"/verify", "", RuleForPerson, true}, // The wider operation does not let the agent send it.
		{"/Verify/", "", RuleUnlisted, false},
		{"/verify", "ann", "", true},
		{"/other", "ann", "", false},
	} {
		v := agent.Request(Request{Method: "POST", URL: "https://bank.example" + c.path, Person: c.person}, Observation{}, nil)
		if v.Rule != c.rule || v.Allowed != (c.rule == "") || v.ForPerson != c.confirm {
			t.Errorf("%+v: %+v", c, v)
		}
	}

	signingIn := agent.ForSigningIn()
	if !signingIn.Request(Request{Method: "PUT", URL: "https://bank.example/login"}, Observation{}, nil).Allowed || signingIn.Origins().Allow("https://other.example/") {
		t.Error("a sign-in needs no operation, and keeps to the origins")
	}
	for _, wrong := range []string{"for: people", "for: person, drop: true"} {
		if _, err := Load(File{Name: "p.yaml", Data: []byte(strings.Replace(forPerson, "for: person", wrong, 1))}); err == nil {
			t.Errorf("%s was accepted", wrong)
		}
	}
}
