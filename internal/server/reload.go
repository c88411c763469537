package server

import (
	"context"
	"fmt"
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

// inForce holds the current Files, and the sessions that they bind.
type inForce struct {
	mu       sync.Mutex // guards the fields below
	files    Files
	sessions map[*bound]bool
}

// A bound is a running session, with what it was granted.
type bound struct {
	grant   auth.Grant
	policy  *policy.Agent
	secrets *secrets.Set
	end     context.CancelCauseFunc
}

// Files returns those in force.
func (s *Server) Files() Files {
	s.inForce.mu.Lock()
	defer s.inForce.mu.Unlock()
	return s.inForce.files
}

// Reload puts files in force. A running session takes the new rules, or else ends. It returns how many end.
func (s *Server) Reload(files Files) (ended int) {
	// Last, so that a database that is down keeps no revoked key alive.
	defer func() {
		if err := s.noteTenants(context.Background(), files); err != nil {
			s.log.Error("cannot use the database", "error", err)
		}
	}()
	s.inForce.mu.Lock()
	defer s.inForce.mu.Unlock()
	s.inForce.files = files
	for b := range s.inForce.sessions {
		if cause := s.bind(b, files); cause != nil {
			b.end(cause)
			delete(s.inForce.sessions, b)
			ended++
		}
	}
	return ended
}

// bind puts a session under the files, or says why it must end.
func (s *Server) bind(b *bound, files Files) error {
	agent := b.grant.Agent
	next, registered := files.Policies.Agent(agent.ID)
	switch {
	case !s.honors(files, b.grant):
		return auth.ErrRevoked
	case !registered:
		return fmt.Errorf("%w the policies, and left this agent none", policy.ErrReloaded)
	case b.secrets != files.Secrets && !b.secrets.Keeper(agent.Tenant, agent.ID).Within(files.Secrets.Keeper(agent.Tenant, agent.ID)):
		return fmt.Errorf("%w the terms of a secret, or took it away", policy.ErrReloaded)
	}
	return b.policy.Follow(next)
}

func (s *Server) honors(files Files, grant auth.Grant) bool {
	// The key of a sign-in is its reviewer's, which its request checks.
	return s.authOff() || grant.SignIn || files.Keys.Honors(grant, s.now())
}

// whileBound has reloads bind a session, and returns a context that ends when one cannot.
func (s *Server) whileBound(serving context.Context, grant auth.Grant, session Session) (ctx context.Context, done func()) {
	ctx, end := context.WithCancelCause(serving)
	b := &bound{grant, session.Policy, session.Secrets, end}
	s.inForce.mu.Lock()
	defer s.inForce.mu.Unlock()
	s.inForce.sessions[b] = true
	// A reload may have come since the session was admitted.
	if cause := s.bind(b, s.inForce.files); cause != nil {
		end(cause)
	}
	return ctx, func() {
		s.inForce.mu.Lock()
		defer s.inForce.mu.Unlock()
		delete(s.inForce.sessions, b)
		end(nil)
	}
}
