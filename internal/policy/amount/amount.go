// Package amount reads numbers and sums of money out of the text that pages
// show, exactly, and refuses whatever could be read in two ways.
package amount

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/cockroachdb/apd/v3"

	"github.com/statelock/statelock/internal/policy/text"
)

// maxBytes bounds the work that one hostile value can cause.
const maxBytes = 50_000

// An Amount is a number and what was written around it.
type Amount struct {
	Number *apd.Decimal
	// Bare is set when only a sign and a currency were written around Number.
	Bare bool

	currencies []string
	// prefix and suffix hold letters that are part of the value, as in A5 or 5kg.
	prefix, suffix string
}

var (
	errNoNumber  = errors.New("it holds no number")
	errFormat    = errors.New("it is not written like 1,234.50; give the field a locale, such as de-DE")
	errSign      = errors.New("its sign is unclear")
	errPoint     = errors.New("it has a separator with no digit on one side")
	errCode      = errors.New("a word beside the number may be a currency code, but is not in capitals")
	errMagnitude = errors.New("it is abbreviated, as in 5k or 5 million")
)

// NeedsLocale reports whether Parse failed on a number that a locale might read.
func NeedsLocale(err error) bool { return errors.Is(err, errFormat) }

var magnitudes = strings.Fields(`k m b mm mn bn tn mil mio mrd md tsd thousand thousands million millions
	millionen billion billions milliard milliards milliarden trillion lakh lakhs crore crores`)

// Parse reads the one number in s. The error completes "s is not an amount:".
func Parse(s string, locale *Locale) (Amount, error) {
	if locale == nil {
		locale = standard
	}
	if len(s) > maxBytes {
		return Amount{}, fmt.Errorf("it is longer than %d bytes", maxBytes)
	}
	// NFKC would turn the footnote mark in 5² into a digit.
	if strings.ContainsFunc(s, func(r rune) bool { return unicode.Is(unicode.No, r) }) {
		return Amount{}, errors.New("it holds a superscript or a fraction")
	}
	s = strings.Map(plain, text.Clean(s))
	start, end := strings.IndexFunc(s, unicode.IsDigit), strings.LastIndexFunc(s, unicode.IsDigit)+1
	if start < 0 {
		return Amount{}, errNoNumber
	}
	number, err := locale.read(s[start:end])
	if err != nil {
		return Amount{}, err
	}
	before, after := tokens(s[:start]), tokens(s[end:])
	slices.Reverse(before)
	return locale.surround(number, before, after)
}

// plain maps the minus sign and the digits of every script to ASCII.
func plain(r rune) rune {
	if r == '−' {
		return '-'
	}
	if r < 0x80 || !unicode.IsDigit(r) {
		return r
	}
	// Unicode lays each script's digits out in one run from zero.
	zero := r
	for unicode.IsDigit(zero - 1) {
		zero--
	}
	return '0' + (r-zero)%10
}

func (l *Locale) read(numeral string) (*apd.Decimal, error) {
	// Arabic separators mean the same in every locale.
	if strings.ContainsAny(numeral, "٫٬") && !strings.ContainsAny(numeral, ".,") {
		return standard.read(strings.NewReplacer("٫", ".", "٬", ",").Replace(numeral))
	}
	m := l.numeral.FindStringSubmatch(numeral)
	switch {
	case m != nil:
	case strings.Trim(numeral, "0123456789.,'’ ") != "":
		return nil, errors.New("it holds more than one number; pick one with the field's pattern")
	case l == standard:
		return nil, errFormat
	default:
		return nil, fmt.Errorf("it is not written as %s writes numbers", l.name)
	}
	digits := strings.Join(strings.FieldsFunc(m[1], func(r rune) bool { return !unicode.IsDigit(r) }), "")
	if m[2] != "" {
		digits += "." + m[2]
	}
	number, _, err := apd.NewFromString(digits)
	return number, err
}

