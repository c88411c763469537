package scrub

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"html"
	"log/slog"
	"math/rand/v2"
	"net/url"
	"strconv"
	"strings"
	"testing"
)

const password = `c0rrect h&rse"é\<1>`

func hiding(value string) func(string) string {
	var v Values
	v.Add(value)
	return func(s string) string { return Replace(s, v.Find(nil, s)) }
}

func inJSON(s string) string {
	data, _ := json.Marshal(s)
	return string(data[1 : len(data)-1])
}

var encoders = []func(string) string{
	func(s string) string { return s },
	url.QueryEscape, url.PathEscape, html.EscapeString, inJSON,
	strings.NewReplacer(" ", "%20", `"`, "%22", "é", "%c3%a9").Replace,
	strings.NewReplacer("&", "&amp;", `"`, "&quot;", "'", "&#x27;").Replace,
}

func TestEveryNestingOfEscapesIsFound(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	alphabet := []rune(`abZ09 &"'<>\/%+=#é€😀`)
	for range 60 {
		value := make([]rune, 6+random.IntN(8))
		for i := range value {
			value[i] = alphabet[random.IntN(len(alphabet))]
		}
		clean := hiding(string(value))
		for range 20 {
			text := string(value)
			for range maxNesting {
				text = encoders[random.IntN(len(encoders))](text)
			}
			if got := clean("(" + text + ") (" + text + ")"); got != "([SECRET]) ([SECRET])" {
				t.Fatalf("%q as %q: got %q", string(value), text, got)
			}
		}
	}
}

func TestOtherFormsAreFound(t *testing.T) {
	clean := hiding(password)
	quoted := strconv.QuoteToASCII(password)
	for _, text := range []string{quoted[1 : len(quoted)-1], "c0rrect+h%26rse%22%E9%5C%3C1%3E", `c0rrect h&amp;rse&quot;&eacute;\&lt;1&gt;`} {
		if got := clean(text); got != Secret {
			t.Errorf("%s: got %s", text, got)
		}
	}
	for _, before := range []string{"", "u", "us", "user:"} {
		for _, alphabet := range []*base64.Encoding{base64.StdEncoding, base64.RawURLEncoding} {
			for _, form := range []string{password, url.QueryEscape(password)} {
				got := clean(url.QueryEscape(alphabet.EncodeToString([]byte(before + form + "!"))))
				if !strings.Contains(got, Secret) || len(got) > len(before)*4/3+len(Secret)+8 {
					t.Errorf("after %q: got %s", before, got)
				}
			}
		}
	}
}

func TestOtherTextIsLeftAlone(t *testing.T) {
	for value, text := range map[string]string{password: strings.ToUpper(password) + password[:9], "123": "order 1234", "%&%&": "100% & more %26"} {
		clean := hiding(value)
		if clean(text) != text || clean(value) != Secret {
			t.Errorf("%q: got %q and %q", value, clean(text), clean(value))
		}
	}
}

func TestLogsHoldNoSecret(t *testing.T) {
	var out strings.Builder
	logger := Logger(slog.New(slog.NewTextHandler(&out, nil)), hiding(password))
	logger.With("url", url.QueryEscape(password)).Error(password, "error", errors.New(password))
	if strings.Count(out.String(), Secret) != 3 {
		t.Error(out.String())
	}
}

func BenchmarkText(b *testing.B) {
	clean, page := hiding(password), strings.Repeat(`<tr><td><a href="/invoice?id=1042&amp;q=a%20b">Invoice 1042</a></td></tr>`, 14_000)
	b.SetBytes(int64(len(page)))
	for b.Loop() {
		clean(page)
	}
}
