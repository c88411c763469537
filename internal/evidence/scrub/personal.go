package scrub

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// These scanners run over a page's whole text before its action is released,
// so they make one pass and use no regular expression.

const (
	ssnDigits     = 9
	minCardDigits = 12
	maxCardDigits = 19
)

// Personal adds the email addresses, card numbers and US Social Security numbers that s plainly holds.
func Personal(spans []Span, s string) []Span { return findNumbers(findEmails(spans, s), s) }

// findEmails adds the email addresses in s.
func findEmails(spans []Span, s string) []Span {
	for at := 0; ; at++ {
		i := strings.IndexByte(s[at:], '@')
		if i < 0 {
			return spans
		}
		at += i
		local := at - len(strings.TrimRightFunc(s[:at], inLocalPart))
		if domain := domainLength(s[at+1:]); local > 0 && domain > 0 {
			spans = append(spans, Span{at - local, at + 1 + domain, Redacted})
		}
	}
}

func inLocalPart(r rune) bool { return inDomain(r) || r == '_' || r == '%' || r == '+' }

// inDomain takes only Latin letters: in a script written without spaces, any
// letter would run on into the sentence around the address.
func inDomain(r rune) bool { return isLatin(r) || '0' <= r && r <= '9' || r == '.' || r == '-' }

func isLatin(r rune) bool { return unicode.Is(unicode.Latin, r) }

// domainLength returns the length of the domain that s starts with, or 0. A
// domain ends in a dot and two or more letters.
func domainLength(s string) int {
	s = s[:len(s)-len(strings.TrimLeftFunc(s, inDomain))]
	for {
		dot := strings.LastIndexByte(s, '.')
		if dot < 1 {
			return 0
		}
		end := len(s) - len(strings.TrimLeftFunc(s[dot+1:], isLatin))
		if utf8.RuneCountInString(s[dot+1:end]) >= 2 {
			return end
		}
		s = s[:dot]
	}
}

// findNumbers adds the card numbers and US Social Security numbers in s.
func findNumbers(spans []Span, s string) []Span {
	for i := 0; i < len(s); i++ {
		if !isDigit(s[i]) {
			continue
		}
		if !joined(s, i-1, -1) {
			if end := numberEnd(s, i); end > 0 {
				spans = append(spans, Span{i, end, Redacted})
			}
		}
		for i < len(s) && isDigit(s[i]) {
			i++
		}
	}
	return spans
}

// numberEnd returns the end of the longest sensitive number that starts at
// start, or 0. Single spaces and hyphens may group its digits.
func numberEnd(s string, start int) (end int) {
	var buf [maxCardDigits]byte
	digits := buf[:0]
	ssnGrouping := true
	for i := start; ; i++ {
		for ; i < len(s) && isDigit(s[i]); i++ {
			if len(digits) == maxCardDigits {
				return end
			}
			digits = append(digits, s[i])
		}
		n := len(digits)
		if (n == ssnDigits && ssnGrouping && isSSN(digits) || n >= minCardDigits && passesLuhn(digits)) && !joined(s, i, 1) {
			end = i
		}
		if i+1 >= len(s) || s[i] != ' ' && s[i] != '-' || !isDigit(s[i+1]) {
			return end
		}
		ssnGrouping = ssnGrouping && (n == 3 || n == 5)
	}
}

// joined reports whether s[i] ties the number beside it into something longer,
// such as INV-4111 or 0.4111. step points away from the number.
func joined(s string, i, step int) bool {
	if i < 0 || i >= len(s) {
		return false
	}
	beyond := byte(' ')
	if j := i + step; j >= 0 && j < len(s) {
		beyond = s[j]
	}
	switch s[i] {
	case '.':
		return isDigit(beyond)
	case '-':
		return isWord(beyond)
	}
	return isWord(s[i])
}

// isSSN leaves out the areas, groups and serials that are never issued. Areas
// from 900 stay in, as taxpayer numbers use them.
func isSSN(d []byte) bool {
	return string(d[:3]) != "000" && string(d[:3]) != "666" && string(d[3:5]) != "00" && string(d[5:]) != "0000"
}

func passesLuhn(digits []byte) bool {
	sum := 0
	for i, c := range digits {
		d := int(c - '0')
		if (len(digits)-i)%2 == 0 {
			d = d*2%10 + d/5
		}
		sum += d
	}
	return sum%10 == 0
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isWord(c byte) bool { return isDigit(c) || 'a' <= c|0x20 && c|0x20 <= 'z' || c == '_' }
