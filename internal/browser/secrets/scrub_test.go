package secrets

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

func hiding(value string) *Keeper {
	k := (*Set)(nil).Keeper("")
	k.hide(value)
	return k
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
		k := hiding(string(value))
		for range 20 {
			text := string(value)
			for range maxNesting {
				text = encoders[random.IntN(len(encoders))](text)
			}
			if got := k.Text("(" + text + ") (" + text + ")"); got != "([SECRET]) ([SECRET])" {
				t.Fatalf("%q as %q: got %q", string(value), text, got)
			}
		}
	}
}

func TestOtherFormsAreFound(t *testing.T) {
	k := hiding(password)
	quoted := strconv.QuoteToASCII(password)
	for _, text := range []string{quoted[1 : len(quoted)-1], "c0rrect+h%26rse%22%E9%5C%3C1%3E", `c0rrect h&amp;rse&quot;&eacute;\&lt;1&gt;`} {
		if got := k.Text(text); got != Mark {
			t.Errorf("%s: got %s", text, got)
		}
	}
	for _, before := range []string{"", "u", "us", "user:"} {
		for _, alphabet := range []*base64.Encoding{base64.StdEncoding, base64.RawURLEncoding} {
			for _, form := range []string{password, url.QueryEscape(password)} {
				got := k.Text(url.QueryEscape(alphabet.EncodeToString([]byte(before + form + "!"))))
				if !strings.Contains(got, Mark) || len(got) > len(before)*4/3+len(Mark)+8 {
					t.Errorf("after %q: got %s", before, got)
				}
			}
		}
	}
}

func TestOtherTextIsLeftAlone(t *testing.T) {
	for value, text := range map[string]string{password: strings.ToUpper(password) + password[:9], "123": "order 1234", "%&%&": "100% & more %26"} {
		k := hiding(value)
		if k.Text(text) != text || k.Text(value) != Mark {
			t.Errorf("%q: got %q and %q", value, k.Text(text), k.Text(value))
		}
	}
}

func TestPayloadsStayUsable(t *testing.T) {
	b64 := func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }
	k := hiding("287082")
	k.hide("a b&c d")
	k.hide("type")
	for in, want := range map[string]string{
		`{"objectId":"-1287082.1.2", "type": "string","value":"287082"}`: `{"objectId":"-1287082.1.2", "type": "string","value":"[SECRET]"}`,
		`{"value":{"287082":{"userId":"287082"}},"frameId":"287082"}`:    `{"value":{"[SECRET]":{"userId":"[SECRET]"}},"frameId":"287082"}`,
		`{"strings":["x\ud800","a b\u0026c d"]}`:                         `{"strings":["x\ud800","[SECRET]"]}`,
		`{"bytes":"` + b64("u=1&p=a%20b%26c+d") + `"}`:                   `{"bytes":"` + b64("u=1&p=[SECRET]") + `"}`,
		`{"body":"xx287082"}`:                                            `{"body":"xx[SECRET]"}`,
		`{"data":"<p a=3D1>a b&am=\r\np;c d"}`:                           `{"data":"<p a=3D1>[SECRET]"}`,
	} {
		if got := string(k.Payload([]byte(in))); got != want {
			t.Errorf("%s: got %s", in, got)
		}
	}
}

func TestAWordThatIsASecretStaysInTheProtocol(t *testing.T) {
	// # stands for the word where it is what a page said.
	for word, message := range map[string]string{
		"value":     `{"result":{"type":"object","value":{"o":[{"k":"value","v":"#"}],"value":"#","nodeValue":["a #"]}}}`,
		"success":   `{"result":{"type":"object","value":["o","a","#","success",["o","success","#"],"b",["a","#","#"]]}}`,
		"result":    `{"result":[{"name":"result","value":{"type":"string","value":"#"}}]}`,
		"string":    `{"result":[{"name":"a","value":{"type":"string","value":"#"}},{"value":{"type":"#"}}]}`,
		"undefined": `{"result":{"value":{"a":[{"v":"undefined"},{"k":"a","v":"#"}]}}}`,
		"Input":     `{"className":"HTMLInputElement","description":"#"}`,
		"name":      `{"name":"rename","payload":"{\"name\":\"#\",\"userId\":\"#\"}"}`,
	} {
		if got, want := string(hiding(word).Payload([]byte(strings.ReplaceAll(message, "#", word)))), strings.ReplaceAll(message, "#", Mark); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestLogsHoldNoSecret(t *testing.T) {
	var out strings.Builder
	logger := hiding(password).Logger(slog.New(slog.NewTextHandler(&out, nil)))
	logger.With("url", url.QueryEscape(password)).Error(password, "error", errors.New(password))
	if strings.Count(out.String(), Mark) != 3 {
		t.Error(out.String())
	}
}

func BenchmarkText(b *testing.B) {
	k, page := hiding(password), strings.Repeat(`<tr><td><a href="/invoice?id=1042&amp;q=a%20b">Invoice 1042</a></td></tr>`, 14_000)
	b.SetBytes(int64(len(page)))
	for b.Loop() {
		k.Text(page)
	}
}

func TestDataIsScrubbedUnderAnyName(t *testing.T) {
	const data = `{"fields":{"accountId":"#","request.form.loginId":"a #","guid":["#"],"data":"#"}}`
	if got := string(hiding("hunter22").Data([]byte(strings.ReplaceAll(data, "#", "hunter22")))); got != strings.ReplaceAll(data, "#", Mark) {
		t.Error(got)
	}
}
