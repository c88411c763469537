package policy

import (
	"fmt"
	"slices"
)

// RuleForPerson blocks an operation with for: person that no person has confirmed.
const RuleForPerson = "for_person"

// forPerson returns one of the request's operations that only a person may send, or nil.
func (l *listing) forPerson() *operation {
	if i := slices.IndexFunc(l.matches, func(call *judgedRequest) bool { return call.operation.person }); i >= 0 {
		return l.matches[i].operation
	}
	return nil
}

func (op *operation) withoutPerson(r *judgedRequest) Verdict {
	v := Block(RuleForPerson, fmt.Sprintf("Blocked %s because the operation %s is for a person; ask for help with Statelock.askForHelp", r, op.name))
	v.PolicyID = op.policy.id
	return v
}

// Unconfirmed returns v as the block of a request that the person in control did not confirm.
func (v Verdict) Unconfirmed(person string) Verdict {
	blocked := Block(RuleForPerson, "Blocked a request because "+person+" did not confirm it")
	blocked.Summary, blocked.Parameters = v.Summary, v.Parameters
	return blocked
}

// ForSigningIn returns the policies for a browser in which a person signs in, and no agent code runs. Only
// the origins and the masks hold. Its pages need no guard, and nothing that is typed into them is recorded.
func (a *Agent) ForSigningIn() *Agent {
	a = a.Latest()
	return &Agent{origins: a.origins, originsWithShadows: a.originsWithShadows, masks: a.masks, files: a.files, free: true}
}
