package scope

import (
	"errors"
	"regexp"
	"strings"
)

var dotSegment = regexp.MustCompile(`/\.\.?(/|$)`)

// Canonical writes an http(s) URL as a browser reads it, without its fragment. It refuses
// one that a browser or a server might read in another way. Its errors finish "because".
func Canonical(raw string) (string, error) {
	if strings.ContainsFunc(raw, func(r rune) bool { return r <= ' ' || r >= 0x7f || r == '\\' }) {
		return "", errors.New("it holds a space, a backslash or a character that is not printable ASCII; percent-encode it")
	}
	raw, _, _ = strings.Cut(raw, "#")
	address, query, hasQuery := strings.Cut(raw, "?")
	u, err := parseWeb(address)
	if err != nil {
		return "", err
	}
	scheme, rest, _ := strings.Cut(strings.ToLower(address), "://")
	authority, _, _ := strings.Cut(rest, "/")
	switch {
	case scheme != u.scheme:
		return "", errors.New("it must start with https:// or http://")
	case u.port == 0 || strings.Contains(authority, "%") || strings.HasSuffix(authority, ":"):
		return "", errors.New("its host or port is not valid")
	case dotSegment.MatchString(flatten(u.path)):
		return "", errors.New("its path has a . or .. segment")
	}
	canonical := u.Origin() + escape(u.path)
	if hasQuery {
		canonical += "?" + queryEscapes.Replace(query)
	}
	return canonical, nil
}

var queryEscapes = strings.NewReplacer(`"`, "%22", "'", "%27", "<", "%3C", ">", "%3E")
