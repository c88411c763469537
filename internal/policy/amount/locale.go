package amount

import (
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
	"golang.org/x/text/number"

	"github.com/statelock/statelock/internal/policy/text"
)

// A Locale is one way of writing numerals. The nil Locale reads 1,234.50, and refuses 1.234.
type Locale struct {
	name     string
	decimals string
	numeral  *regexp.Regexp
}

// Plain is the nil Locale for a source whose point is known to be the decimal sign, such as JSON.
var Plain = newLocale("", ".", ",", false)

func newLocale(name, decimals, groups string, indian bool) *Locale {
	forms := []string{`\d+`}
	for _, g := range groups {
		sep := regexp.QuoteMeta(string(g))
		forms = append(forms, `[1-9]\d{0,2}(?:`+sep+`\d{3})+`)
		if indian {
			forms = append(forms, `[1-9]\d?(?:`+sep+`\d\d)+`+sep+`\d{3}`)
		}
	}
	return &Locale{name, decimals, regexp.MustCompile(`^(` + strings.Join(forms, "|") + `)(?:[` + decimals + `](\d+))?$`)}
}

var sampleForm = regexp.MustCompile(`^1(\D?)2\D?3\D?45(\D?)678(\D)5$`)

// ParseLocale returns the locale with a BCP 47 name such as de-DE.
func ParseLocale(name string) (*Locale, error) {
	unknown := fmt.Errorf("unknown locale %q; write a language and a region, such as de-DE, fr-FR or en-IN", name)
	tag, err := language.Parse(name)
	if err != nil {
		return nil, unknown
	}
	base, confidence := tag.Base()
	_, known := language.CompactIndex(language.Make(base.String()))
	if tag, err = tag.SetTypeForKey("nu", "latn"); err != nil || !known || confidence != language.Exact {
		return nil, unknown
	}
	// The library formats but does not parse, so learn from what it writes.
	m := sampleForm.FindStringSubmatch(text.Clean(message.NewPrinter(tag).Sprint(number.Decimal(12345678.5))))
	if m == nil {
		return nil, unknown
	}
	groups, indian, decimals := m[2], m[1] != "", m[3]
	// These regions write money differently from other numbers.
	switch region, _ := tag.Region(); region.String() {
	case "CH", "LI":
		groups = "'’ "
		decimals += "."
	case "AT", "BE", "PT":
		if decimals == "," {
			groups = "."
		}
	}
	if decimals == "," {
		groups += " "
	}
	return newLocale(name, decimals, groups, indian), nil
}

// Name returns the locale's BCP 47 name, or "".
func (l *Locale) Name() string {
	if l == nil {
		return ""
	}
	return l.name
}
