package server

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/internal/server/auth"
	"github.com/statelock/statelock/internal/server/replica"
)

func (s *Server) authOff() bool { return s.opts.Settings.AuthMode == config.AuthNone }

// identify returns the agent whose key the request carries. With authentication off,
// the identity has no ID: the caller names itself.
func (s *Server) identify(r *http.Request) (auth.Identity, error) {
	if s.authOff() {
		return auth.Identity{Role: auth.Agent, Tenant: auth.DefaultTenant}, nil
	}
	return s.authenticate(r, auth.Agent)
}

// authenticate returns who holds the request's key, or whom another replica has found to hold it.
func (s *Server) authenticate(r *http.Request, role auth.Role) (auth.Identity, error) {
	if caller, forwarded := replica.Caller(r); forwarded && caller.Role == role {
		return caller, nil
	}
	if strings.HasPrefix(bearerKey(r), auth.PassPrefix) {
		return s.holderOfPass(r, role)
	}
	return s.Files().Keys.Authenticate(bearerKey(r), role, s.now())
}

func (s *Server) holderOfPass(r *http.Request, role auth.Role) (auth.Identity, error) {
	var pass auth.Pass
	if err := s.sealer.Open(auth.PassPrefix, bearerKey(r), &pass, s.now()); err != nil {
		return auth.Identity{}, fmt.Errorf("a pass: %w", err)
	} else if pass.Role != role || pass.Session != "" && (r.Pattern != livePath || r.PathValue("id") != pass.Session) {
		return auth.Identity{}, errors.New("the pass of " + pass.ID + " is for something else")
	} else if pass.Session != "" {
		return pass.Identity, nil
	} else if s.opts.Settings.OIDCIssuer == "" {
		return auth.Identity{}, errors.New("single sign-on has been turned off")
	}
	// A reload may have taken the role from their groups.
	return s.Files().Keys.SignOn(role, pass.ID, pass.Subject, pass.Groups.List())
}

// namedAgent returns the agent that the caller says it is, if it says.
func namedAgent(r *http.Request) string {
	return cmp.Or(r.Header.Get("X-Statelock-Agent-Id"), r.URL.Query().Get("agent_id"))
}

func bearerKey(r *http.Request) string {
	scheme, key, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(key)
}

// requireAgent is identify for plain HTTP routes. It answers 401 itself.
func (s *Server) requireAgent(w http.ResponseWriter, r *http.Request) (auth.Identity, bool) {
	agent, err := s.identify(r)
	if err != nil {
		s.refuseKey(w, r, err)
	}
	return agent, err == nil
}

// refuseKey tells only the log what is wrong with a key.
func (s *Server) refuseKey(w http.ResponseWriter, r *http.Request, cause error) {
	s.log.Warn("refused a request", "route", r.Pattern, "cause", cause, "remote", r.RemoteAddr)
	w.Header().Set("WWW-Authenticate", "Bearer")
	refuse(w, http.StatusUnauthorized, "Authentication required")
}
