package scope

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A Scope is a set of pages. The zero Scope holds every page.
type Scope struct {
	// base is set for an absolute scope.
	base *URL
	// written is the path, or the text to look for. Exact is that as a browser
	// would spell it, and loose as generous matching may find it.
	written, exact string
	loose          []pattern
	// requests is set by OfRequests, and unsuffixed then holds the scope without its format suffix.
	requests   bool
	unsuffixed []pattern
}

var hasScheme = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]*://`)

// Parse reads a scope. One that starts with a scheme is absolute: an origin and
// a path at or below its own. Any other is text that the address must contain.
func Parse(s string) (Scope, error) {
	s = strings.TrimSpace(s)
	switch {
	case s == "":
		return Scope{}, nil
	case strings.ContainsAny(s, "?#"):
		return Scope{}, errors.New("a URL is matched without its query and fragment; remove the part from ? or # on")
	case len(wildcard.FindAllStringIndex(s, maxWildcards+1)) > maxWildcards:
		return Scope{}, fmt.Errorf("a scope takes at most %d wildcards", maxWildcards)
	case !hasScheme.MatchString(s):
		head, tail, found := strings.Cut(s, "://")
		flat := flatten(s)
		if found {
			flat = strings.ToLower(head) + "://" + flatten(tail)
		}
		return Scope{written: s, exact: escape(s), loose: patterns(false, slices.Compact([]string{strings.ToLower(s), flat}))}, nil
	}
	u, err := parseWeb(s)
	if err != nil {
		return Scope{}, err
	}
	if strings.ContainsAny(u.host, "*{}") {
		return Scope{}, errors.New("a scope takes no wildcard in its host; name one host")
	}
	return Scope{base: &u, written: u.path, exact: strings.TrimSuffix(escape(u.path), "/"), loose: patterns(true, u.paths)}, nil
}

func patterns(anchored bool, texts []string) (all []pattern) {
	for _, text := range texts {
		all = append(all, newPattern(text, anchored, false))
	}
	return all
}

// parseWeb reads a URL that an operator wrote, and so is strict.
func parseWeb(s string) (URL, error) {
	u := ParseURL(s)
	_, rest, _ := strings.Cut(s, "://")
	authority, _, _ := strings.Cut(rest, "/")
	lastLabel := u.site()[strings.LastIndexByte(u.site(), '.')+1:]
	switch {
	case !hasScheme.MatchString(s) || !u.Web():
		return u, errors.New("it must start with https:// or http://")
	case u.broken || authority == "":
		return u, errors.New("its host or port is not valid")
	case strings.Contains(authority, "@"):
		return u, errors.New("it must not hold a user name or password")
	case numeric.MatchString(lastLabel) && !dottedQuad.MatchString(u.host):
		// The browser would respell it, and the scope would never match.
		return u, errors.New("write an IPv4 address as four plain numbers, such as 192.0.2.1")
	}
	return u, nil
}

var (
	numeric    = regexp.MustCompile(`^(\d+|0x[0-9a-f]*)$`)
	dottedQuad = regexp.MustCompile(`^((0|[1-9]\d{0,2})\.){3}(0|[1-9]\d{0,2})$`)
)

// escape encodes the characters that browsers encode in a path.
func escape(s string) string {
	var out strings.Builder
	for _, c := range []byte(s) {
		if c <= ' ' || c >= 0x7f || strings.IndexByte("\"<>`{}", c) >= 0 {
			fmt.Fprintf(&out, "%%%02X", c)
		} else {
			out.WriteByte(c)
		}
	}
	return out.String()
}

// Absolute reports whether the scope names its origin.
func (s Scope) Absolute() bool { return s.base != nil }

// Everywhere reports whether the scope holds every page.
func (s Scope) Everywhere() bool { return s.loose == nil }

// Covers reports whether any server might take u for a page in the scope. Use
// it where a match brings rules to bear.
func (s Scope) Covers(u URL) bool {
	if s.Everywhere() || u.broken {
		return true
	}
	if s.base != nil && !s.SharesOrigin(u) {
		return false
	}
	paths := u.paths
	if s.requests {
		paths = u.spellings
	}
	for _, p := range paths {
		if s.base == nil {
			p = u.origin(u.site()) + p
		}
		found := func(want pattern) bool { return want.matches(p) }
		if slices.ContainsFunc(s.loose, found) || slices.ContainsFunc(s.unsuffixed, found) {
			return true
		}
	}
	// Whatever the scope grants, it also covers.
	return s.Grants(u)
}

// SharesOrigin reports whether a page in the scope could be on u's origin.
func (s Scope) SharesOrigin(u URL) bool {
	if s.base == nil || u.broken {
		return u.Web()
	}
	return u.scheme == s.base.scheme && u.port == s.base.port && u.site() == s.base.site()
}

// Grants reports whether u is in the scope just as both are spelled. Use it
// where a match gives the agent something.
func (s Scope) Grants(u URL) bool {
	switch {
	case s.Everywhere():
		return true
	case u.broken || u.blob:
		return false
	case s.base == nil:
		return strings.Contains(u.Address(), s.exact) && !climbs(u.path)
	default:
		return u.scheme == s.base.scheme && u.port == s.base.port && u.host == s.base.host &&
			strings.HasPrefix(u.path+"/", s.exact+"/") && (s.exact == "" || !climbs(u.path))
	}
}

// climbs reports whether a server might follow a path, such as /login/..%2Fforum,
// out of the folder that it seems to be in.
func climbs(p string) bool { return strings.Contains(flatten(p)+"/", "/../") }
