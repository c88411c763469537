package amount_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
	"golang.org/x/text/number"

	"github.com/statelock/statelock/internal/policy/amount"
)

func locale(t *testing.T, name string) *amount.Locale {
	t.Helper()
	if name == "" {
		return nil
	}
	l, err := amount.ParseLocale(name)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func TestParse(t *testing.T) {
	const refused = ""
	for _, c := range []struct{ locale, want, texts string }{
		{"", "5", "5|5.|+5|$5|$ 5|5$|USD 5|5USD|US$5|€5|5 €|Rs. 5|Total: 5|Sub-total: 5|5 items|#5|5%|005|５|٥|\u200e5\u00ad|CHF 5.-|5 (net)"},
		{"", "-5", "-5|−5|-$5|$-5|$ -5|-€ 5|(5)|($5)|( 5 USD )|-USD 5|USD-5|-US$5|-R$ 5|-kr 5|Total: -$5"},
		{"", "5000.00", "$5,000.00|5000.00|Paid 5,000.00."},
		{"", "-1234.00", "(1,234.00)"},
		{"", "0", "-0|(0)"},
		{"", refused, "5.000|9.000 €|$999.125|Total: -12.500|５.０００"},
		{"", "0.125", "0.125|$0.125"},
		{"", "1234.125", "1234.125|1,234.125"},
		{"en-US", "5.000", "5.000"},
		{"", "123456789012345678901234567890.01", "123,456,789,012,345,678,901,234,567,890.01"},
		{"", refused, "|n/a|NaN|5.000,00|5,00|0,500|1,23,456|1234,567|1 000|1'000|1e3|0x10|5 of 6|.5|$.50|Rs.5|5,"},
		{"", refused, "5-|5 -|5+|12.50)|(5|(-5)|-(5)|$(5)|(5) USD|Total (5)|--5|-$-5|- 5|- $5|–5|INV-5|-Rs 5|5 € -"},
		{"", refused, "usd 5|5 eur|5k|$5M|5 million|5 Mio. €|5万|5²|½"},
		{"de-DE", "5000.00", "5.000,00 €|5000,00|5\u202f000,00\u00a0€|EUR 5.000,00"},
		{"de-DE", "5000", "5.000|5.000,- €"},
		{"de_de", "-0.5", "-0,5"},
		{"de-DE", refused, "5,000.00|5.00|5.000 000,00|5.000,00-"},
		{"de-AT", "5000.00", "€ 5.000,00|5 000,00"},
		{"fr-FR", "1234567.89", "1\u202f234\u202f567,89\u00a0€|1 234 567,89"},
		{"fr-FR", refused, "5.000|5,000.00"},
		{"de-CH", "5000.50", "CHF 5’000.50|5'000.50"},
		{"de-CH", "-5000", "CHF-5’000|Fr. -5'000.–"},
		{"de-CH", refused, "5,000"},
		{"fr-CH", "5000.50", "5 000,50|5 000.50 CHF"},
		{"en-IN", "12345678.50", "₹1,23,45,678.50|12,345,678.50"},
		{"en-IN", refused, "1,2,345|5 lakh"},
		{"pt-BR", "-1234.56", "-R$ 1.234,56"},
		{"ar-EG", "1234.5", "١٬٢٣٤٫٥"},
	} {
		for s := range strings.SplitSeq(c.texts, "|") {
			got := refused
			a, err := amount.Parse(s, locale(t, c.locale))
			if err == nil {
				got = a.Number.Text('f')
			}
			if got != c.want {
				t.Errorf("%q in locale %q = %q (%v), want %q", s, c.locale, got, err, c.want)
			}
		}
	}
}

func TestUnknownLocales(t *testing.T) {
	for _, name := range []string{"german", "xx-YY", "und", "tlh", "de-DE-"} {
		if _, err := amount.ParseLocale(name); err == nil {
			t.Errorf("%s was accepted", name)
		}
	}
}

// Whatever a locale writes is read back exactly, and without the locale a sum
// with cents is either read as the same number or refused.
func TestRoundTrip(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for name := range strings.FieldsSeq(`en-US en-GB en-IN en-ZA hi-IN de-DE de-AT de-CH fr-FR fr-CA fr-CH it-IT it-CH
		es-ES es-MX pt-BR pt-PT nl-NL nl-BE sv-SE nb-NO da-DK fi-FI pl-PL cs-CZ ru-RU tr-TR ja-JP zh-CN id-ID he-IL bn-BD de`) {
		l, printer := locale(t, name), message.NewPrinter(language.Make(name))
		for range 200 {
			cents := 1 + random.Int64N(int64(1)<<random.IntN(42))
			want, sign := fmt.Sprintf("%d.%02d", cents/100, cents%100), 1.0
			if random.IntN(2) == 0 {
				want, sign = "-"+want, -1
			}
			form := []string{"%v", "€%v", "%v\u00a0€", "USD %v", "Total: %v EUR"}[random.IntN(5)]
			s := printer.Sprintf(form, number.Decimal(sign*float64(cents)/100, number.Scale(2)))
			if a, err := amount.Parse(s, l); err != nil || a.Number.Text('f') != want {
				t.Fatalf("%q in %s = %v, %v; want %s", s, name, a.Number, err, want)
			}
			if a, err := amount.Parse(s, nil); err == nil && a.Number.Text('f') != want {
				t.Fatalf("%q from %s, without a locale, = %v; want %s or a refusal", s, name, a.Number, want)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, s := range []string{"$5,000.00", "(1,234.00)", "Total: -US$5", "5.-", "\xff5\xff"} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		amount.Marks(s)
		a, err := amount.Parse(s, nil)
		if err != nil {
			return
		}
		again, err := amount.Parse(a.Number.Text('f'), amount.Plain)
		if err != nil || a.Number.Cmp(again.Number) != 0 {
			t.Errorf("%q reads as %v, which reads as %v, %v", s, a.Number, again.Number, err)
		}
		if strings.HasPrefix(s, "-") && a.Number.Sign() > 0 && !strings.Contains(s, " ") && a.Bare {
			t.Errorf("%q lost its minus", s)
		}
	})
}
