package server

import (
	"context"
	"sync"

	"github.com/statelock/statelock/internal/browser/secrets"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/server/auth"
)

// Files is what the server has read from the files that can be reloaded.
type Files struct {
	Policies *policy.Set
	Keys     *auth.Keys
	Secrets  *secrets.Set
}

// inForce holds the current Files, and the sessions that a change of keys may end.
type inForce struct {
	mu       sync.Mutex // guards the fields below
	files    Files
	sessions map[*auth.Grant]context.CancelCauseFunc
}

// Files returns those in force.
func (s *Server) Files() Files {
	s.inForce.mu.Lock()
	defer s.inForce.mu.Unlock()
	return s.inForce.files
}

// Reload puts files in force for new sessions and requests. A running session keeps
// its policy and secrets, but ends if its key no longer holds. It returns how many end.
func (s *Server) Reload(files Files) (ended int) {
	s.inForce.mu.Lock()
	defer s.inForce.mu.Unlock()
	s.inForce.files = files
	for grant, end := range s.inForce.sessions {
		if !s.honors(files, *grant) {
			end(auth.ErrRevoked)
			delete(s.inForce.sessions, grant)
			ended++
		}
	}
	return ended
}

func (s *Server) honors(files Files, grant auth.Grant) bool {
	return s.authOff() || files.Keys.Honors(grant, s.now())
}

// whileHonored returns a context that ends when a reload revokes the grant's key.
func (s *Server) whileHonored(serving context.Context, grant auth.Grant) (ctx context.Context, done func()) {
	ctx, end := context.WithCancelCause(serving)
	s.inForce.mu.Lock()
	defer s.inForce.mu.Unlock()
	// A reload may have come since the session was admitted.
	if s.inForce.sessions[&grant] = end; !s.honors(s.inForce.files, grant) {
		end(auth.ErrRevoked)
	}
	return ctx, func() {
		s.inForce.mu.Lock()
		defer s.inForce.mu.Unlock()
		delete(s.inForce.sessions, &grant)
		end(nil)
	}
}
