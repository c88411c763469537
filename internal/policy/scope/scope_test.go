package scope_test

import (
	"fmt"
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"

	"github.com/statelock/statelock/internal/policy/scope"
)

func parse(t *testing.T, s string) scope.Scope {
	t.Helper()
	parsed, err := scope.Parse(s)
	if err != nil {
		t.Fatalf("%s: %v", s, err)
	}
	return parsed
}

func TestMatching(t *testing.T) {
	const erp = "https://erp.example.com"
	for _, c := range []struct {
		scope                     string
		granted, covered, outside []string
	}{
		{
			scope:   erp + "/pay",
			granted: []string{erp + "/pay", erp + "/pay/", erp + "/pay/7?x#y", erp + ":443/pay", "https://u:p@ERP.example.com/pay", erp + "/pay/100%"},
			covered: []string{
				erp + "/%70ay", erp + "//pay", erp + "/PAY", erp + "/%2570ay", erp + "/pay;x=1", erp + "/x/..%2Fpay", erp + "/x/..;/pay",
				erp + "/%5Cpay", erp + "/pay/..%2Fforum", "https://ERP.example.com./pay", "blob:" + erp + "/pay", "https://erp.example.com:99999/",
			},
			outside: []string{
				erp, erp + "/payroll", erp + "/x/pay", erp + "/?/pay", erp + "/#/pay", erp + ":8443/pay", "http://erp.example.com/pay",
				erp + "@evil.test/pay", erp + ".evil.test/pay", "https://evil.test/" + erp + "/pay", `https://evil.test\@erp.example.com/pay`,
				"https://xerp.example.com/pay", "about:blank", "",
			},
		},
		{scope: "HTTPS://ERP.example.com:443/", granted: []string{erp, erp + "/a"}, outside: []string{"https://example.com/"}},
		{scope: erp + "/pay/", granted: []string{erp + "/pay"}},
		{scope: "https://bücher.example/größe 1", granted: []string{"https://xn--bcher-kva.example/gr%C3%B6%C3%9Fe%201"}},
		{scope: "http://[0:0::1]:8010", granted: []string{"http://[::1]:8010/x"}, outside: []string{"http://[::1]/x"}},
		{scope: "http://my_host:8000", granted: []string{"http://my_host:8000/"}},
		{
			scope:   "/demo/pay",
			granted: []string{erp + "/demo/pay", "http://other.test/x/demo/payroll"},
			covered: []string{erp + "/demo//pay", erp + "/Demo/%70ay", erp + "/demo;v=1/pay", erp + "/demo/%2e/pay"},
			outside: []string{erp + "/?/demo/pay", erp + "/#/demo/pay", erp + "/demo"},
		},
		{scope: "example.com/pay", granted: []string{erp + "/pay"}, covered: []string{erp + ".//pay"}, outside: []string{"https://example.com%2Fpay@evil.test/"}},
		{scope: erp + "/pay", outside: []string{erp + "/pay.json", erp + "/index.php/pay"}},
		{
			scope:   erp + "/invoice/*/delete",
			granted: []string{erp + "/invoice/*/delete"},
			covered: []string{erp + "/invoice/7/delete", erp + "/Invoice//7/delete/now", erp + "/invoice/7%2Fx//%64elete"},
			outside: []string{erp + "/invoice/delete", erp + "/invoice/7/8/delete", erp + "/invoice/7/deleted", erp + "/x/invoice/7/delete"},
		},
		{scope: erp + "/invoice/{id:int}", covered: []string{erp + "/invoice/7", erp + "/invoice/007-a/x"}, outside: []string{erp + "/invoice/"}},
		{scope: erp + "/**/delete", covered: []string{erp + "/delete", erp + "/a/b/delete"}, outside: []string{erp + "/undelete"}},
		{scope: "/inv-*/(delete", covered: []string{erp + "/x/inv-7/(deleted"}, outside: []string{erp + "/inv-7/8/(delete"}},
		{scope: "", granted: []string{erp, "about:blank", ""}},
	} {
		s := parse(t, c.scope)
		check := func(urls []string, covers, grants bool) {
			for _, raw := range urls {
				if u := scope.ParseURL(raw); s.Covers(u) != covers || s.Grants(u) != grants {
					t.Errorf("%s and %s: covers %v, grants %v; want %v, %v", c.scope, raw, s.Covers(u), s.Grants(u), covers, grants)
				}
			}
		}
		check(c.granted, true, true)
		check(c.covered, true, false)
		check(c.outside, false, false)
	}
}

func TestScopesThatCouldNeverMatchAreRefused(t *testing.T) {
	for s := range strings.FieldsSeq(`/pay?id=1 /#/pay https:// https:///pay ftp://a.test/ https://u@a.test/
		https://*.a.test/ https://{tenant}.a.test/ https://a.test:port/ http://127.1/ http://0x7f000001/ http://[::1%25lo]/ ` + strings.Repeat("/*", 33)) {
		if _, err := scope.Parse(s); err == nil {
			t.Errorf("%s was accepted", s)
		}
	}
}

