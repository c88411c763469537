package auth

import (
	"errors"
	"time"
)

// ErrRevoked is the cause with which a session is ended when its key no longer holds.
var ErrRevoked = errors.New("the session's key has been revoked")

// Honors reports whether the key that a grant was made with still belongs to its agent.
func (k *Keys) Honors(g Grant, now time.Time) bool {
	h, known := k.byHash[g.Key]
	return known && h.Identity == g.Agent && !h.disabled && (h.expires == nil || now.Before(*h.expires))
}
