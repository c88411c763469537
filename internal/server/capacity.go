package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"

	"github.com/coder/websocket"

	"github.com/statelock/statelock/internal/server/auth"
	"github.com/statelock/statelock/internal/store"
)

// retryAfter is the number of seconds that a caller who met a limit is told to wait.
const retryAfter = "5"

// A limit is why there is no room for a session now.
type limit struct {
	name   string
	status int
	reason string // After "Statelock ".
}

const evidenceLost = "evidence_lost"

var draining = &limit{"draining", http.StatusServiceUnavailable, "is shutting down; try again"}

func (s *Server) agentLimit() *limit {
	return &limit{"agent_sessions", http.StatusTooManyRequests,
		fmt.Sprintf("allows this agent %d at once (STATELOCK_MAX_SESSIONS_PER_AGENT); end a session first", s.opts.Settings.MaxSessionsPerAgent)}
}

// seats counts this server's sessions.
type seats struct {
	mu    sync.Mutex // guards the fields below
	taken int
	// drained is made when the server begins to drain, and closed once no seat is taken.
	drained chan struct{}
}

// claimSeats takes n seats if one is free. With 0 it only looks.
func (s *Server) claimSeats(n int) *limit {
	halted := s.opts.Custody.Halted()
	s.seats.mu.Lock()
	defer s.seats.mu.Unlock()
	switch most := s.opts.Settings.MaxSessions; {
	case s.seats.drained != nil:
		return draining
	case halted != "":
		return &limit{evidenceLost, http.StatusServiceUnavailable,
			"takes no session: its evidence log " + halted + " was rolled back; see `statelock doctor`"}
	case s.seats.taken >= most:
		return &limit{"sessions", http.StatusServiceUnavailable, fmt.Sprintf("is at its limit of sessions, %d (STATELOCK_MAX_SESSIONS); try again", most)}
	}
	s.seats.taken += n
	return nil
}

func (s *Server) freeSeat() {
	s.seats.mu.Lock()
	defer s.seats.mu.Unlock()
	if s.seats.taken--; s.seats.taken == 0 && s.seats.drained != nil {
		close(s.seats.drained)
	}
}

// Drain refuses new sessions from now on, and returns once those that run have ended or ctx has. Call it once.
func (s *Server) Drain(ctx context.Context) {
	s.seats.mu.Lock()
	running, drained := s.seats.taken, make(chan struct{})
	s.seats.drained = drained
	s.seats.mu.Unlock()
	if running == 0 {
		return
	}
	s.log.Info("draining", "sessions", running)
	select {
	case <-drained:
	case <-ctx.Done():
	}
}

// beginSeated is begin within the limits. The caller frees the seat of a session that it gets.
func (s *Server) beginSeated(grant auth.Grant) (Session, *refusal) {
	if met := s.claimSeats(1); met != nil {
		return Session{}, s.noRoom(met)
	}
	session, refused := s.begin(grant)
	if refused != nil {
		s.freeSeat()
	}
	return session, refused
}

// noRoom is for a connection that lost the last place between its handshake and its admission.
func (s *Server) noRoom(met *limit) *refusal {
	s.opts.Telemetry.Refused(met.name)
	return &refusal{websocket.StatusTryAgainLater, met.reason, nil}
}

// refuseForRoom answers the request, and reports true, if a session of this agent would be refused now.
func (s *Server) refuseForRoom(w http.ResponseWriter, r *http.Request, agent auth.Identity) bool {
	met := s.claimSeats(0)
	// A failure of the database is met again, and reported, by whatever comes next.
	if met == nil && errors.Is(s.opts.Store.CheckRoom(r.Context(), agent.Tenant, agent.ID), store.ErrTooManySessions) {
		met = s.agentLimit()
	}
	if met != nil {
		s.refuseAtLimit(w, agent, met)
	}
	return met != nil
}

func (s *Server) refuseAtLimit(w http.ResponseWriter, agent auth.Identity, met *limit) {
	s.opts.Telemetry.Refused(met.name)
	s.log.Warn("refused a session", "limit", met.name, "agent", agent.ID)
	w.Header().Set("Retry-After", retryAfter)
	refuse(w, met.status, "Statelock "+met.reason)
}

// refuseCallerForRoom is refuseForRoom before a connection is admitted, so that its session URL
// stays usable. A caller who is not known is left to the admission.
func (s *Server) refuseCallerForRoom(w http.ResponseWriter, r *http.Request) bool {
	if token := r.PathValue("token"); token != "" {
		grant, err := s.opts.Store.PeekToken(r.Context(), token, s.now())
		return err == nil && s.refuseForRoom(w, r, grant.Agent)
	}
	agent, err := s.identify(r)
	agent.ID = cmp.Or(agent.ID, namedAgent(r))
	return err == nil && s.refuseForRoom(w, r, agent)
}
