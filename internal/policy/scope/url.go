// Package scope decides whether a URL lies within a scope or an origin that a
// policy names. Matching is generous where it brings rules to bear, and exact
// where it grants something.
package scope

import (
	"encoding/hex"
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"
)

// A URL is an address taken apart for matching.
type URL struct {
	// scheme is http for ws and https for wss. Host is empty for other schemes.
	scheme, host string
	port         int
	path         string
	// paths holds each way in which a server might read path, in lower case.
	// Spellings adds those that only a server's router takes for the same.
	paths, spellings []string
	// blob is set when this is the address inside a blob: or filesystem: URL.
	blob bool
	// socket is set when the scheme was written ws or wss.
	socket bool
	// broken is set for a web URL whose host or port cannot be read.
	broken bool
}

// ParseURL takes a URL apart as a browser does. Unlike net/url it never fails,
// since browsers load URLs such as /100% that net/url refuses.
func ParseURL(raw string) URL {
	if i := strings.IndexAny(raw, "?#"); i >= 0 {
		raw = raw[:i]
	}
	scheme, rest, _ := strings.Cut(raw, ":")
	scheme = strings.ToLower(scheme)
	u := URL{scheme: scheme, socket: scheme == "ws" || scheme == "wss"}
	switch u.scheme {
	case "blob", "filesystem":
		if inner, _, _ := strings.Cut(rest, ":"); inner == "http" || inner == "https" {
			u = ParseURL(rest)
			u.blob = true
			return u
		}
	case "http", "ws":
		u.scheme, u.port = "http", 80
	case "https", "wss":
		u.scheme, u.port = "https", 443
	}
	if u.port == 0 {
		u.path, u.paths = raw, readings(raw)
		u.spellings = u.paths
		return u
	}
	authority, rest, _ := strings.Cut(strings.TrimLeft(strings.ReplaceAll(rest, `\`, "/"), "/"), "/")
	u.path = "/" + rest
	u.paths = readings(u.path)
	u.spellings = spellings(u.paths)
	host := authority[strings.LastIndexByte(authority, '@')+1:]
	if i := strings.LastIndexByte(host, ':'); i > strings.LastIndexByte(host, ']') {
		if host[i+1:] != "" {
			port, err := strconv.ParseUint(host[i+1:], 10, 16)
			u.port, u.broken = int(port), err != nil
		}
		host = host[:i]
	}
	u.host = canonicalHost(host)
	u.broken = u.broken || u.host == ""
	return u
}

var hostNames = idna.New(idna.MapForLookup(), idna.StrictDomainName(false), idna.CheckHyphens(false), idna.Transitional(false))

// canonicalHost spells a host as browsers do, or returns "" for a bad one.
func canonicalHost(host string) string {
	if strings.Contains(host, ":") {
		ip, err := netip.ParseAddr(strings.Trim(host, "[]"))
		if err != nil || ip.Zone() != "" {
			return ""
		}
		return "[" + ip.String() + "]"
	}
	// The library would spell a broken character in Punycode, where a browser refuses the host.
	if host = Unescape(host); !utf8.ValidString(host) {
		return ""
	}
	host, err := hostNames.ToASCII(host)
	if err != nil || strings.ContainsAny(host, " \t\r\n#%/:<>?@[\\]^|") {
		return ""
	}
	return host
}

// Unescape decodes the well-formed percent escapes in s and keeps the rest.
func Unescape(s string) string {
	if !strings.Contains(s, "%") {
		return s
	}
	out := make([]byte, 0, len(s))
	for i := 0; i < len(s); i++ {
		if s[i] == '%' && i+2 < len(s) {
			if decoded, err := hex.AppendDecode(out, []byte(s[i+1:i+3])); err == nil {
				out, i = decoded, i+2
				continue
			}
		}
		out = append(out, s[i])
	}
	return string(out)
}

// flatten undoes what servers commonly ignore in a path: escapes, letter case,
// backslashes, doubled slashes and ;parameters. It keeps dot segments.
func flatten(p string) string {
	// Twice more than a server should, for those behind proxies that decode too.
	p = strings.ToLower(strings.ReplaceAll(Unescape(Unescape(Unescape(p))), `\`, "/"))
	if !strings.Contains(p, ";") && !strings.Contains(p, "//") {
		return p
	}
	segments := strings.Split(p, "/")
	kept := segments[:0]
	for i, segment := range segments {
		segment, _, _ = strings.Cut(segment, ";")
		if segment != "" || i == 0 || i == len(segments)-1 {
			kept = append(kept, segment)
		}
	}
	return strings.Join(kept, "/")
}

func readings(p string) []string {
	flat := flatten(p)
	forms := []string{strings.ToLower(p), flat, path.Clean(flat)}
	if strings.Contains(p, "%") {
		// A router that splits before it decodes keeps 7%2Fx as one segment.
		segments := strings.Split(p, "/")
		for i, segment := range segments {
			segments[i] = strings.ReplaceAll(flatten(segment), "/", "%2f")
		}
		forms = append(forms, path.Clean(strings.Join(segments, "/")))
	}
	for i, form := range forms {
		forms[i] = strings.TrimSuffix(form, "/") + "/"
	}
	return slices.Compact(forms)
}

// Web reports whether the URL is on an http(s) or ws(s) origin.
func (u URL) Web() bool { return u.host != "" || u.broken }

// Socket reports whether the URL is a WebSocket's, to which no request rule applies.
func (u URL) Socket() bool { return u.socket }

// Local reports whether the URL is loaded without reaching anything.
func (u URL) Local() bool {
	return u.scheme == "about" || u.scheme == "data" || u.scheme == "blob"
}

// Origin returns scheme://host[:port], or "" when the URL is not on the web.
func (u URL) Origin() string { return u.origin(u.host) }

func (u URL) origin(host string) string {
	switch {
	case host == "":
		return ""
	case u.scheme == "http" && u.port == 80, u.scheme == "https" && u.port == 443:
		return u.scheme + "://" + host
	default:
		return u.scheme + "://" + host + ":" + strconv.Itoa(u.port)
	}
}

// site is the host without the last dot, which names the same server.
func (u URL) site() string { return strings.TrimSuffix(u.host, ".") }

// Address returns the URL without user name, query and fragment.
func (u URL) Address() string { return u.Origin() + u.path }

// SameHost reports whether two URLs have one host, whatever their schemes and ports.
func (u URL) SameHost(other URL) bool { return u.host != "" && u.site() == other.site() }
