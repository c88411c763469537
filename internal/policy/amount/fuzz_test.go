package amount_test

import (
	"strings"
	"testing"

	"github.com/statelock/statelock/internal/policy/amount"
)

// In any locale, an amount has exactly the digits that were written.
func FuzzLocalesKeepEveryDigit(f *testing.F) {
	for _, s := range []string{"5.000,00 €", "5 000,5", "CHF 5’000.-", "₹1,23,456.00", "(0,50)"} {
		f.Add(s)
	}
	digits := func(s string) string {
		return strings.TrimLeft(strings.Join(strings.FieldsFunc(s, func(r rune) bool { return r < '0' || r > '9' }), ""), "0")
	}
	f.Fuzz(func(t *testing.T, s string) {
		if strings.ContainsFunc(s, func(r rune) bool { return r > 0x7f && !strings.ContainsRune("€’₹\u00a0\u202f−", r) }) {
			t.Skip("other scripts have digits of their own")
		}
		for _, name := range []string{"en-US", "de-DE", "fr-FR", "de-CH", "en-IN"} {
			locale, err := amount.ParseLocale(name)
			if err != nil {
				t.Fatal(err)
			}
			if a, err := amount.Parse(s, locale); err == nil && digits(a.Number.Text('f')) != digits(s) {
				t.Errorf("%s reads %q as %s", name, s, a.Number.Text('f'))
			}
		}
	})
}
