package secrets

import (
	"cmp"
	"fmt"

	"github.com/statelock/statelock/internal/policy/scope"
)

// delivered is told of a request that has taken a value. Unless that still holds the stand-in, it counts for every
// field that has it, since a page need not send the one that only confirms.
func (k *Keeper) delivered(taken standIn, r Request) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for i, s := range k.standIns {
		if s.text == taken.text && (s.parameter == taken.parameter || !s.isIn(r)) {
			k.standIns[i].waiting = false
		}
	}
}

// Missed is told of a request that the site sent for an action, after Complete. It reports whether
// a typed secret is still waiting that this request looks meant to have taken.
func (k *Keeper) Missed(r Request, writes bool) (missed bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	u := scope.ParseURL(r.URL)
	for i := range k.standIns {
		s := &k.standIns[i]
		switch {
		case !s.waiting:
			continue
		case s.isIn(r) && !s.secret.mayBeSentTo(r.URL):
			s.strayed, s.fault = true, fmt.Sprintf(`the page sent its stand-in to %s, which is outside its scope. If that is the login, add "submit_url: %[1]s" to the secret`, u.Address())
		case s.isIn(r):
			s.strayed, s.fault = true, fmt.Sprintf(`the page sent its stand-in, but not as the whole value of the parameter %q. Name the right "parameter", or add "deliver: page" to the secret`, s.parameter)
		case !s.strayed && writes && (s.secret.scope.SharesOrigin(u) || s.secret.mayBeSentTo(r.URL)):
			s.fault = neverLeft
		default:
			continue
		}
		missed = true
	}
	return missed
}

const neverLeft = `its stand-in never left the page. If the page hashes or encrypts what is typed, add "deliver: page" to the secret`

// Undelivered says, once for each typing, which secrets were missed and have not left since.
// With all set, it also tells of those for which no request came.
func (k *Keeper) Undelivered(all bool) (faults []string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for i := range k.standIns {
		if s := &k.standIns[i]; s.waiting && (all || s.fault != "") {
			s.waiting = false
			faults = append(faults, fmt.Sprintf("The site has not received the secret %q, because %s", s.secret.name, cmp.Or(s.fault, neverLeft)))
		}
	}
	return faults
}
