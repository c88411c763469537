package demo

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
)

func TestThePortalNeedsBothFactors(t *testing.T) {
	site := httptest.NewServer(Site())
	defer site.Close()
	jar, _ := cookiejar.New(nil)
	browser := &http.Client{Jar: jar}
	for _, step := range []struct {
		path string
		form url.Values
		want string
	}{
		{"pay", nil, "Password"},
		{"login", url.Values{"user": {portalUser}, "password": {"wrong"}}, "was not accepted"},
		{"login", url.Values{"user": {portalUser}, "password": {portalPassword}}, "One-time code"},
		{"login", url.Values{"code": {"wrong"}}, "was not accepted"},
		{"pay", nil, "One-time code"},
	} {
		response, err := browser.PostForm(site.URL+portalPath+step.path, step.form)
		if err != nil {
			t.Fatal(err)
		}
		page, _ := io.ReadAll(response.Body)
		response.Body.Close()
		if !strings.Contains(string(page), step.want) {
			t.Errorf("%s %v: want %q in %s", step.path, step.form, step.want, page)
		}
	}
}
