package server

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/statelock/statelock/internal/server/auth"
)

// A personHandler answers a reviewer or an auditor, and shows them only their tenant's data.
type personHandler func(w http.ResponseWriter, r *http.Request, person auth.Identity)

// forRole admits the holders of a role's keys. With authentication off it admits anyone,
// under the name in x-statelock-reviewer-id or x-statelock-auditor-id.
func (s *Server) forRole(role auth.Role, handler personHandler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		// Some browsers let a page choose its User-Agent, so here no client is exempt.
		if s.mayBeRebound(r) {
			refuse(w, http.StatusForbidden, reboundHost)
			return
		}
		if s.authOff() {
			name := cmp.Or(r.Header.Get("X-Statelock-"+string(role)+"-Id"), "local-"+string(role))
			handler(w, r, auth.Identity{Role: role, ID: strings.ToValidUTF8(name, "?"), Tenant: auth.DefaultTenant})
			return
		}
		person, err := s.authenticate(r, role)
		if err != nil {
			s.refuseKey(w, r, err)
			return
		}
		handler(w, r, person)
	}
}

// describeSignIn tells a page whether to ask for a key or for a name, and whether to offer single sign-on.
func (s *Server) describeSignIn(w http.ResponseWriter, _ *http.Request) {
	answer(w, http.StatusOK, map[string]bool{"authentication": !s.authOff(), "single_sign_on": s.opts.Settings.OIDCIssuer != ""})
}

func describePerson(w http.ResponseWriter, _ *http.Request, person auth.Identity) {
	answer(w, http.StatusOK, map[string]string{"id": person.ID, "tenant": person.Tenant, "role": string(person.Role)})
}