func TestRespellingNeverLeavesAScope(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	scopes := []scope.Scope{parse(t, "https://erp.example.com/ap/pay"), parse(t, "/ap/pay")}
	for range 5000 {
		var path strings.Builder
		for i, c := range "/ap/pay" {
			slashes := []string{"/", "//", "/%2e/", "/x/..%2f", "/;x/", "/%5C", ";x=1/"}
			letters := []string{string(c), strings.ToUpper(string(c)), fmt.Sprintf("%%%x", c), fmt.Sprintf("%%25%X", c)}
			if c == '/' {
				path.WriteString(slashes[random.IntN(len(slashes)-1+min(i, 1))])
			} else {
				path.WriteString(letters[random.IntN(len(letters))])
			}
		}
		host := []string{"erp.example.com", "ERP.Example.com.", "a:b@erp.example.com:443"}[random.IntN(3)]
		for _, s := range scopes {
			u := scope.ParseURL("https://" + host + path.String())
			if !s.Covers(u) || (s.Grants(u) && !strings.HasSuffix(path.String(), "/ap/pay")) {
				t.Fatalf("%s%s: covers %v, grants %v", host, path.String(), s.Covers(u), s.Grants(u))
			}
		}
	}
}

// net/url is the second opinion on whose URL it is.
func FuzzGrantsOnlyItsHost(f *testing.F) {
	for _, s := range []string{"https://a.test/x", "https://a.test@b.test/x", "https://b.test#@a.test/x", "https://a.test:/x/"} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		s, u := parse(t, "https://a.test/x"), scope.ParseURL(raw)
		if own, err := scope.Parse(raw); err == nil && own.Absolute() && raw == strings.TrimSpace(raw) && !own.Covers(u) {
			t.Errorf("%q is outside itself", raw)
		}
		if !s.Grants(u) {
			return
		}
		if !s.Covers(u) {
			t.Errorf("%q is granted but not covered", raw)
		}
		if std, err := url.Parse(raw); err == nil && std.Host != "" && url.PathEscape(std.Hostname()) == std.Hostname() &&
			!strings.EqualFold(std.Hostname(), "a.test") {
			t.Errorf("%q is granted, but its host is %s", raw, std.Host)
		}
	})
}

func TestSpellings(t *testing.T) {
	for path, want := range map[string]string{
		"/":                   "/",
		"/Pay":                "/pay/",
		"/pay.json":           "/pay.json/ /pay/",
		"/pay.tar.gz":         "/pay.tar.gz/ /pay.tar/ /pay/",
		"/v1.0/pay":           "/v1.0/pay/",
		"/.well-known":        "/.well-known/",
		"/admin/post.php":     "/admin/post.php/ /admin/post/",
		"/admin/index.php":    "/admin/index.php/ /admin/index/ /admin/",
		"/erp/app.php/pay.js": "/erp/app.php/pay.js/ /erp/app.php/pay/ /erp/app.php/ /erp/app/ /erp/pay.js/ /erp/pay/",
	} {
		if got := strings.Join(scope.ParseURL("https://a.test"+path+"?x.y").Spellings(), " "); got != want {
			t.Errorf("%s: got %s", path, got)
		}
	}
}

func TestScopesOfRequests(t *testing.T) {
	const erp = "https://erp.example.com"
	for _, c := range []struct{ scope, covered, ifWritten, outside string }{
		{erp + "/pay", "/pay.json /PAY%2Ejson /pay.json/ /pay. /pay%20 /pay%0A /index.php/pay /app_dev.php//pay.xml /pay.php/x", "", "/payroll.json /x/pay.json /index.php"},
		{erp + "/pay.json", "/pay.json /index.php/pay.json", "/pay /pay.xml /index.php/pay", "/pay/7 /payroll"},
		{erp + "/index.php/pay", "/pay /pay/7 /app.php/pay.json", "", "/ /index.php /index.php/drafts"},
		{erp + "/index.php", "/index.php/pay", "/", "/login.php /pay"},
		{erp + "/invoice/{id}.json", "/invoice/7.json", "/invoice/7", "/invoice/7/notes"},
		{erp + "/*.csv", "/all.csv", "", "/all"},
		{"example.com/pay/", "/index.php/pay.json", "", "/payroll.json"},
		{"/pay.json", "/x/pay.json", "/x/pay", "/payroll /pay/7"},
		{"example.org", "", "", "/example"},
	} {
		s := parse(t, c.scope).OfRequests()
		for i, paths := range []string{c.covered, c.ifWritten, c.outside} {
			for path := range strings.FieldsSeq(paths) {
				if u := scope.ParseURL(erp + path); s.CoversRead(u) != (i == 0) || s.Covers(u) != (i < 2) {
					t.Errorf("%s and %s: covers a read %v, a write %v", c.scope, path, s.CoversRead(u), s.Covers(u))
				}
			}
		}
	}
}
