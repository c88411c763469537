package server

import (
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"
)

func TestOpenAPIDescribesEveryRouteAndItsKey(t *testing.T) {
	h := start(t)
	response, err := http.Get(h.url + "/openapi.yaml")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	var document struct {
		Paths map[string]map[string]struct{ Security []map[string]any }
	}
	if err := yaml.Unmarshal(must(io.ReadAll(response.Body)), &document); err != nil {
		t.Fatal(err)
	}
	var described, served []string
	for path, methods := range document.Paths {
		for method, operation := range methods {
			method = strings.ToUpper(method)
			described = append(described, method+" "+path)
			if path == "/statelock" {
				continue // It refuses by a close code.
			}
			for role, key := range map[string]string{"agent": "slk_payer", "reviewer": "slk_reviewer", "auditor": "slk_auditor", "dispatcher": "slk_dispatcher"} {
				request := must(http.NewRequest(method, h.url+regexp.MustCompile(`\{\w+\}`).ReplaceAllString(path, "x"), nil))
				request.Header = header([]string{key})
				answer, err := http.DefaultClient.Do(request)
				if err != nil {
					t.Fatal(err)
				}
				_ = answer.Body.Close()
				admits := len(operation.Security) == 0 || slices.ContainsFunc(operation.Security, func(s map[string]any) bool { return s[role] != nil })
				if admits == (answer.StatusCode == http.StatusUnauthorized) {
					t.Errorf("%s %s answers %d to the %s", method, path, answer.StatusCode, role)
				}
			}
		}
	}
	for _, route := range h.server.routed {
		served = append(served, strings.NewReplacer("/{$}", "", "...", "").Replace(route))
	}
	slices.Sort(described)
	slices.Sort(served)
	if served = slices.Compact(served); !slices.Equal(described, served) {
		t.Errorf("openapi.yaml describes\n%q\nand the server has\n%q", described, served)
	}
}
