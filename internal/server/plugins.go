package server

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/statelock/statelock/internal/server/auth"
)

// A PluginRoute is served under /plugins/, to the holders of one role's keys.
type PluginRoute struct {
	pattern string
	role    auth.Role
	handler personHandler
}

// WithPluginRoute returns routes with one more, or says what is wrong with it.
func WithPluginRoute(routes []PluginRoute, plugin, pattern string, role auth.Role, handler personHandler) (more []PluginRoute, err error) {
	method, path, found := strings.Cut(pattern, "/")
	switch {
	case role != auth.Agent && role != auth.Reviewer && role != auth.Auditor:
		return routes, fmt.Errorf("there is no role %q; the roles are agent, reviewer and auditor", role)
	case !found || method != "" && !strings.HasSuffix(method, " "):
		return routes, fmt.Errorf(`the route %q must be written like "GET /totals"`, pattern)
	}
	// A ServeMux panics at a pattern that is malformed, or that conflicts with another.
	defer func() {
		if p := recover(); p != nil {
			more, err = routes, fmt.Errorf("%v", p)
		}
	}()
	routes = routes[:len(routes):len(routes)]
	more = append(routes, PluginRoute{method + "/plugins/" + plugin + "/" + path, role, handler}) //nolint:gocritic // routes is the fallback.
	trial := http.NewServeMux()
	for _, r := range more {
		trial.Handle(r.pattern, http.NotFoundHandler())
	}
	return more, nil
}

func (s *Server) mountPlugins(mux *http.ServeMux) {
	for _, route := range s.opts.PluginRoutes {
		admit := s.forRole(route.role, route.handler)
		mux.HandleFunc(route.pattern, func(w http.ResponseWriter, r *http.Request) {
			if s.fromForeignPage(r) {
				refuse(w, http.StatusForbidden, "web pages of other origins may not use Statelock")
				return
			}
			admit(w, r)
		})
	}
}
