// Package amount reads numbers and sums of money out of the text that pages
// show, exactly, and refuses whatever could be read in two ways.
package amount

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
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
	// Bracketed is set when Number is negative because it is in brackets, as accountants write it.
	Bracketed bool

	currencies []string
	// prefix holds letters that touch the number, as in A5, and unit all that follows it, as in 5 kg or 5%.
	prefix, unit string
	// side is "cr" or "dr" on a credit or a debit.
	side string
	// label holds the words before a number that may be part of a name, as in Office 24.
	label string
	// caption is set when the label ends in a colon.
	caption bool
}

var (
	errNoNumber  = errors.New("it holds no number")
	errFormat    = errors.New("it is not written like 1,234.50; give the field a locale, such as de-DE")
	errGrouping  = errors.New("its point may group thousands; set a locale, such as de-DE if it does, or en-US if it does not")
	errSign      = errors.New("its sign is unclear")
	errPoint     = errors.New("it has a separator with no digit on one side")
	errCode      = errors.New("a word beside the number may be a currency code, but is not in capitals")
	errMagnitude = errors.New("it is abbreviated, as in 5k or 5 million")
)

// NeedsLocale reports whether Parse failed on a number that a locale might read.
func NeedsLocale(err error) bool { return errors.Is(err, errFormat) || errors.Is(err, errGrouping) }

var magnitudes = strings.Fields(`k m b mm mn bn tn mil mio mrd md tsd thousand thousands million millions
	millionen billion billions milliard milliards milliarden trillion lakh lakhs crore crores`)

// Parse reads the one number in s. The error completes "s is not an amount:".
func Parse(s string, locale *Locale) (Amount, error) {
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
	declared := locale != nil && locale != Plain
	if locale == nil && mayGroup.MatchString(s[start:end]) {
		return Amount{}, errGrouping
	}
	locale = cmp.Or(locale, Plain)
	number, err := locale.read(s[start:end])
	if err != nil {
		return Amount{}, err
	}
	before, after := tokens(s[:start]), tokens(s[end:])
	slices.Reverse(before)
	a, err := locale.surround(number, before, after)
	// The words before a sum of money only say which sum it is.
	if declared || a.currencies != nil || a.caption && number.Exponent == -2 {
		a.label = ""
	}
	return a, err
}

