package server

import (
	"context"
	"net/http"

	"github.com/statelock/statelock/internal/server/auth"
	"github.com/statelock/statelock/internal/server/web"
)

// routes builds the handler. Sessions end when ctx does.
func (s *Server) routes(ctx context.Context) http.Handler {
	mux := http.NewServeMux()
	route := func(method, path string, handler http.HandlerFunc) {
		s.routed = append(s.routed, method+" "+path)
		mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
			// The pattern is logged, not the path, which may hold a token.
			s.log.Debug("request", "route", path, "remote", r.RemoteAddr)
			switch {
			case r.Method != method && (r.Method != http.MethodHead || method != http.MethodGet):
				w.Header().Set("Allow", method)
				refuse(w, http.StatusMethodNotAllowed, "Method Not Allowed")
			case s.fromForeignPage(r):
				s.log.Warn("refused a request from a web page of another origin", "route", path, "remote", r.RemoteAddr)
				detail := "web pages of other origins may not use Statelock; a client should send no Origin header"
				if s.mayBeRebound(r) {
					detail += "; " + reboundHost
				}
				refuse(w, http.StatusForbidden, detail)
			default:
				handler(w, r)
			}
		})
	}
	route("GET", "/healthz", func(w http.ResponseWriter, _ *http.Request) {
		answer(w, http.StatusOK, map[string]string{"status": "ok"})
	})
	route("GET", "/readyz", s.ready)
	route("GET", "/openapi.yaml", serveOpenAPI)
	route("POST", "/sessions", s.createSessionURL)
	route("GET", "/sessions/{token}/json/version", s.describeBrowser)
	route("GET", "/sessions/{token}/json/version/{$}", s.describeBrowser)
	route("GET", "/json/version", explainMissingToken)
	route("GET", "/json/version/{$}", explainMissingToken)
	route("GET", "/sessions/{token}/devtools", s.connect(ctx, s.admitByToken))
	route("POST", "/sessions/{id}/reconnect/{token}", keptSessions{s}.reconnect)
	route("GET", "/statelock", s.connect(ctx, s.admitByHeaders))
	route("GET", "/violations/{id}", s.getViolation)
	route("GET", "/saved-sessions", s.listSavedSessions)
	route("DELETE", "/saved-sessions/{name}", s.deleteSavedSession)
	route("GET", "/sign-in", s.describeSignIn)
	route("GET", "/sign-in/reviewer", s.forRole(auth.Reviewer, describePerson))
	route("GET", "/sign-in/auditor", s.forRole(auth.Auditor, describePerson))
	singleSignOn{s}.routes(route)
	auditAPI{s}.routes(route)
	mux.HandleFunc(refreshPath, auditAPI{s}.refresh)
	s.reviewRoutes(route)
	route("GET", livePath, liveViews{s}.handler())
	route("POST", "/logins", s.forRole(auth.Reviewer, handLogins{s, ctx}.create))
	s.mountPlugins(mux)
	web.Mount(mux, "audit", "review", "live")
	if s.opts.Demo != nil {
		mux.Handle("/demo/", s.opts.Demo)
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		refuse(w, http.StatusNotFound, "Not Found")
	})
	return s.peers.Admit(mux)
}
