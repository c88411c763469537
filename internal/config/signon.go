package config

import (
	"errors"
	"net"
	"net/url"
)

// checkSignOn adds to faults, which go by the names of fields.
func (s *Settings) checkSignOn(faults map[string]error) {
	issuer, err := url.Parse(s.OIDCIssuer)
	switch {
	case s.OIDCIssuer == "" && s.OIDCClientID+s.OIDCClientSecret == "":
	case err != nil || issuer.Host == "" || issuer.Scheme != "https" && (issuer.Scheme != "http" || issuer.Hostname() != "localhost" && !net.ParseIP(issuer.Hostname()).IsLoopback()):
		faults["OIDCIssuer"] = errors.New("must be like https://login.example.com")
	case s.OIDCClientID == "":
		faults["OIDCClientID"] = errors.New("is needed with STATELOCK_OIDC_ISSUER")
	case s.PublicURL == "":
		faults["PublicURL"] = errors.New("is needed with STATELOCK_OIDC_ISSUER, since the provider sends people back to it")
	case s.AuthMode == AuthNone:
		faults["AuthMode"] = errors.New("admits anyone, so it cannot go with STATELOCK_OIDC_ISSUER")
	}
}