// surround reads the tokens on each side of a numeral, both running outward.
func (l *Locale) surround(number *apd.Decimal, before, after []string) (Amount, error) {
	left, unclearLeft := currencies(before)
	right, unclearRight := currencies(after)
	if unclearLeft || unclearRight {
		return Amount{}, errCode
	}
	// "5,-" is a round sum where the comma is the decimal sign.
	roundSum := len(after) > 1 && strings.Contains(l.decimals, after[0]) && isDash(after[1])
	if roundSum {
		after = after[2:]
	}
	if first(before) == "." || first(before) == "," || first(after) == "," {
		return Amount{}, errPoint
	}
	sign, label, err := leadingSign(before)
	if err != nil {
		return Amount{}, err
	}
	tail := skipCurrency(after)
	if sign == "" && slices.Equal(label, []string{"("}) && slices.Equal(tail, []string{")"}) {
		sign, label, tail = "-", nil, nil
	}
	unit := strings.ToLower(first(tail))
	switch {
	case first(label) == "(" || unit == ")" || isSign(unit):
		return Amount{}, errSign
	case slices.Contains(magnitudes, unit) || strings.IndexAny(unit, "千万萬億亿兆천만억") == 0:
		return Amount{}, errMagnitude
	}
	number.Negative = sign == "-" && !number.IsZero()
	a := Amount{Number: number, Bare: len(label)+len(tail) == 0}
	a.currencies = slices.Compact(slices.Sorted(slices.Values(append(left, right...))))
	if len(label) == len(before) && isWord(first(label)) {
		a.prefix = text.Fold(label[0])
	}
	if unit == "cr" || unit == "dr" || (len(tail) == len(after) && isWord(unit)) {
		a.suffix = unit
	}
	return a, nil
}

// leadingSign finds the sign among the currency marks before a numeral, and
// returns the tokens that are left beyond them.
func leadingSign(before []string) (sign string, label []string, err error) {
	label = skipCurrency(before)
	if t := first(label); t == "-" || t == "+" {
		i := len(before) - len(label)
		outer := first(label[1:])
		// A dash that stands apart, or joins a word to the number, may be no minus.
		if (i > 0 && before[i-1] == " ") || (isWord(outer) && currencyOf(outer) == "") {
			return "", nil, errSign
		}
		sign, label = t, skipCurrency(label[1:])
	}
	for i, t := range label {
		// Also doubtful: the dash of "-Rs 5", before a currency that is not known.
		opensWord := i > 0 && label[i-1] != " " && (i == len(label)-1 || label[i+1] == " ")
		if isSign(t) && (i == 0 || opensWord) {
			return "", nil, errSign
		}
	}
	return sign, label, nil
}

func skipCurrency(outward []string) []string {
	for len(outward) > 0 && (outward[0] == " " || currencyOf(outward[0]) != "") {
		outward = outward[1:]
	}
	return outward
}

func first(list []string) string {
	if len(list) == 0 {
		return ""
	}
	return list[0]
}

func isWord(token string) bool { return strings.ContainsFunc(token, unicode.IsLetter) }
func isSign(token string) bool { return token == "+" || isDash(token) }

func isDash(token string) bool {
	return strings.ContainsFunc(token, func(r rune) bool { return unicode.Is(unicode.Pd, r) })
}

// Equal reports whether a and b are the same number, and name no different
// currencies or units.
func Equal(a, b Amount) bool {
	agree := func(x, y string) bool { return x == "" || y == "" || x == y }
	sameCurrency := agree(strings.Join(a.currencies, " "), strings.Join(b.currencies, " "))
	// Unlike "$", "kr" equals each code that it may stand for: policies rely on it.
	if slices.Contains(a.currencies, "kr") || slices.Contains(b.currencies, "kr") {
		sameCurrency = Comparable(a, b)
	}
	return a.Number.Cmp(b.Number) == 0 && sameCurrency && agree(a.prefix, b.prefix) && agree(a.suffix, b.suffix)
}

// Marks returns the punctuation around a value that is only digits and currency
// and may change its size or sign, as in ".50", "5-" and "(5) USD". Values with
// different marks must not be taken for the same text.
func Marks(s string) string {
	s = strings.Map(plain, text.Clean(s))
	start, end := strings.IndexFunc(s, unicode.IsDigit), strings.LastIndexFunc(s, unicode.IsDigit)+1
	if start < 0 {
		return ""
	}
	var marks strings.Builder
	before := tokens(s[:start])
	for i, t := range append(before, tokens(s[end:])...) {
		switch {
		case isWord(t) && currencyOf(t) == "":
			return ""
		case isDash(t):
			marks.WriteByte('-')
		case t == "(" || t == ")" || (i == len(before)-1 && (t == "." || t == ",")):
			marks.WriteString(t)
		}
	}
	return marks.String()
}
