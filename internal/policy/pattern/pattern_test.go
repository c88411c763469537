package pattern_test

import (
	"strings"
	"testing"

	"github.com/statelock/statelock/internal/policy/pattern"
)

func TestExtract(t *testing.T) {
	const none = "<none>"
	for _, c := range []struct{ expr, in, want string }{
		{`\$([0-9,.]+)`, "Due $5,000.00 now", "5,000.00"},
		{`\d+`, "a 12 b", "12"},
		{`x(.*)`, "x  a ", "a"},
		{`(b)?a`, "a", none},
		{`y`, "x", none},
		{`(?P<n>a)(b)`, "ab", "a"},
		{`(?P<q>['"])\w+(?P=q)`, `"a' 'b'`, "'"},
		{`(?<=No\. )\d+(?!\d*%)`, "No. 15% No. 7", "7"},
		{`\d+`, "رقم ٤٢", "٤٢"},
		{`Total\s(\w+)`, "Total\u00a0zwölf", "zwölf"},
		{`(?i)total: (\d+)\Z`, "TOTAL: 5", "5"},
		{`5\Z`, "5\n", none},
		{`a{,2}b`, "aaab", "aab"},
		{`\€\_(\d)\<a`, "€_5<a", "5"},
		{`[+-[]+`, "x[+", "[+"},
		{`[](?P<]+`, "a(?P<]", "(?P<]"},
	} {
		p, err := pattern.Compile(c.expr)
		if err != nil {
			t.Errorf("%s: %v", c.expr, err)
			continue
		}
		got, found, err := p.Extract(c.in)
		if !found {
			got = none
		}
		if got != c.want || err != nil {
			t.Errorf("%s on %q = %q, %v; want %q", c.expr, c.in, got, err, c.want)
		}
	}
}

func TestRunawayMatchStops(t *testing.T) {
	p, err := pattern.Compile(`^(\w+\s?)*(?<!x)$`)
	if err != nil {
		t.Fatal(err)
	}
	if _, found, err := p.Extract(strings.Repeat("a", 80) + "!"); found || err == nil {
		t.Errorf("got %v, %v; want an error", found, err)
	}
}

func TestBadPatterns(t *testing.T) {
	for _, expr := range []string{`(`, `[a`, `a\`, `(?P=none)`, strings.Repeat("a", 5000)} {
		if _, err := pattern.Compile(expr); err == nil {
			t.Errorf("%.20s compiled", expr)
		}
	}
}