// mayGroup finds the numerals that are a thousand times as much in half of the world.
var mayGroup = regexp.MustCompile(`^[1-9]\d{0,2}\.\d{3}$`)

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
		return Plain.read(strings.NewReplacer("٫", ".", "٬", ",").Replace(numeral))
	}
	m := l.numeral.FindStringSubmatch(numeral)
	switch {
	case m != nil:
	case strings.Trim(numeral, "0123456789.,'’ ") != "":
		return nil, errors.New("it holds more than one number; pick one with the field's pattern")
	case l == Plain:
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
	bracketed := sign == "" && slices.Equal(label, []string{"("}) && slices.Equal(tail, []string{")"})
	if bracketed {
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
	a := Amount{Number: number, Bare: len(label)+len(tail) == 0, Bracketed: bracketed}
	a.currencies = slices.Compact(slices.Sorted(slices.Values(append(left, right...))))
	if len(label) == len(before) && isWord(first(label)) {
		a.prefix = text.Fold(label[0])
	}
	if !number.IsZero() {
		a.side = sideOf(label, tail)
	}
	a.unit, a.caption = words(tail), first(label) == ":"
	slices.Reverse(label)
	a.label = words(label)
	return a, nil
}

// sideOf finds the mark of a credit or a debit among the tokens on each side of a numeral, both running outward.
func sideOf(label, tail []string) string {
	for _, t := range tail {
		if side := map[string]string{"cr": "cr", "credit": "cr", "dr": "dr", "debit": "dr"}[strings.ToLower(t)]; side != "" {
			return side
		}
	}
	// Before a number the whole words are ordinary labels, as in "Credit limit".
	if i := slices.IndexFunc(label, isWord); i >= 0 && (strings.EqualFold(label[i], "cr") || strings.EqualFold(label[i], "dr")) {
		return strings.ToLower(label[i])
	}
	return ""
}

// words joins the tokens that say something, without their letter case.
func words(tokens []string) string {
	says := func(r rune) bool { return unicode.In(r, unicode.L, unicode.M, unicode.S) || isPercent(string(r)) }
	return text.Fold(strings.Join(strings.FieldsFunc(strings.Join(tokens, ""), func(r rune) bool { return !says(r) }), ""))
}

func isPercent(token string) bool { return token == "%" || token == "‰" || token == "٪" }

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

// HasCurrency reports whether one was written with the number.
func (a Amount) HasCurrency() bool { return len(a.currencies) > 0 }

// Equal reports whether a and b are the same number, on the same side of an account,
// and name no different currencies or units.
func Equal(a, b Amount) bool {
	agree := func(x, y string) bool { return x == "" || y == "" || x == y }
	sameCurrency := agree(strings.Join(a.currencies, " "), strings.Join(b.currencies, " "))
	// Unlike "$", "kr" equals each code that it may stand for: policies rely on it.
	if slices.Contains(a.currencies, "kr") || slices.Contains(b.currencies, "kr") {
		sameCurrency = mayShareCurrency(a, b)
	}
	return a.Number.Cmp(b.Number) == 0 && sameCurrency && a.side == b.side && agree(a.prefix, b.prefix) && agree(a.unit, b.unit)
}

// Same is Equal for values that need not be amounts at all. The words around the number
// must be the same too, since "Office 24" is not "Other Corp 24". A caption may face no words.
func Same(a, b Amount) bool {
	captioned := func(x, y Amount) bool { return x.caption && y.label == "" }
	sameLabel := a.label == b.label && (a.label != "" || a.prefix == b.prefix) || captioned(a, b) || captioned(b, a)
	return Equal(a, b) && a.unit == b.unit && sameLabel
}

// Comparable says why a and b cannot be put in order, if so. The error completes "a and b".
func Comparable(a, b Amount) error {
	switch {
	case !mayShareCurrency(a, b):
		return errors.New("are in different currencies")
	case a.side != b.side:
		return errors.New("cannot be compared, since a CR or DR mark leaves a sign unclear; take the mark off with the field's pattern")
	}
	return nil
}

// Marks returns the punctuation around a value's digits that may change its size or sign,
// as in ".50", "5-", "(5) USD" and "Total: -5". Values with different marks must not be taken for the same text.
func Marks(s string) string {
	s = strings.Map(plain, text.Clean(s))
	start, end := strings.IndexFunc(s, unicode.IsDigit), strings.LastIndexFunc(s, unicode.IsDigit)+1
	if start < 0 {
		return ""
	}
	before, after := tokens(s[:start]), tokens(s[end:])
	slices.Reverse(before)
	// Beside words, punctuation is more likely part of a name, as in INV-5, "No.5" and "Acme (2024)".
	named := slices.ContainsFunc(slices.Concat(before, after), isName)
	isSum := !named || strings.ContainsAny(s[start:end], ".,") || strings.ContainsFunc(s, isSymbol)
	var marks strings.Builder
	for side, outward := range [][]string{before, after} {
		for i, t := range outward {
			if isName(t) {
				break
			}
			joins := named && (isName(first(outward[i+1:])) || i > 0 && outward[i-1] == " ")
			switch {
			case isDash(t) && !joins:
				marks.WriteByte('-')
			case isPercent(t), isSum && (t == "(" || t == ")"), side+i == 0 && !joins && (t == "." || t == ","):
				marks.WriteString(t)
			}
		}
	}
	return marks.String()
}

func isName(token string) bool { return isWord(token) && currencyOf(token) == "" }
