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

// mayApprove says why a vote would not count. Whoever has approved may still think better of it, and deny.
func (r *Review) mayApprove(v policy.Vote) error {
	for _, earlier := range r.Votes {
		byKey := v.ReviewerID
		if v.Subject != "" {
			byKey = earlier.ReviewerID
		}
		switch mixed := (v.Subject == "") != (earlier.Subject == ""); {
		case strings.EqualFold(earlier.ReviewerID, v.ReviewerID), v.Subject != "" && v.Subject == earlier.Subject:
			return conflict(fmt.Sprintf("%s has already approved; the review needs %d different reviewers", v.ReviewerID, r.ApprovalsNeeded))
		// Only an email address says whose a key is.
		case mixed && !(strings.Contains(v.ReviewerID, "@") && strings.Contains(earlier.ReviewerID, "@")):
			return conflict(fmt.Sprintf("%s and %s may be one person, by key and by single sign-on. "+
				"Such approvals count together only if both go by an email address; see the reviewer_id of the key %s", earlier.ReviewerID, v.ReviewerID, byKey))
		}
	}
	if lacking := r.lacking(); len(lacking) > 0 && !slices.ContainsFunc(lacking, func(n Need) bool { return n.takes(v) }) {
		return conflict(fmt.Sprintf("%s is not in the group that must approve this: %s", v.ReviewerID, strings.Join(lacking[0].Approvers, " or ")))
	}
	return nil
}
