package policy

import (
	"strings"
	"testing"

	"github.com/andybalholm/cascadia"
)

// Servers that cut a text in the middle of an emoji, or write Latin-1, send such JSON, and browsers read it.
func TestABrokenCharacterElsewhereSpoilsNoValue(t *testing.T) {
	for _, note := range []string{`\ud83d`, "caf\xe9"} {
		document := []byte(`{"note": "` + note + `", "amount": 160}`)
		if v := newBody(Response{Status: 200, Body: document}).read(&field{jsonPath: "amount"}); v.Text != "160" {
			t.Errorf("%q: %+v", note, v)
		}
		if _, err := ParseTask(document); err == nil {
			t.Errorf("%q was taken in a task, which must be kept as it is given", note)
		}
	}
}

func TestHTMLIsDecodedAsABrowserDoes(t *testing.T) {
	for _, c := range [][2]string{
		{"text/html", "<title>" + strings.Repeat("a", 2000) + "</title><meta charset=utf-8><table><td>€5"},
		{"text/html", "\ufeff<tr><td>€5"},
		{"text/html; charset=windows-1252", "<tr><td>\x805"},
		{"text/html", "<meta charset=iso-8859-15><table><td>\xa45"},
	} {
		b := newBody(Response{Status: 200, ContentType: c[0], Body: []byte(c[1])})
		if got := b.selected(&field{served: cascadia.MustCompile("td"), query: new(Query)}); got.Value != "€5" {
			t.Errorf("%.60q: %+v", c, got)
		}
	}
}
