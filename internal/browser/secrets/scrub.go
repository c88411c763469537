package secrets

import (
	"encoding/base64"
	"net/url"
	"regexp"
	"slices"
	"strings"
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

// minNeedle is the length below which a value would match too much ordinary text.
// Such a value is hidden only where it is the whole text.
const minNeedle = 4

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
				if to-from > minNeedle {
					n := newNeedle(encoded[from:to])
					n.before, n.after = shift > 0, to < len(encoded)
					found = append(found, n)
				}
			}
		}
	}
	return found
}

func (k *Keeper) hide(value string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	all := slices.Clone(*k.hidden.Load())
	for _, n := range needles(value) {
		if !slices.ContainsFunc(all, func(old *needle) bool { return old.text == n.text }) {
			all = append(all, n)
		}
	}
	k.hidden.Store(&all)
}

type span struct{ start, end int }

// Text returns s with Mark in place of every value, however it is escaped, and in base64 too.
func (k *Keeper) Text(s string) string {
	var spans []span
	for _, n := range *k.hidden.Load() {
		spans = n.find(spans, s)
	}
	if spans == nil {
		return s
	}
	// All are found before any is replaced, so that no part of one survives where two overlap.
	slices.SortFunc(spans, func(a, b span) int { return a.start - b.start })
	var out strings.Builder
	done := 0
	for _, found := range spans {
		if found.start >= done {
			out.WriteString(s[done:found.start])
			out.WriteString(Mark)
		}
		done = max(done, found.end)
	}
	return out.String() + s[done:]
}

func (n *needle) find(spans []span, s string) []span {
	if len(s) < utf8.RuneCountInString(n.text) {
		return spans
	} else if len(n.text) < minNeedle {
		if s == n.text {
			spans = append(spans, span{0, len(s)})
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
				spans = append(spans, n.widen(s, span{next, slices.Max(ends)}))
				next = slices.Min(ends) - 1
			}
		}
	}
	return spans
}

func (n *needle) widen(s string, found span) span {
	if n.before && found.start > 0 && isPlain(rune(s[found.start-1])) {
		found.start--
	}
	if n.after && found.end < len(s) && isPlain(rune(s[found.end])) {
		found.end++
	}
	return found
}
