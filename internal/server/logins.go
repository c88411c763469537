package server

import (
	"cmp"
	"errors"
	"net/http"

	"github.com/statelock/statelock/internal/browser/logins"
	"github.com/statelock/statelock/internal/server/auth"
)

const noSavedSessions = "saved sessions are off; set STATELOCK_SAVED_SESSIONS_KEY_FILE on the server"

// SavedSessions is the answer to GET /saved-sessions.
type SavedSessions struct {
	AgentID  string   `json:"agent_id"`
	TenantID string   `json:"tenant_id"`
	Names    []string `json:"saved_sessions"`
}

// A Deletion is the answer to DELETE /saved-sessions/<name>.
type Deletion struct {
	AgentID  string `json:"agent_id"`
	TenantID string `json:"tenant_id"`
	Name     string `json:"name"`
	Deleted  bool   `json:"deleted"`
}

func ownerOf(agent auth.Identity) logins.Owner {
	return logins.Owner{Tenant: agent.Tenant, Agent: agent.ID}
}

// requireOwner returns whose saved sessions a request is about, or answers it.
func (s *Server) requireOwner(w http.ResponseWriter, r *http.Request) (logins.Owner, bool) {
	agent, ok := s.requireAgent(w, r)
	named := namedAgent(r)
	switch agent.ID = cmp.Or(agent.ID, named); {
	case !ok:
	case s.opts.Logins == nil:
		refuse(w, http.StatusUnprocessableEntity, noSavedSessions)
	case agent.ID == "":
		refuse(w, http.StatusUnprocessableEntity, "with authentication off, name the agent in ?agent_id=")
	case named != "" && named != agent.ID:
		refuse(w, http.StatusForbidden, "agent_id is not the agent that holds this key")
	default:
		return ownerOf(agent), true
	}
	return logins.Owner{}, false
}

func (s *Server) listSavedSessions(w http.ResponseWriter, r *http.Request) {
	if owner, ok := s.requireOwner(w, r); ok {
		if names, err := s.opts.Logins.List(r.Context(), owner); !s.refuseLogin(w, err) {
			answer(w, http.StatusOK, SavedSessions{owner.Agent, owner.Tenant, names})
		}
	}
}

func (s *Server) deleteSavedSession(w http.ResponseWriter, r *http.Request) {
	if owner, ok := s.requireOwner(w, r); ok {
		name := r.PathValue("name")
		if deleted, err := s.opts.Logins.Delete(r.Context(), owner, name); !s.refuseLogin(w, err) {
			answer(w, http.StatusOK, Deletion{owner.Agent, owner.Tenant, name, deleted})
		}
	}
}

// refuseSavedSession answers a request for a session URL if its saved session cannot be
// used. An agent can be told why here, which a failed connection hardly allows.
func (s *Server) refuseSavedSession(w http.ResponseWriter, r *http.Request, agent auth.Identity, request SessionRequest) bool {
	switch {
	case request.SavedSessionName == nil && !request.SaveSession:
		return false
	case s.opts.Logins == nil:
		refuse(w, http.StatusUnprocessableEntity, noSavedSessions)
	case request.SavedSessionName == nil:
		refuse(w, http.StatusUnprocessableEntity, "save_session needs a saved_session_name to save under")
	default:
		_, err := s.opts.Logins.Login(ownerOf(agent), *request.SavedSessionName, false).Load(r.Context())
		return s.refuseLogin(w, err)
	}
	return true
}

// refuseLogin answers with err, if there is one.
func (s *Server) refuseLogin(w http.ResponseWriter, err error) bool {
	if errors.Is(err, logins.ErrName) || errors.Is(err, logins.ErrSealed) {
		refuse(w, http.StatusUnprocessableEntity, err.Error())
	} else if err != nil {
		s.log.Error("cannot reach the saved sessions", "error", err)
		refuse(w, http.StatusInternalServerError, "the saved sessions cannot be reached; the server's log has the cause")
	}
	return err != nil
}

// login returns the saved session of a grant, or nil.
func (s *Server) login(grant auth.Grant) *logins.Login {
	if grant.SavedSession == "" {
		return nil
	}
	return s.opts.Logins.Login(ownerOf(grant.Agent), grant.SavedSession, grant.Save)
}
