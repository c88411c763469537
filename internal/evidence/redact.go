package evidence

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
)

const (
	redactedMark = "[REDACTED]"
	secretMark   = "[SECRET]"

	minHiddenLength = 4
	maxHiddenValues = 4096
	// A URL inside a URL's parameter is encoded twice, and sign-in flows nest
	// once more.
	maxEncodings = 3
)

// unreadable stands for a value that is not JSON, and so cannot be redacted.
var unreadable = jsontext.Value(`{"statelock_redacted":"unreadable"}`)

// A redactor removes personal data and hidden values from text.
type redactor struct {
	hidden []string
	// spared holds what looks like personal data and is known not to be.
	spared map[string]bool
	// scrub, if set, takes out injected secrets.
	scrub func(string) string
}

// A span is the bytes of a text from start up to end, and what replaces them.
type span struct {
	start, end int
	mark       string
}

func (r *redactor) add(value string) error {
	if utf8.RuneCountInString(value) < minHiddenLength || slices.Contains(r.hidden, value) {
		return nil
	}
	if len(r.hidden) >= maxHiddenValues {
		return fmt.Errorf("cannot keep more than %d passwords out of one session's evidence; start a new session", maxHiddenValues)
	}
	r.hidden = append(r.hidden, value)
	// A page that declares no character set submits its forms in Windows-1252.
	legacy, err := encoding.HTMLEscapeUnsupported(charmap.Windows1252.NewEncoder()).String(value)
	if err == nil && legacy != value {
		r.hidden = append(r.hidden, legacy)
	}
	return nil
}

// text returns s redacted. All matches are found in s before any is replaced,
// so that no part of one survives where two overlap.
func (r *redactor) text(s string) string {
	if r.scrub != nil {
		s = r.scrub(s)
	}
	spans := r.find(s, maxEncodings)
	if len(spans) == 0 {
		return s
	}
	slices.SortStableFunc(spans, func(a, b span) int { return a.start - b.start })
	var out strings.Builder
	out.Grow(len(s))
	done := 0
	for _, m := range spans {
		if m.start >= done {
			out.WriteString(s[done:m.start])
			out.WriteString(m.mark)
		}
		done = max(done, m.end)
	}
	out.WriteString(s[done:])
	return out.String()
}

// find returns the matches in s, looking through up to depth URL encodings.
func (r *redactor) find(s string, depth int) []span {
	var spans []span
	for _, value := range r.hidden {
		for from := 0; ; {
			i := strings.Index(s[from:], value)
			if i < 0 {
				break
			}
			spans = append(spans, span{from + i, from + i + len(value), secretMark})
			from += i + len(value)
		}
	}
	spans = findNumbers(findEmails(spans, s), s)
	if len(r.spared) > 0 {
		spans = slices.DeleteFunc(spans, func(m span) bool { return m.mark == redactedMark && r.spared[s[m.start:m.end]] })
	}
	if depth == 0 || strings.IndexByte(s, '%') < 0 && strings.IndexByte(s, '+') < 0 {
		return spans
	}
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
		spans = r.findEncoded(spans, word, start, '+', depth)
		if strings.Contains(word, "+") {
			spans = r.findEncoded(spans, word, start, ' ', depth)
		}
	}
}

// findEncoded adds the matches in a URL-encoded word that starts at offset.
// Decoding the text, where encoding the value would be simpler, covers every
// choice that browsers and sites make of which bytes to escape.
func (r *redactor) findEncoded(spans []span, word string, offset int, plus byte, depth int) []span {
	decoded := make([]byte, 0, len(word))
	for i := 0; i < len(word); {
		c, width := unescape(word[i:], plus)
		decoded = append(decoded, c)
		i += width
	}
	if string(decoded) == word {
		return spans
	}
	found := r.find(string(decoded), depth-1)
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
		spans = append(spans, span{origin[m.start], origin[m.end], m.mark})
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

// maxDepth leaves room for the levels that a record adds around a value, far
// inside what JSON readers accept.
const maxDepth = 200

// name returns a member's name redacted. One of only letters and underscores is the
// format's own word, which a password such as "type" must not remove: that would also
// give it away. Any other, such as a request's parameter, is a page's to choose.
func (r *redactor) name(s string) string {
	if !strings.ContainsFunc(s, func(c rune) bool { return c != '_' && (c|0x20 < 'a' || c|0x20 > 'z') }) {
		return s
	}
	return r.text(s)
}

// json returns a copy of v with every string redacted.
func (r *redactor) json(v jsontext.Value) jsontext.Value {
	if len(v) == 0 {
		return nil
	}
	var out bytes.Buffer
	out.Grow(len(v) + 1)
	dec, enc := jsontext.NewDecoder(bytes.NewBuffer(v), lenient), jsontext.NewEncoder(&out, lenient)
	for {
		token, err := dec.ReadToken()
		if err != nil || dec.StackDepth() > maxDepth {
			return unreadable
		}
		if token.Kind() == '"' {
			if kind, n := dec.StackIndex(dec.StackDepth()); kind == '{' && n%2 == 1 {
				token = jsontext.String(r.name(token.String()))
			} else {
				token = jsontext.String(r.text(token.String()))
			}
		}
		if enc.WriteToken(token) != nil {
			return unreadable
		}
		if dec.StackDepth() == 0 {
			return bytes.TrimSpace(out.Bytes())
		}
	}
}
