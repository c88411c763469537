package chromium

import (
	"strings"
	"testing"
)

func TestAnOldBrowserIsRefused(t *testing.T) {
	for _, c := range []struct{ version, product, early, late string }{
		{"Chromium 149.0.7827.5 built on Debian 12.1", "HeadlessChrome/149.0.7827.5", "upgrade it to 150", "upgrade it to 150"},
		{"Google Chrome 99.0.4844.51", "Chrome/99.0.4844.51", "is Chromium 99.0.4844.51", "is Chromium 99.0.4844.51"},
		{"", "HeadlessChrome/131.0.6778.33", "", "upgrade it to 150"},
		{"", "Other/1.0", "", "no version of Chromium"},
		{"Chromium 150.0.7871.100", "Chrome/150.0.7871.100", "", ""},
	} {
		path := script(t, `[ "$1" = --version ] && exec echo "`+c.version+`"
			printf '{"id":1,"result":{"product":"`+c.product+`"}}\0' >&4; exec cat <&3`)
		b, late := Launch(t.Context(), Options{Path: path})
		if late == nil {
			_ = b.Close()
		}
		check := func(err error, want string) {
			if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want %q", c.product, err, want)
			}
		}
		_, early := Version(t.Context(), path)
		check(early, c.early)
		check(late, c.late)
	}
}
