package review

import (
	"fmt"
	"slices"
	"strings"

	"github.com/statelock/statelock/internal/policy"
)

// A Need is what one rule asks for: so many different people, from any of its groups if it names some.
type Need struct {
	Approvals int      `json:"approvals"`
	Approvers []string `json:"approvers"`
}

func (n Need) takes(v policy.Vote) bool {
	return len(n.Approvers) == 0 || slices.ContainsFunc(v.Groups, func(group string) bool { return slices.Contains(n.Approvers, group) })
}

func (n Need) metBy(votes []policy.Vote) bool {
	return len(slices.DeleteFunc(slices.Clone(votes), func(v policy.Vote) bool { return !n.takes(v) })) >= n.Approvals
}

// lacking returns the needs that the votes so far leave open.
func (r *Review) lacking() []Need {
	needs := slices.Clone(r.Needs)
	if len(needs) == 0 {
		needs = []Need{{Approvals: r.ApprovalsNeeded}}
	}
	return slices.DeleteFunc(needs, func(n Need) bool { return n.metBy(r.Votes) })
}

// need adds what objections ask for.
func (r *Review) need(objections []policy.Objection) {
	named := slices.ContainsFunc(objections, func(o policy.Objection) bool { return o.Approvers != nil })
	for _, o := range objections {
		if r.ApprovalsNeeded = max(r.ApprovalsNeeded, o.Approvals); named {
			r.Needs = append(r.Needs, Need{o.Approvals, o.Approvers})
		}
	}
}

// A Person is a reviewer. Subject is set if they signed in at the identity provider.
type Person struct {
	ID      string `json:"reviewer_id"`
	Subject string `json:"subject,omitzero"`
}

func (p Person) is(other Person) bool {
	return strings.EqualFold(p.ID, other.ID) || p.Subject != "" && p.Subject == other.Subject
}

// byEmail is false for one who goes by their subject, although that may hold an address, as in samlp|ann@example.com.
func (p Person) byEmail() bool { return strings.Contains(p.ID, "@") && p.ID != p.Subject }

// apartFrom fails unless two names are sure to be different people's. Only an email address says whose a key is.
func (p Person) apartFrom(other Person) error {
	if (p.Subject == "") == (other.Subject == "") || p.byEmail() && other.byEmail() {
		return nil
	}
	return conflict(fmt.Sprintf("%s and %s may be one person, by key and by single sign-on. They count as two only if both go by an email address: "+
		"the key in its reviewer_id, and the other in a claim of the provider's", other.ID, p.ID))
}

// mayApprove says why a vote would not count. Whoever has approved may still think better of it, and deny.
func (r *Review) mayApprove(v policy.Vote) error {
	voter := Person{v.ReviewerID, v.Subject}
	if r.Person != nil {
		if voter.is(*r.Person) {
			return conflict(v.ReviewerID + " had control, so another reviewer must approve this")
		} else if err := voter.apartFrom(*r.Person); err != nil {
			return err
		}
	}
	for _, vote := range r.Votes {
		if earlier := (Person{vote.ReviewerID, vote.Subject}); voter.is(earlier) {
			return conflict(fmt.Sprintf("%s has already approved; the review needs %d different reviewers", v.ReviewerID, r.ApprovalsNeeded))
		} else if err := voter.apartFrom(earlier); err != nil {
			return err
		}
	}
	if lacking := r.lacking(); len(lacking) > 0 && !slices.ContainsFunc(lacking, func(n Need) bool { return n.takes(v) }) {
		return conflict(fmt.Sprintf("%s is not in the group that must approve this: %s", v.ReviewerID, strings.Join(lacking[0].Approvers, " or ")))
	}
	return nil
}
