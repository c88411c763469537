package scope

import (
	"regexp"
	"slices"
	"strings"
)

// Origins returns the origins that a scope names. One without a scheme names those of a host that it starts with.
func (s Scope) Origins() Origins {
	if s.base != nil {
		return Origins{{s.base.scheme, s.base.host, s.base.port}}
	}
	authority, _, hasPath := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(s.exact, ":"), "//"), "/")
	var named Origins
	for _, scheme := range []string{"http", "https"} {
		u := ParseURL(scheme + "://" + strings.TrimPrefix(authority, "."))
		hasPort := portAtEnd.MatchString(authority)
		if u.broken || !hasPort && !isHost(u.site()) {
			return nil
		}
		if !hasPort && !hasPath {
			u.port = anyPort
		}
		// The text is found in the addresses of its subdomains too.
		named = append(named, Origin{scheme, u.host, u.port}, Origin{scheme, "*." + u.host, u.port})
	}
	return named
}

// Origins returns the template's one origin.
func (t Template) Origins() Origins { return Scope{base: &t.base}.Origins() }

var (
	portAtEnd = regexp.MustCompile(`:\d+$`)
	domain    = regexp.MustCompile(`^[^.]+(\.[^.]+)*\.([a-z]{2,}|xn--.+)$`)
	fileName  = regexp.MustCompile(`\.([sxp]?html?|php|as[phm]x?|jsp[ax]?|jsf|do|action|cgi|cfm|json|xml|pdf|csv|svc)$`)
)

// isHost tells erp.example.com from index.php.
func isHost(name string) bool {
	return name == "localhost" || dottedQuad.MatchString(name) || strings.HasPrefix(name, "[") || domain.MatchString(name) && !fileName.MatchString(name)
}

// OnAnyPort returns the origins with every port allowed.
func (list Origins) OnAnyPort() Origins {
	wider := slices.Clone(list)
	for i := range wider {
		wider[i].port = anyPort
	}
	return wider
}
