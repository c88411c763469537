package server

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/google/uuid"

	"github.com/statelock/statelock/internal/server/auth"
	"github.com/statelock/statelock/internal/store"
)

func (s *Server) keepViolation(agent auth.Identity, sessionID, rule string, violation any) {
	body, err := json.Marshal(violation)
	if err == nil {
		kept := store.Violation{SessionID: sessionID, TenantID: agent.Tenant, AgentID: agent.ID, JSON: body}
		err = s.opts.Store.PutViolation(context.Background(), kept, rule, s.opts.Settings.ViolationRegistrySize, s.now())
	}
	if err != nil {
		s.log.Error("cannot store a violation; the evidence has it", "session", sessionID, "error", err)
	}
}

func (s *Server) getViolation(w http.ResponseWriter, r *http.Request) {
	caller, ok := requirePrincipal(s, w, r)
	if !ok {
		return
	}
	// An agent that chose its session's id asks in its own spelling.
	id, _ := uuid.Parse(r.PathValue("id"))
	violation, err := s.opts.Store.Violation(r.Context(), id.String())
	if err == nil && (uuid.Validate(r.PathValue("id")) != nil || !caller.actsFor(violation.TenantID, violation.AgentID)) {
		err = store.ErrNotFound
	}
	if s.found(w, err, "No violation recorded for session") {
		answer(w, http.StatusOK, json.RawMessage(violation.JSON))
	}
}
