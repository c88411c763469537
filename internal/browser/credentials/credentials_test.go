package credentials

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

var events = [][2]string{
	{`{"headers":{"COOKIE":"s","Accept":"a","set-cookie":"s\ns","Cook\u0069e":"s"},"n":1.50}`,
		`{"headers":{"COOKIE":"[REDACTED]","Accept":"a","set-cookie":"[REDACTED]","Cook\u0069e":"[REDACTED]"},"n":1.50}`},
	{`{"headers":{"X-CSRFToken":"s","RequestVerificationToken":"s","X-Access-Token":"s","Api-Key":"s","X-Next-Page-Token":"p"}}`,
		`{"headers":{"X-CSRFToken":"[REDACTED]","RequestVerificationToken":"[REDACTED]","X-Access-Token":"[REDACTED]","Api-Key":"[REDACTED]","X-Next-Page-Token":"p"}}`},
	{`{"a":[{"requestHeaders":{"Authorization":"s","Proxy-Authorization":"s","X-API-Key":"s","x-auth-token":"s","X-CSRF-Token":"s","X-XSRF-TOKEN":"s"}}]}`,
		`{"a":[{"requestHeaders":{"Authorization":"[REDACTED]","Proxy-Authorization":"[REDACTED]","X-API-Key":"[REDACTED]","x-auth-token":"[REDACTED]","X-CSRF-Token":"[REDACTED]","X-XSRF-TOKEN":"[REDACTED]"}}]}`},
	{`{"responseHeaders":[{"value":"s","name":"Set-Cookie"},{"name":"Vary","value":"Cookie"},{"value":"s"},"Cookie: s"]}`,
		`{"responseHeaders":[{"value":"[REDACTED]","name":"Set-Cookie"},{"name":"Vary","value":"Cookie"},{"value":"[REDACTED]"},"[REDACTED]"]}`},
	{`{"mismatchedHeaders":[{"headerName":"cookie","initialValue":"s","activationValue":"s"}]}`,
		`{"mismatchedHeaders":[{"headerName":"cookie","initialValue":"[REDACTED]","activationValue":"[REDACTED]"}]}`},
	{`{"associatedCookies":[{"cookie":{"value":"s"}}],"blockedCookies":[1],"exemptedCookies":[2]}`,
		`{"associatedCookies":[],"blockedCookies":[],"exemptedCookies":[]}`},
	{`{"headersText":"s"}`, `{}`},
	{`{"headersText":"s","requestHeadersText":"s"}`, `{}`},
	{`{"headersText":"s" ,"requestHeadersText":"s","a":1}`, `{"a":1}`},
	{`{"a":1,"rawCookieLine":"s","b":2, "headersText":"s"}`, `{"a":1,"b":2}`},
	{`{"headers":{"cookie":"s","cookie":"s"},"headers":"s"}`, `{"headers":{"cookie":"[REDACTED]","cookie":"[REDACTED]"},"headers":"[REDACTED]"}`},
	{"{\"u\":\"\xff\\ud800\",\"headers\":{\"\xff\":\"a\",\"cookie\":\"\xff\"}}", "{\"u\":\"\xff\\ud800\",\"headers\":{\"\xff\":\"a\",\"cookie\":\"[REDACTED]\"}}"},
	{`{"postData":"{\"headersText\":1}","headers":{"headersText":"a"}}`, `{"postData":"{\"headersText\":1}","headers":{"headersText":"a"}}`},
	{``, `{}`}, {`null`, `{}`}, {`["s"]`, `{}`}, {`{"a":1}{"b":2}`, `{}`}, {`{"headers":{"cookie":"s"`, `{}`}, {`{"headers":[{"name":}]}`, `{}`}, {`{1:2}`, `{}`},
}

func TestEvent(t *testing.T) {
	for _, c := range events {
		in := jsontext.Value(c[0])
		if got := Event("Network.responseReceived", in); string(got) != c[1] || string(in) != c[0] {
			t.Errorf("%s\n got %s\nwant %s", c[0], got, c[1])
		}
	}
	if got := Event("Target.receivedMessageFromTarget", jsontext.Value(`{"message":"s"}`)); string(got) != `{}` {
		t.Errorf("a wrapped message became %s", got)
	}
}

func TestOtherMessagesCostNothing(t *testing.T) {
	in := jsontext.Value(`{"value":{"headers":{"cookie":"the page's own data"}}}`)
	if n := testing.AllocsPerRun(10, func() {
		if &Event("Runtime.consoleAPICalled", in)[0] != &in[0] || &Result("Runtime.evaluate", in)[0] != &in[0] {
			t.Error("it was copied")
		}
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func FuzzEvent(f *testing.F) {
	for _, c := range events {
		f.Add([]byte(c[0]))
	}
	f.Fuzz(func(t *testing.T, in []byte) {
		out := Event("Fetch.requestPaused", in)
		if again := Event("Fetch.requestPaused", out); !json.Valid(out) || string(again) != string(out) {
			t.Errorf("%q gave %q, then %q", in, out, again)
		}
	})
}

func TestCookies(t *testing.T) {
	const a, b, c = `{"name":"csrf","value":"1","domain":".a.test","expires":-1.0}`, `{"name":"id","value":"2","domain":"a.test"}`, "{\"name\":\"\",\"value\":\"\xff\",\"domain\":\"b.test\"}"
	allow := func(name, domain string) bool { return name == "csrf" || domain == "b.test" }
	got, given, withheld, err := Cookies(jsontext.Value(`{"cookies":[`+b+","+a+","+c+`]}`), allow)
	if string(got) != `{"cookies":[`+a+","+c+`]}` || !slices.Equal(given, []string{"csrf", ""}) || !slices.Equal(withheld, []string{"id"}) || err != nil {
		t.Errorf("%s %q %q %v", got, given, withheld, err)
	}
	if got, _, _, err := Cookies(jsontext.Value(`{"cookies":[]}`), allow); string(got) != `{"cookies":[]}` || err != nil {
		t.Errorf("no cookies: %s %v", got, err)
	}
	for _, bad := range []string{``, `{}`, `{"cookies":"secret"}`, `{"cookies":[{"value":"secret"}]}`, `{"cookies":[null]}`, `{"cookies":[` + a,
		`{"cookies":[{"name":"id","name":"csrf","domain":"a"}]}`} {
		if got, given, _, err := Cookies(jsontext.Value(bad), allow); string(got) != `{}` || given != nil || err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: %s %q %v", bad, got, given, err)
		}
	}
}

// BenchmarkEvent shows the filter's cost beside that of only checking the JSON.
func BenchmarkEvent(b *testing.B) {
	in := jsontext.Value(`{"requestId":"1.2","response":{"url":"https://a.test/","headers":{` +
		strings.Repeat(`"content-security-policy":"default-src 'self' https://cdn.a.test",`, 20) + `"set-cookie":"id=1"},"status":200}}`)
	b.Run("validate", func(b *testing.B) {
		for b.Loop() {
			in.IsValid(jsontext.AllowDuplicateNames(true))
		}
	})
	b.Run("filter", func(b *testing.B) {
		for b.Loop() {
			Event("Network.responseReceived", in)
		}
	})
}
