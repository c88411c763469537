package web

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"path"
	"regexp"
	"strings"
	"testing"
)

func get(address string) *httptest.ResponseRecorder {
	mux := http.NewServeMux()
	Mount(mux, "review")
	w := httptest.NewRecorder()
	mux.ServeHTTP(w, httptest.NewRequest("GET", address, nil))
	return w
}

func TestFilesComeWithTheirTypeAndThePolicy(t *testing.T) {
	w := get("/static/shell/dom.js")
	if w.Code != 200 || !strings.HasPrefix(w.Header().Get("Content-Type"), "text/javascript") ||
		!strings.HasPrefix(w.Header().Get("Content-Security-Policy"), "default-src 'none'") {
		t.Errorf("%d %v", w.Code, w.Header())
	}
	for _, address := range []string{"/static/", "/static/shell", "/static/shell/none.js", "/static/..%2fweb.go"} {
		if code := get(address).Code; code != 404 {
			t.Errorf("%s: %d", address, code)
		}
	}
	if to := get("/review/").Header().Get("Location"); to != "../review" {
		t.Errorf("/review/ leads to %q", to)
	}
}

// A browser would refuse a missing module with no more than a line in its console.
func TestEveryReferenceIsEmbedded(t *testing.T) {
	reference := regexp.MustCompile(`(?m)(?:^import .*|^\}) from "([^"]+)";|<(?:link|script)[^>]* (?:src|href)="([^"]+)"`)
	err := fs.WalkDir(Static(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(Static(), name)
		for _, match := range reference.FindAllStringSubmatch(string(data), -1) {
			address := "/" + match[2]
			if match[1] != "" {
				address = path.Join("/static", path.Dir(name), match[1])
			}
			if get(address).Code != 200 {
				t.Errorf("%s refers to %s, which is not served", name, address)
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}
