package scope_test

import (
	"net/url"
	"strings"
	"testing"

	"github.com/statelock/statelock/internal/policy/scope"
)

func FuzzScopeAndURL(f *testing.F) {
	f.Add("https://a.test/pay", "https://A.test./%70ay;x/../pay?x#y")
	f.Add("https://a.test/index.php/*/{id}/**/pay.json", "https://a.test/7/8%2F/pay")
	f.Add("", "ws:%ff")
	f.Add("/pay", "blob:https://a.test/pay")
	f.Add("http://[::1]:80/é", "ws://u@[0::1]/%C3%A9/x")
	f.Fuzz(func(t *testing.T, written, raw string) {
		u := scope.ParseURL(raw)
		if again := scope.ParseURL(u.Origin()); again.Origin() != u.Origin() {
			t.Errorf("the origin of %q is %q, whose origin is %q", raw, u.Origin(), again.Origin())
		}
		if strings.ContainsAny(u.Address(), "?#") {
			t.Errorf("the address of %q keeps its query: %q", raw, u.Address())
		}
		s, err := scope.Parse(written)
		if err != nil {
			return
		}
		if s.Grants(u) && !s.Covers(u) {
			t.Errorf("%q grants %q but does not cover it", written, raw)
		}
		if s.Covers(u) && !s.OfRequests().CoversRead(u) {
			t.Errorf("%q covers %q as a page but not as a request", written, raw)
		}
		if s.Absolute() && s.Grants(u) && u.Origin() != s.Origin() {
			t.Errorf("%q grants %q, on another origin", written, raw)
		}
		if !strings.ContainsAny(raw, "?#") && s.Covers(u) != s.Covers(scope.ParseURL(raw+"?"+url.QueryEscape(written)+"#"+written)) {
			t.Errorf("a query moves %q in or out of %q", raw, written)
		}
	})
}
