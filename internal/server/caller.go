package server

import (
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/statelock/statelock/internal/auth"
	"github.com/statelock/statelock/internal/config"
)

func (s *Server) authOff() bool { return s.opts.Settings.AuthMode == config.AuthNone }

// identify returns the agent whose key the request carries. With authentication off,
// the identity has no ID: the caller names itself.
func (s *Server) identify(r *http.Request) (auth.Identity, error) {
	if s.authOff() {
		return auth.Identity{Role: auth.Agent, Tenant: auth.DefaultTenant}, nil
	}
	return s.Files().Keys.Authenticate(bearerKey(r), auth.Agent, s.now())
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
		s.log.Warn("refused a request", "route", r.Pattern, "cause", err, "remote", r.RemoteAddr)
		w.Header().Set("WWW-Authenticate", "Bearer")
		refuse(w, http.StatusUnauthorized, "Authentication required")
	}
	return agent, err == nil
}

// fromForeignPage reports whether another site's web page sent the request. Browsers
// put Origin on every WebSocket handshake and every POST, and a page cannot forge it.
func (s *Server) fromForeignPage(r *http.Request) bool {
	header := r.Header.Get("Origin")
	if header == "" {
		// A page's GET of its own origin has none, nor any Sec-Fetch header over plain HTTP.
		return strings.HasPrefix(r.UserAgent(), "Mozilla/") && s.mayBeRebound(r)
	}
	origin, err := url.Parse(header)
	// A reverse proxy may have replaced the Host header.
	if err == nil && origin.Host != "" && strings.HasPrefix(s.opts.Settings.PublicURL+"/", header+"/") {
		return false
	}
	if err != nil || origin.Host == "" || !strings.EqualFold(origin.Host, r.Host) {
		return true
	}
	// A site that points its own name at this server (DNS rebinding) looks same-origin.
	// That gains it nothing where it would also need a key.
	return s.authOff() && isPublicName(origin.Hostname())
}

const reboundHost = "with authentication off, reach Statelock by localhost or an IP address, or put this host name in STATELOCK_PUBLIC_URL"

// mayBeRebound reports whether a request needs no key, and came by a name that a stranger could point here.
func (s *Server) mayBeRebound(r *http.Request) bool {
	host := (&url.URL{Host: r.Host}).Hostname()
	if !s.authOff() || !isPublicName(host) {
		return false
	}
	public, err := url.Parse(s.opts.Settings.PublicURL)
	return err != nil || !strings.EqualFold(public.Hostname(), host)
}

// isPublicName reports whether a stranger could own host's DNS record.
func isPublicName(host string) bool {
	if _, err := netip.ParseAddr(host); err == nil {
		return false
	}
	return strings.Contains(host, ".") && !strings.HasSuffix(host, ".localhost")
}
