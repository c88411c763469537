package server

import (
	"net/http"
	"sync"

	"github.com/google/uuid"

	"github.com/statelock/statelock/internal/auth"
)

// violations remembers the latest violation of each of the last few sessions to have one.
type violations struct {
	size int

	mu        sync.Mutex
	bySession map[string]ownedViolation // guarded by mu
	order     []string                  // guarded by mu; session ids, oldest first
}

type ownedViolation struct {
	owner auth.Identity
	body  any
}

func newViolations(size int) *violations {
	return &violations{size: size, bySession: map[string]ownedViolation{}}
}

func (v *violations) put(sessionID string, violation ownedViolation) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if _, known := v.bySession[sessionID]; !known {
		v.order = append(v.order, sessionID)
	}
	v.bySession[sessionID] = violation
	if len(v.order) > v.size {
		delete(v.bySession, v.order[0])
		v.order = v.order[1:]
	}
}

func (v *violations) get(sessionID string) (ownedViolation, bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	violation, ok := v.bySession[sessionID]
	return violation, ok
}

func (s *Server) getViolation(w http.ResponseWriter, r *http.Request) {
	agent, ok := s.requireAgent(w, r)
	if !ok {
		return
	}
	// An agent that chose its session's id asks in its own spelling.
	id, err := uuid.Parse(r.PathValue("id"))
	violation, found := s.violations.get(id.String())
	if err != nil || !found || (!s.authOff() && violation.owner != agent) {
		refuse(w, http.StatusNotFound, "No violation recorded for session")
		return
	}
	answer(w, http.StatusOK, violation.body)
}
