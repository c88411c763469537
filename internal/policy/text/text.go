// Package text puts page text into the forms in which rules compare it.
package text

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

var folder = cases.Fold()

// Clean returns s in Unicode NFKC, without invisible characters, and with one
// space between words and none around them.
func Clean(s string) string {
	return strings.Join(strings.Fields(norm.NFKC.String(strings.Map(visible, s))), " ")
}

func visible(r rune) rune {
	switch {
	case unicode.IsSpace(r):
		return ' '
	case r > ' ' && r < 0x7f:
		return r
	case unicode.In(r, unicode.Cc, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point):
		return -1
	default:
		return r
	}
}

// Fold is Clean with letter case folded too.
func Fold(s string) string {
	out := make([]byte, 0, len(s))
	// Word by word, so that a few accents do not send a whole page down the slow path.
	for len(s) > 0 {
		end, plain := 0, true
		for ; end < len(s) && s[end] != ' ' && s[end] != '\n' && s[end] != '\t'; end++ {
			plain = plain && s[end] > ' ' && s[end] < 0x7f
		}
		word := s[:end]
		s = s[min(end+1, len(s)):]
		if !plain {
			// Folding swaps Cherokee's two cases; ToLower settles on one.
			word = norm.NFKC.String(strings.ToLower(folder.String(Clean(word))))
		}
		if word != "" && len(out) > 0 {
			out = append(out, ' ')
		}
		for _, c := range []byte(word) {
			if 'A' <= c && c <= 'Z' {
				c += 'a' - 'A'
			}
			out = append(out, c)
		}
	}
	return string(out)
}

// Compact removes the spaces from folded text.
func Compact(folded string) string {
	return strings.ReplaceAll(folded, " ", "")
}

// Same reports whether two values are the same text once folded, whatever their
// spaces and punctuation. Punctuation between digits and a leading minus count.
// Punctuation alone, such as a dash that stands for "no value", equals nothing.
func Same(a, b string) bool {
	a, b = Compact(Fold(a)), Compact(Fold(b))
	if a == "" || b == "" {
		return a == b
	}
	a = significant(a)
	return a != "" && a == significant(b)
}

// Key returns the form in which Same compares s.
func Key(s string) string { return significant(Compact(Fold(s))) }

func significant(s string) string {
	s = strings.ReplaceAll(s, "−", "-")
	var out strings.Builder
	var last rune
	pending := ""
	for i, r := range s {
		if unicode.IsPunct(r) {
			if pending == "" {
				pending = s[i:]
			}
			continue
		}
		if run := strings.TrimSuffix(pending, s[i:]); run != "" {
			lastOfRun, _ := utf8.DecodeLastRuneInString(run)
			switch {
			case unicode.IsDigit(last) && unicode.IsDigit(r):
				out.WriteString(run)
			case last == 0 && unicode.Is(unicode.Pd, lastOfRun) && !unicode.IsLetter(r):
				out.WriteByte('-')
			}
		}
		out.WriteRune(r)
		last, pending = r, ""
	}
	return out.String()
}

// Letters returns only the letters and digits of s, folded, and without the zeros that lead a number.
func Letters(s string) string { return leadingZeros.ReplaceAllString(words(s, ""), "$1$2") }

// Parts is Letters with the numbers kept apart, so that each loses its own zeros.
func Parts(s string) string {
	parts := part.FindAllString(leadingZeros.ReplaceAllString(words(s, "-"), "$1$2"), -1)
	for i := range parts {
		parts[i] = strings.ReplaceAll(parts[i], "-", "")
	}
	return strings.Join(slices.DeleteFunc(parts, func(p string) bool { return p == "" }), "-")
}

func words(s, between string) string {
	return strings.Join(strings.FieldsFunc(Fold(s), func(r rune) bool { return !unicode.In(r, unicode.L, unicode.M, unicode.N) }), between)
}

var leadingZeros, part = regexp.MustCompile(`(^|\D)0+(\d)`), regexp.MustCompile(`\d+|\D+`)
