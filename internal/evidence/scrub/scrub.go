// Package scrub finds what must not be kept or shown in a text: known [Values], such as secrets
// and typed passwords, and what [Patterns] tells by its shape. [Replace] takes it out.
package scrub

import (
	"slices"
	"strconv"
	"strings"
)

// What stands in place of a credential, and of personal data.
const (
	Secret   = "[SECRET]"
	Redacted = "[REDACTED]"
)

// A Span is the bytes of a text from Start up to End, and what replaces them.
type Span struct {
	Start, End int
	Mark       string
}

// Replace returns s with marks for the spans, which it sorts. Find them all first, so that
// no part of one survives where two overlap.
func Replace(s string, spans []Span) string {
	if len(spans) == 0 {
		return s
	}
	slices.SortStableFunc(spans, func(a, b Span) int { return a.Start - b.Start })
	var out strings.Builder
	out.Grow(len(s))
	done := 0
	for _, m := range spans {
		if m.Start >= done {
			out.WriteString(s[done:m.Start])
			out.WriteString(m.Mark)
		}
		done = max(done, m.End)
	}
	out.WriteString(s[done:])
	return out.String()
}

// Patterns adds the credentials in URLs and the personal data that s holds, also where they are URL-encoded.
func Patterns(spans []Span, s string) []Span {
	return throughEncodings(spans, s, maxNesting, func(spans []Span, s string) []Span {
		logins := findLogins(nil, s)
		// A password and the host after it look like an email address, and the host is to stay.
		personal := slices.DeleteFunc(Personal(nil, s), func(m Span) bool {
			at := m.Start + strings.IndexByte(s[m.Start:m.End], '@')
			_, isLogin := slices.BinarySearchFunc(logins, at, func(login Span, at int) int { return login.End - at })
			return isLogin
		})
		return findWebTokens(findParameters(append(append(spans, logins...), personal...), s), s)
	})
}

// A finder adds what it finds in a text.
type finder func(spans []Span, s string) []Span

// throughEncodings has find look at s, and through up to depth URL encodings.
func throughEncodings(spans []Span, s string, depth int, find finder) []Span {
	spans = find(spans, s)
	if depth == 0 || strings.IndexByte(s, '%') < 0 && strings.IndexByte(s, '+') < 0 {
		return spans
	}
	inner := func(spans []Span, s string) []Span { return throughEncodings(spans, s, depth-1, find) }
	// Only the words that may be encoded are decoded, not a whole page.
	for end := 0; ; {
		i := strings.IndexAny(s[end:], "%+")
		if i < 0 {
			return spans
		}
		start := end + i
		for start > end && s[start-1] > ' ' {
			start--
		}
		for end += i; end < len(s) && s[end] > ' '; {
			end++
		}
		word := s[start:end]
		// A plus is a space in a form's data and itself elsewhere in a URL.
		spans = findEncoded(spans, word, start, '+', inner)
		if strings.Contains(word, "+") {
			spans = findEncoded(spans, word, start, ' ', inner)
		}
	}
}

// findEncoded adds the matches in a URL-encoded word that starts at offset.
func findEncoded(spans []Span, word string, offset int, plus byte, find finder) []Span {
	decoded := make([]byte, 0, len(word))
	for i := 0; i < len(word); {
		c, width := unescape(word[i:], plus)
		decoded = append(decoded, c)
		i += width
	}
	if string(decoded) == word {
		return spans
	}
	found := find(nil, string(decoded))
	if len(found) == 0 {
		return spans
	}
	origin := make([]int, 0, len(decoded)+1)
	for i := 0; i < len(word); {
		origin = append(origin, offset+i)
		_, width := unescape(word[i:], plus)
		i += width
	}
	origin = append(origin, offset+len(word))
	for _, m := range found {
		spans = append(spans, Span{origin[m.Start], origin[m.End], m.Mark})
	}
	return spans
}

// unescape decodes the first byte of s. Unlike net/url it takes a stray percent
// sign as itself, as browsers do.
func unescape(s string, plus byte) (c byte, width int) {
	if s[0] == '+' {
		return plus, 1
	}
	if s[0] == '%' && len(s) >= 3 && isHex(s[1]) && isHex(s[2]) {
		n, _ := strconv.ParseUint(s[1:3], 16, 8)
		return byte(n), 3
	}
	return s[0], 1
}

func isHex(c byte) bool { return isDigit(c) || 'a' <= c|0x20 && c|0x20 <= 'f' }

// IsName reports whether s is of letters and underscores alone, as the names in a format or a program are.
// Hiding a value that is such a name would break its readers, and give the value away.
func IsName(s string) bool {
	return !strings.ContainsFunc(s, func(c rune) bool { return c != '_' && (c|0x20 < 'a' || c|0x20 > 'z') })
}
