package scope

import (
	"errors"
	"slices"
	"strings"
)

// An Origin is a scheme, a host and a port. A host written *.example.com stands
// for every subdomain, and not for example.com itself.
type Origin struct {
	scheme, host string
	port         int
}

const anyPort = -1

// UnmarshalText reads an origin.
func (o *Origin) UnmarshalText(text []byte) error {
	s := strings.TrimSpace(string(text))
	u, err := parseWeb(s)
	switch domain := strings.TrimPrefix(u.host, "*."); {
	case err != nil:
		return err
	case u.path != "/" || strings.ContainsAny(s, "?#"):
		return errors.New("an origin has no path; write it like https://example.com")
	case domain == "" || strings.Contains(domain, "*"):
		return errors.New("a wildcard stands only for subdomains, as in https://*.example.com")
	}
	*o = Origin{u.scheme, u.host, u.port}
	return nil
}

func (o Origin) hasHost(host string, port int) bool {
	if port != o.port && o.port != anyPort {
		return false
	}
	if suffix, wild := strings.CutPrefix(o.host, "*"); wild {
		return len(host) > len(suffix) && strings.HasSuffix(host, suffix)
	}
	return host == o.host
}

// Origins is a list of origins. It grants, so it matches exactly.
type Origins []Origin

// Has reports whether u is on one of the origins.
func (list Origins) Has(u URL) bool {
	return !u.broken && slices.ContainsFunc(list, func(o Origin) bool {
		return o.scheme == u.scheme && o.hasHost(u.host, u.port)
	})
}

// HasHost reports whether one of the origins has this host and port.
func (list Origins) HasHost(host string, port int) bool {
	host = canonicalHost(host)
	return slices.ContainsFunc(list, func(o Origin) bool { return o.hasHost(host, port) })
}
