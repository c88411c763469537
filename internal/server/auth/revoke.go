package auth

import (
	"errors"
	"slices"
	"time"
)

// ErrRevoked is the cause with which a session is ended when its key no longer holds.
var ErrRevoked = errors.New("the session's key has been revoked")

// Honors reports whether the key that a grant was made with still belongs to its agent, or to that agent's dispatcher.
func (k *Keys) Honors(g Grant, now time.Time) bool {
	h, known := k.byHash[g.Key]
	return known && h.Tenant == g.Agent.Tenant && h.actsFor(g.Agent.ID) && (h.Role == Dispatcher) == (g.Dispatcher != "") &&
		!h.disabled && (h.expires == nil || now.Before(*h.expires))
}

// Within returns k without what next has revoked or cut short. It grants nothing that k does not.
func (k *Keys) Within(next *Keys) *Keys {
	kept := &Keys{Name: k.Name, SHA256: k.SHA256, byHash: map[Hash]holder{}}
	for hash, h := range k.byHash {
		now, known := next.byHash[hash]
		if !known || now.Identity != h.Identity || now.disabled {
			continue
		}
		if h.expires == nil || now.expires != nil && now.expires.Before(*h.expires) {
			h.expires = now.expires
		}
		h.agents = slices.DeleteFunc(slices.Clone(h.agents), func(id string) bool { return !now.actsFor(id) })
		kept.byHash[hash] = h
	}
	kept.signOn = slices.DeleteFunc(slices.Clone(k.signOn), func(e signOnEntry) bool {
		return !slices.ContainsFunc(next.signOn, func(n signOnEntry) bool { return n.Group == e.Group && n.Role == e.Role && n.tenant() == e.tenant() })
	})
	return kept
}
