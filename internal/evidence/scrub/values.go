package scrub

import (
	"encoding/base64"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// A needle is one form of a value to look for.
type needle struct {
	text string
	// anchor is its longest run of letters and digits, which no encoder escapes.
	// lead is the number of bytes before it.
	anchor string
	lead   int
	// before and after are set when the next character on that side holds some of the value's bits.
	before, after bool
}

// MinLength is the length below which a value would match too much ordinary text.
// Such a value is hidden only where it is the whole text.
const MinLength = 4

var plainRun = regexp.MustCompile(`[A-Za-z0-9]+`)

func newNeedle(text string) *needle {
	n := &needle{text: text}
	for _, run := range plainRun.FindAllStringIndex(text, -1) {
		if run[1]-run[0] > len(n.anchor) {
			n.anchor, n.lead = text[run[0]:run[1]], run[0]
		}
	}
	return n
}

// needles lists the forms of a value that are not just a matter of escaping its characters.
func needles(value string) []*needle {
	found := []*needle{newNeedle(value)}
	// Titles, rendered text and snapshots collapse white space.
	if collapsed := strings.Join(strings.Fields(value), " "); collapsed != "" {
		found = append(found, newNeedle(collapsed))
	}
	quoted, _ := jsontext.AppendQuote(nil, value)
	for _, form := range []string{value, url.QueryEscape(value), string(quoted[1 : len(quoted)-1])} {
		// Inside a longer text, a value may start at any of three places in base64's groups.
		for shift := range 3 {
			for _, alphabet := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
				encoded := alphabet.EncodeToString([]byte("\x00\x00"[:shift] + form))
				from, to := (shift*8+5)/6, (shift+len(form))*8/6
				if to-from > MinLength {
					n := newNeedle(encoded[from:to])
					n.before, n.after = shift > 0, to < len(encoded)
					found = append(found, n)
				}
			}
		}
	}
	return found
}

// Values is a set of values to hide. The zero value is empty. It is safe for concurrent use.
type Values struct {
	// needles only grows, so readers need no lock.
	needles atomic.Pointer[[]*needle]

	mu    sync.Mutex // guards known, and changes to needles
	known map[string]bool
}

func (v *Values) all() []*needle {
	if v == nil || v.needles.Load() == nil {
		return nil
	}
	return *v.needles.Load()
}

// Add hides a value from now on.
func (v *Values) Add(value string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.known == nil {
		v.known = map[string]bool{"": true}
	}
	all := v.all()
	for _, n := range needles(value) {
		if !v.known[n.text] {
			v.known[n.text], all = true, append(all, n)
		}
	}
	v.needles.Store(&all)
}

// Size is 0 for an empty or nil set, and grows with each new value.
func (v *Values) Size() int { return len(v.all()) }

// escapedPlain matches a letter or a digit in a URL's escape, which few encoders write.
var escapedPlain = regexp.MustCompile(`%(25)*(3[0-9]|[46][1-9a-fA-F]|[57][0-9aA])`)

// Find adds the places where s holds a value, however it is escaped, and in base64 too.
func (v *Values) Find(spans []Span, s string) []Span {
	all, depth := v.all(), 0
	if len(all) > 0 && escapedPlain.MatchString(s) {
		depth = maxNesting
	}
	return throughEncodings(spans, s, depth, func(spans []Span, s string) []Span {
		for _, n := range all {
			spans = n.find(spans, s)
		}
		return spans
	})
}

func (n *needle) find(spans []Span, s string) []Span {
	if len(s) < utf8.RuneCountInString(n.text) {
		return spans
	} else if len(n.text) < MinLength {
		if s == n.text {
			spans = append(spans, Span{0, len(s), Secret})
		}
		return spans
	}
	// next is the first place at which no match has been tried.
	for from, next := 0, 0; from < len(s); from++ {
		i := strings.Index(s[from:], n.anchor)
		if i < 0 {
			break
		}
		from += i
		for next = max(next, from-n.lead*maxSpelling); next <= from; next++ {
			if ends := spell(s, []int{next}, n.text, maxNesting); ends != nil {
				spans = append(spans, n.widen(s, Span{next, slices.Max(ends), Secret}))
				next = slices.Min(ends) - 1
			}
		}
	}
	return spans
}

func (n *needle) widen(s string, found Span) Span {
	if n.before && found.Start > 0 && isPlain(rune(s[found.Start-1])) {
		found.Start--
	}
	if n.after && found.End < len(s) && isPlain(rune(s[found.End])) {
		found.End++
	}
	return found
}
