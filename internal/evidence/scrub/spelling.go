package scrub

import (
	"fmt"
	"html"
	"slices"
	"strings"
	"sync"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

// Encoders differ in which characters they escape, and are applied on top of each
// other, as for JSON in a URL in an HTML attribute. So a value is matched character
// by character, each in any of its spellings, and not against a list of whole forms.

const (
	maxNesting = 3
	// maxSpelling is the most bytes that one byte of a value is taken to have grown to.
	maxSpelling = 24
	// escapeStarts holds the first characters of all escapes.
	escapeStarts = `%&\+=`
	maxEntity    = 32
)

func isPlain(r rune) bool {
	return '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
}

// spell returns where in s a spelling of text can end that begins at one of starts.
func spell(s string, starts []int, text string, nesting int) []int {
	// Letter case matters in a value, but not in the escapes within it.
	fold := nesting < maxNesting
	for _, r := range text {
		var ends []int
		for _, at := range starts {
			ends = spellRune(ends, s, at, r, nesting, fold)
		}
		if ends == nil {
			return nil
		}
		slices.Sort(ends)
		starts = slices.Compact(ends)
	}
	return starts
}

func spellRune(ends []int, s string, at int, r rune, nesting int, fold bool) []int {
	found, width := utf8.DecodeRuneInString(s[at:])
	if width == 0 {
		return ends
	}
	if found == r || fold && isPlain(found) && isPlain(r) && found|0x20 == r|0x20 {
		ends = append(ends, at+width)
	}
	if nesting == 0 || isPlain(r) || !strings.ContainsRune(escapeStarts, found) {
		return ends
	}
	for _, escape := range escapesOf(r) {
		// In the innermost spelling the first character stands for itself.
		if nesting > 1 || escape[0] == s[at] {
			ends = append(ends, spell(s, []int{at}, escape, nesting-1)...)
		}
	}
	// HTML has thousands of names, such as &eacute;.
	if end := strings.IndexByte(s[at:min(len(s), at+maxEntity)], ';'); found == '&' && end > 0 && html.UnescapeString(s[at:at+end+1]) == string(r) {
		ends = append(ends, at+end+1)
	}
	return ends
}

var namedEscapes = map[rune][]string{
	' ': {"+", "&nbsp;"}, '&': {"&amp;"}, '<': {"&lt;"}, '>': {"&gt;"}, '"': {"&quot;", `\"`}, '\'': {"&apos;", "&#039;", `\'`},
	'\\': {`\\`}, '/': {`\/`}, '\n': {`\n`}, '\r': {`\r`}, '\t': {`\t`}, '\u00a0': {"&nbsp;"},
}

var knownEscapes sync.Map // from rune to []string

// escapesOf lists how URLs, HTML, JSON, JavaScript and MHTML write a character.
func escapesOf(r rune) []string {
	if known, ok := knownEscapes.Load(r); ok {
		return known.([]string)
	}
	var percent, unicode string
	for _, b := range []byte(string(r)) {
		percent += fmt.Sprintf("%%%02x", b)
	}
	for _, unit := range utf16.AppendRune(nil, r) {
		unicode += fmt.Sprintf(`\u%04x`, unit)
	}
	all := append([]string{
		percent, unicode, strings.ReplaceAll(percent, "%", "="), fmt.Sprintf("&#%d;", r), fmt.Sprintf("&#x%x;", r), fmt.Sprintf(`\x%02x`, r),
	}, namedEscapes[r]...)
	// A page that declares no character set submits its forms in Windows-1252.
	if b, ok := charmap.Windows1252.EncodeRune(r); ok && r >= utf8.RuneSelf {
		all = append(all, fmt.Sprintf("%%%02x", b))
	}
	knownEscapes.Store(r, all)
	return all
}
