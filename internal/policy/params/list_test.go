package params_test

import (
	"reflect"
	"testing"

	"github.com/statelock/statelock/internal/policy/params"
)

// Redaction finds only a whole secret.
func TestListCutsNoValueInPieces(t *testing.T) {
	const form = "application/x-www-form-urlencoded"
	for _, c := range []struct {
		contentType, body string
		want              map[string][]string
		whole             bool
	}{
		{form, "pin=a%26b%3Dc&note=x+y", map[string][]string{"form.pin": {"a&b=c"}, "form.note": {"x y"}}, true},
		{form, "pin=a;b=c", map[string][]string{"form.pin": {"a;b=c"}}, false},
		{form, `{"pin": "a&b=c"}`, map[string][]string{"json.pin": {"a&b=c"}}, false},
		{form, `{"pin": "a&b=c"`, map[string][]string{}, false},
		{"", `<pin>a&amp;b=c</pin>`, map[string][]string{}, false},
	} {
		got, whole := params.New("https://erp.test/", map[string]string{"Content-Type": c.contentType}, []byte(c.body), false).List(10)
		if !reflect.DeepEqual(got, c.want) || whole != c.whole {
			t.Errorf("%s: got %q, whole: %v", c.body, got, whole)
		}
	}
}
