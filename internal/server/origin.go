package server

import (
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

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
