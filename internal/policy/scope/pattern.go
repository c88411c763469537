package scope

import (
	"regexp"
	"strings"
)

// A pattern is one way in which generous matching may find a scope.
type pattern struct {
	text string
	// anchored is set when it must be at the start, and whole when at the end.
	anchored, whole bool
	// wild is nil unless text has a wildcard.
	wild *regexp.Regexp
}

const maxWildcards = 32

var wildcard = regexp.MustCompile(`\*+|\{[^{}/]*\}`)

func newPattern(text string, anchored, whole bool) pattern {
	p := pattern{text: text, anchored: anchored, whole: whole}
	places := wildcard.FindAllStringIndex(text, -1)
	if places == nil {
		return p
	}
	var expr strings.Builder
	if anchored {
		expr.WriteString("^")
	}
	from := 0
	for _, at := range places {
		expr.WriteString(regexp.QuoteMeta(text[from:at[0]]))
		from = at[1]
		segment := strings.HasSuffix(text[:at[0]], "/") && (from == len(text) || text[from] == '/')
		switch deep := strings.HasPrefix(text[at[0]:], "**"); {
		case deep && segment && from < len(text):
			expr.WriteString(`(?s:.*/)?`)
			from++
		case deep:
			expr.WriteString(`(?s:.*)`)
		case segment:
			expr.WriteString(`[^/]+`)
		default:
			expr.WriteString(`[^/]*`)
		}
	}
	expr.WriteString(regexp.QuoteMeta(text[from:]))
	if whole {
		expr.WriteString("$")
	}
	p.wild = regexp.MustCompile(expr.String())
	return p
}

func (p pattern) matches(s string) bool {
	switch {
	case p.wild != nil:
		return p.wild.MatchString(s)
	case p.anchored && p.whole:
		return s == p.text
	case p.anchored:
		return strings.HasPrefix(s, p.text)
	case p.whole:
		return strings.HasSuffix(s, p.text)
	default:
		return strings.Contains(s, p.text)
	}
}

// Wildcard returns the scope's first * or {name}, or "". Covers takes it for any segment, and Grants as it is written.
func (s Scope) Wildcard() string { return wildcard.FindString(s.written) }

var routerSyntax = regexp.MustCompile(`/(:[A-Za-z_]\w*|<[^/<>]+>|\[\w+\])(/|$)`)

// Placeholder returns a segment that a web framework would take for any, such as :id, or "". A scope does not.
func (s Scope) Placeholder() string { return strings.Trim(routerSyntax.FindString(s.written), "/") }
