package review

import (
	"strings"
	"testing"
	"time"

	"github.com/statelock/statelock/internal/policy"
)

func TestWhoseApprovalsCount(t *testing.T) {
	key := func(id string, groups ...string) policy.Vote { return policy.Vote{ReviewerID: id, Groups: groups} }
	signOn := func(id, subject string) policy.Vote { return policy.Vote{ReviewerID: id, Subject: subject} }
	two := []policy.Objection{{Approvals: 2}}
	both := []policy.Objection{{Approvals: 1, Approvers: []string{"treasury"}}, {Approvals: 1, Approvers: []string{"legal", "board"}}}
	for name, c := range map[string]struct {
		objections []policy.Objection
		votes      []policy.Vote
		want       string
	}{
		"two people":                {two, []policy.Vote{signOn("a@x", "1"), signOn("b@x", "2")}, policy.Approved},
		"a changed address":         {two, []policy.Vote{signOn("a@x", "1"), signOn("b@x", "1")}, "already approved"},
		"a key and its holder":      {two, []policy.Vote{key("A@x"), signOn("a@x", "1")}, "already approved"},
		"a key that is anyone's":    {two, []policy.Vote{signOn("a@x", "1"), key("ann")}, "may be one person"},
		"an address in a subject":   {two, []policy.Vote{signOn("samlp|a@x", "samlp|a@x"), key("a@x")}, "may be one person"},
		"another person's key":      {two, []policy.Vote{signOn("a@x", "1"), key("b@x")}, policy.Approved},
		"an outsider":               {both, []policy.Vote{key("a", "sales")}, "must approve this: treasury"},
		"one of two groups":         {both, []policy.Vote{key("a", "treasury")}, policy.Pending},
		"the same group again":      {both, []policy.Vote{key("a", "treasury"), key("b", "treasury")}, "legal or board"},
		"both groups":               {both, []policy.Vote{key("a", "treasury"), key("b", "board")}, policy.Approved},
		"anyone, and then treasury": {append(two, both[0]), []policy.Vote{key("a"), key("b")}, policy.Pending},
	} {
		r := &Review{Review: policy.Review{Status: policy.Pending, ExpiresAt: time.Now()}}
		r.need(c.objections)
		got := ""
		for _, v := range c.votes {
			v.Decision = Approve
			if err := r.vote(v); err != nil {
				got = err.Error()
			} else {
				got = r.Status
			}
		}
		if !strings.HasSuffix(got, c.want) && !strings.Contains(got, c.want+";") && !strings.Contains(got, c.want+",") {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestNobodyApprovesTheirOwnAction(t *testing.T) {
	for voter, counts := range map[Person]bool{{"a@x", "1"}: false, {"new@x", "1"}: false, {"A@x", ""}: false, {"ann", ""}: false, {"b@x", "2"}: true, {"b@x", ""}: true} {
		r := &Review{Review: policy.Review{Status: policy.Pending, ExpiresAt: time.Now()}, ApprovalsNeeded: 1, Person: &Person{"a@x", "1"}}
		err := r.vote(policy.Vote{ReviewerID: voter.ID, Subject: voter.Subject, Decision: Approve})
		if (r.Status == policy.Approved) != counts {
			t.Errorf("%v: the review is %s (%v)", voter, r.Status, err)
		}
	}
}
