package date

import (
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	for _, c := range [][3]string{
		{"2026-03-04", "", "2026-03-04"},
		{"2026/3/4", "en-US", "2026-03-04"},
		{"2026-03-04T23:30:00-08:00", "", "2026-03-04"},
		{"04.03.2026", "de-DE", "2026-03-04"},
		{"04/03/2026", "en-GB", "2026-03-04"},
		{"04/03/2026", "en-US", "2026-04-03"},
		{" March 4,\u00a02026", "", "2026-03-04"},
		{"Sept. 4, 2026", "", "2026-09-04"},
		{"04-MAR-2026", "", "2026-03-04"},
		{"1969-12-31", "", "1969-12-31"},
		{"04/03/2026", "", "locale"},
		{"04/03/2026", "en-CA", "locale"},
		{"14/03/2026", "en-US", "no such day"},
		{"2026-02-29", "", "no such day"},
		{"04.03.26", "de-DE", "not written like"},
		{"due 2026-03-04", "", "not written like"},
	} {
		day, err := Parse(c[0], c[1])
		if err == nil && day.String() != c[2] || err != nil && !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%q in %q: got %v, %v; want %s", c[0], c[1], day, err, c[2])
		}
	}
}
