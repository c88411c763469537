package amount

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// codes lists ISO 4217's current codes. Withdrawn ones are left out because
// many spell ordinary words.
var codes = strings.Fields(`
	AED AFN ALL AMD ANG AOA ARS AUD AWG AZN BAM BBD BDT BGN BHD BIF BMD BND BOB BOV BRL BSD BTN BWP BYN BZD
	CAD CDF CHE CHF CHW CLF CLP CNY COP COU CRC CUC CUP CVE CZK DJF DKK DOP DZD EGP ERN ETB EUR FJD FKP GBP
	GEL GHS GIP GMD GNF GTQ GYD HKD HNL HTG HUF IDR ILS INR IQD IRR ISK JMD JOD JPY KES KGS KHR KMF KPW KRW
	KWD KYD KZT LAK LBP LKR LRD LSL LYD MAD MDL MGA MKD MMK MNT MOP MRU MUR MVR MWK MXN MXV MYR MZN NAD NGN
	NIO NOK NPR NZD OMR PAB PEN PGK PHP PKR PLN PYG QAR RON RSD RUB RWF SAR SBD SCR SDG SEK SGD SHP SLE SLL
	SOS SRD SSP STN SVC SYP SZL THB TJS TMT TND TOP TRY TTD TWD TZS UAH UGX USD USN UYI UYU UYW UZS VED VES
	VND VUV WST XAF XAG XAU XBA XBB XBC XBD XCD XCG XDR XOF XPD XPF XPT XSU XTS XUA XXX YER ZAR ZMW ZWG ZWL`)

// symbols maps the signs that mean one currency to its code. Any other sign,
// such as $, stands for itself.
var symbols = map[string]string{
	"€": "EUR", "£": "GBP", "₹": "INR", "₩": "KRW", "₽": "RUB", "₺": "TRY", "₪": "ILS", "₫": "VND",
	"₱": "PHP", "฿": "THB", "₴": "UAH", "₦": "NGN", "₡": "CRC", "₲": "PYG", "₵": "GHS", "₸": "KZT",
	"₭": "LAK", "₮": "MNT", "₼": "AZN", "₾": "GEL",
	"US$": "USD", "A$": "AUD", "AU$": "AUD", "C$": "CAD", "CA$": "CAD", "NZ$": "NZD", "HK$": "HKD",
	"S$": "SGD", "SG$": "SGD", "R$": "BRL", "MX$": "MXN", "NT$": "TWD", "CN¥": "CNY", "JP¥": "JPY",
	"zł": "PLN", "Kč": "CZK", "円": "JPY", "kr": "kr",
}

// shared lists the currencies that each ambiguous sign may stand for.
var shared = map[string][]string{
	"$": strings.Fields(`ARS AUD BBD BMD BND BRL BSD BZD CAD CLP COP CUP DOP FJD GYD HKD JMD KYD LRD MOP MXN
		NAD NIO NZD SBD SGD SRD TTD TWD USD UYU XCD`),
	"¥":  {"CNY", "JPY"},
	"kr": {"DKK", "ISK", "NOK", "SEK"},
}

func isCode(word string) bool {
	_, found := slices.BinarySearch(codes, word)
	return found
}

func isSymbol(r rune) bool { return unicode.Is(unicode.Sc, r) }

// currencyOf returns the currency that a token names, or "".
func currencyOf(token string) string {
	if code, ok := symbols[token]; ok {
		return code
	}
	if r, size := utf8.DecodeRuneInString(token); isCode(token) || (size == len(token) && isSymbol(r)) {
		return token
	}
	return ""
}

// tokens splits text into words, currency signs and single other characters.
func tokens(s string) []string {
	var out []string
	for s != "" {
		end := len(s) - len(strings.TrimLeftFunc(s, unicode.IsLetter))
		_, size := utf8.DecodeRuneInString(s[end:])
		if end == 0 || symbols[s[:end+size]] != "" {
			end += size
		}
		out, s = append(out, s[:end]), s[end:]
	}
	return out
}

// currencies returns those named by a sign anywhere in the tokens, or by a word
// next to the numeral. The tokens run outward from the numeral. Unclear is set
// by a word there, such as "usd" or "All", that may or may not be a code.
func currencies(outward []string) (found []string, unclear bool) {
	near := true
	for _, t := range outward {
		sign := strings.ContainsFunc(t, isSymbol)
		switch c := currencyOf(t); {
		case c != "" && (sign || near):
			found = append(found, c)
		case near && isCode(strings.ToUpper(t)):
			unclear = true
		}
		near = near && (sign || strings.Contains(" ()-+", t))
	}
	return found, unclear
}

func mayShareCurrency(a, b Amount) bool {
	for _, x := range narrowest(a.currencies) {
		for _, y := range narrowest(b.currencies) {
			if x == y || slices.Contains(shared[x], y) || slices.Contains(shared[y], x) {
				return true
			}
		}
	}
	return len(a.currencies) == 0 || len(b.currencies) == 0
}

// narrowest drops the ambiguous signs when a code says which currency is meant.
func narrowest(found []string) []string {
	if !slices.ContainsFunc(found, isCode) {
		return found
	}
	return slices.DeleteFunc(slices.Clone(found), func(c string) bool { return !isCode(c) })
}
