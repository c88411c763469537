package evidence

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/statelock/statelock/internal/evidence/scrub"
	"github.com/statelock/statelock/internal/policy"
)

func TestPersonalData(t *testing.T) {
	// # stands for the mark, and an empty result for no change.
	for text, want := range map[string]string{
		"SSN 123-45-6789.": "SSN #.", "123456789": "#", "123 45 6789": "#", "(912-70-1234)": "(#)",
		"000-00-0000": "", "x123-45-6789": "", "123-45-67890": "", "1-123-45-6789-1": "", "12345-6789x": "",
		"123 456 789": "", "123456789.50": "",

		"4111111111111111": "#", "4111 1111 1111 1111": "#", "4111-1111-1111-1111": "#", "378282246310005": "#",
		"4222222222222": "#", "4111 1111 1111 1111 123": "# 123", "12 4111111111111111": "12 #",
		"card - 4111111111111111.": "card - #.", "4111111111111111 5555555555554444": "# #",
		"4111111111111112": "", "INV4111111111111111": "", "INV-4111111111111111": "", "1.4111111111111111": "",
		"00000000000000000000": "", "$5,000.00": "", "2026-12-25T17:29:41.123456789Z": "",

		"a.b+c@ex-ample.co.uk": "#", "<Z_z@EXAMPLE.COM>.": "<#>.", "to jörg@müller.de.": "to #.", "請寄a@b.cn謝謝": "請寄#謝謝",
		"a@b": "", "a@b.c": "", "@example.com": "", "react@18.2.0": "", "50% off, 1+1": "", "%": "", "%4": "",

		"/?e=bob@example.com&f=bob%40example.com":  "/?e=#&f=#",
		"/?next=%2F%3Fe%3Dbob%2540example.com&x=1": "/?next=%2F%3Fe%3D#&x=1",
		"/?c=4111+1111+1111+1111&s=123%2D45-6789":  "/?c=#&s=#",
		"see /card%204111%201111%201111%201111/ x": "see /card%20#/ x",
	} {
		want = strings.ReplaceAll(cmp.Or(want, text), "#", scrub.Redacted)
		if got := new(redactor).text(text); got != want {
			t.Errorf("%q gave %q, want %q", text, got, want)
		}
	}
}

func TestCredentialsInURLs(t *testing.T) {
	// § stands for the mark, and an empty result for no change.
	for text, want := range map[string]string{
		"/callback#access_token=abc123&token_type=Bearer":   "/callback#access_token=§&token_type=Bearer",
		`to "/callback?token=abc+1%262#top" because`:        `to "/callback?token=§#top" because`,
		"/cb?code=abc123&state=7":                           "/cb?code=§&state=7",
		"/?a=1&amp;API_KEY=a;b&b=2":                         "/?a=1&amp;API_KEY=§&b=2",
		"/?user%5Bpassword%5D=abc&user[name]=bot":           "/?user%5Bpassword%5D=§&user[name]=bot",
		"/f?X-Amz-Signature=ab12&X-Amz-Date=2026&sig=a%2Fb": "/f?X-Amz-Signature=§&X-Amz-Date=2026&sig=§",
		"/cart;jsessionid=AB12?item=7":                      "/cart;jsessionid=§?item=7",
		"/pay?cvc=123&_wpnonce=a1":                          "/pay?cvc=§&_wpnonce=§",
		"/in?next=/cb?token=abc&x=1":                        "/in?next=/cb?token=§&x=1",
		"/in?next=%2Fcb%3Ftoken%3Dabc%26y%3D2&x=1":          "/in?next=%2Fcb%3Ftoken%3D§%26y%3D2&x=1",
		"/reset/eyJhbGciOiJIUzI1NiJ9.eyJhIjoxfQ.c2ln/form":  "/reset/§/form",
		"password=abc&user=bot":                             "password=§&user=bot",

		"http://bot:abc123@site/": "http://bot:§@site/", "wss://bot:a@b:c@site:8/a@b": "wss://bot:§@site:8/a@b",
		"https://abc123@site/": "https://§@site/", "https://abc123:@site/": "https://§@site/",
		"http://bot:abc123@site.example/": "http://bot:§@site.example/", "http://bot:abc123@10.0.0.1/": "http://bot:§@10.0.0.1/",
		"/?u=http%3A%2F%2Fbot%3Aabc123%40site%2F": "/?u=http%3A%2F%2Fbot%3A§%40site%2F",

		"/?code=USD&key=INV-1042&ticket=88&zip_code=940431&author=ann&token=&token_amount=5&design=2": "",
		"http://site:8000/@ann?a=b": "", "a token=7, and x = 1": "", "eyJhbGciOiJIUzI1NiJ9": "", "=": "", "://": "", "://@": "",
	} {
		want = strings.ReplaceAll(cmp.Or(want, text), "§", scrub.Secret)
		if got := new(redactor).text(text); got != want {
			t.Errorf("%q gave %q, want %q", text, got, want)
		}
	}
}

func TestACredentialThatARuleReadIsNotStored(t *testing.T) {
	_, s := begin(t, Options{})
	given := map[string]any{"request.form.token": "sesame", "request.form.cvc": "739", "request.form.amount": "5,000"}
	verdict := policy.Verdict{Reason: `"sesame" or "739" is wrong`, Evidence: map[string]any{"fields": given}, Parameters: given}
	s.Request(Request{}.With(verdict))
	must(t, s.Record(Intent{Sequence: 1, Verdict: verdict}, false))
	i := click(2)
	i.State.Fields, i.State.Entered = map[string]string{"card": "4111 1111 11", "cvc": "73"}, []string{"4111 1111 11", "73"}
	must(t, s.Record(i, false))
	i.Sequence, i.State = 3, &State{Fields: map[string]string{"quantity": "73"}}
	must(t, errors.Join(s.Record(i, false), s.Close()))
	for part, want := range map[string]bool{"sesame": false, `739"`: false, `739\"`: false, "4111 ": false, `"cvc":"73"`: false, `"quantity":"73"`: true, "5,000": true} {
		if strings.Contains(string(read(t, s.Dir(), JournalFile))+string(read(t, s.Dir(), NetworkFile)), part) != want {
			t.Errorf("%q stored: %v", part, !want)
		}
	}
}

func TestACredentialThatAPostConditionReadIsNotStored(t *testing.T) {
	failed := func(name, value string) policy.Verdict {
		return policy.Verdict{Reason: "It read " + name + " (" + value + ")", Evidence: map[string]any{"fields": map[string]any{name: value}}}
	}
	store, s := begin(t, Options{})
	status := map[string]any{"response.json.error.code": "NO_FUNDS"}
	must(t, s.Answer(Answer{Fields: status, Verdict: new(failed("request.form.otp", "sesame1"))}, false))
	must(t, s.Answer(Answer{Shadow: []policy.Verdict{failed("response.json.token", "sesame2")}}, false))
	must(t, errors.Join(s.Record(Intent{Sequence: 1, Method: MethodResponse, Verdict: failed("response.json.token", "sesame3")}, false), s.Close()))
	for _, value := range []string{"sesame1", "sesame2", "sesame3"} {
		if strings.Contains(everything(t, store), value) {
			t.Errorf("%s was stored", value)
		}
	}
	if !strings.Contains(everything(t, store), "NO_FUNDS") {
		t.Error("an error's code was hidden")
	}
}

func TestHiddenValues(t *testing.T) {
	for _, c := range []struct{ hidden, text, want string }{
		{"abc", "abc", "abc"},
		{"äöü", "äöü", "äöü"},
		{"hunt|hunter22", "a hunter22 b", "a # b"},
		{"abcdef|defghi", "abcdefghi!", "#!"},
		{"p w*~+1", "?p=p+w*%7E%2b1&q=1", "?p=#&q=1"},
		{"p w+1", "/p%20w+1/", "/#/"},
		{"100%41", "?p=100%2541", "?p=#"},
		{"päss€", "?p=p%E4ss%80", "?p=#"},
		{"pass密", "?p=pass%26%2323494%3B", "?p=#"},
		{"hunter22", "?p=%68%75nter%32%32", "?p=#"},
		{"a&b\"c", `a&amp;b&quot;c {"p":"a\u0026b\"c"}`, `# {"p":"#"}`},
		{"hunter22", "Basic Ym90Omh1bnRlcjIy", "Basic Ym90O#"},
		{"x-ann@example.com!", "=x-ann@example.com!", "=#"},
	} {
		var r redactor
		for value := range strings.SplitSeq(c.hidden, "|") {
			must(t, r.hide(value))
		}
		if got, want := r.text(c.text), strings.ReplaceAll(c.want, "#", scrub.Secret); got != want {
			t.Errorf("hiding %q in %q gave %q, want %q", c.hidden, c.text, got, want)
		}
	}
}

func TestNoEncodingOfAPasswordSurvives(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	alphabet := []rune("aZ09 +%&=/?#@.~*'\"\\äß密😀")
	encodings := []func(string) string{url.QueryEscape, url.PathEscape}
	for range 2000 {
		var password string
		for range 4 + random.IntN(12) {
			password += string(alphabet[random.IntN(len(alphabet))])
		}
		encoded := password
		for range random.IntN(4) {
			encoded = encodings[random.IntN(2)](encoded)
		}
		var r redactor
		must(t, r.hide(password))
		if got := r.text("[" + encoded + "]"); got != "["+scrub.Secret+"]" {
			t.Fatalf("%q as %q gave %q", password, encoded, got)
		}
	}
}

func TestEveryStringIsRedacted(t *testing.T) {
	const text = "ann@example.com 123-45-6789 4111111111111111 ?p=open+sesame"
	for _, hide := range []bool{false, true} {
		store, s := begin(t, Options{Debug: true})
		if hide {
			s.Hide("open sesame")
		}
		nested := jsontext.Value(`{"ann\u0040example.com":[{"b":"` + text + `"}]}`)
		state := &State{
			URL: text, Title: text, CaptureError: text, Text: &policy.Text{Value: text}, Accessibility: nested,
			Fields: map[string]string{text: text},
			Target: &policy.Target{TagName: text, ID: text, Text: text, AriaLabel: text, Role: text, Href: text, Names: []string{text}},
		}
		verdict := policy.Verdict{Reason: text, Evidence: map[string]any{"values": []string{text}}}
		remembered := policy.Memory{"a": {Value: text, URL: text}}
		s.Request(Request{Method: text, URL: text, PageURL: text, Reason: text, Frames: []Frame{{text, 1, text}}})
		must(t, errors.Join(
			s.Record(Intent{Sequence: 1, Method: text, CDPSession: text, Params: nested, State: state, Remembered: remembered, Verdict: verdict}, true),
			s.Finish(Outcome{Sequence: 1, State: state, Verdict: &verdict, Error: text}),
			s.Close(),
		))
		stored := everything(t, store)
		for part, want := range map[string]bool{"example.com": false, "45-6789": false, "41111111": false, "sesame": !hide} {
			if strings.Contains(stored, part) != want {
				t.Errorf("hide %v: %q stored: %v", hide, part, !want)
			}
		}
	}
}

func TestHideAppliesToPageTextSeenBefore(t *testing.T) {
	_, s := begin(t, Options{})
	i := click(1)
	i.State.Text = &policy.Text{Value: "your type"}
	must(t, s.Record(i, false))
	s.Hide("type")
	i.Sequence++
	must(t, errors.Join(s.Record(i, false), s.Flush()))
	wantRecord(t, s, 2, map[string]any{"context.browser_state.page_text": "your [SECRET]", "context.params.type": "mouseReleased"})
}

func TestTooManyHiddenValuesFailClosed(t *testing.T) {
	_, s := begin(t, Options{})
	for n := range maxHiddenValues + 1 {
		s.Hide(fmt.Sprint("password", n))
	}
	if err := s.Record(click(1), false); err == nil {
		t.Fatal("an entry was written though a password could not be hidden")
	}
}

func TestTypingInAPasswordField(t *testing.T) {
	for _, password := range []bool{false, true} {
		store, s := begin(t, Options{})
		for n, params := range []string{
			`{"type":"keyDown","key":"Ж","text":"Ж","unmodifiedText":"Ж","code":"Semicolon","keyIdentifier":"U+0416","windowsVirtualKeyCode":18600186,"nativeVirtualKeyCode":18600186}`,
			`{"text":"Жsesame"}`,
			`{"type":"drop","x":1,"y":2,"data":{"items":[{"mimeType":"text/plain","data":"sesame"}]}}`,
			`{"type":"keyDown","key":"Enter","text":"Ж"}`,
			`{"type":"keyDown","key":"Enter","text":"\r"}`,
		} {
			must(t, s.Record(Intent{
				Sequence: n + 1, Params: jsontext.Value(params), Password: password,
				State: &State{Target: &policy.Target{Text: "sesame"}, Accessibility: jsontext.Value(`{"value":"sesame"}`)},
			}, false))
		}
		must(t, s.Close())
		stored := everything(t, store)
		for _, part := range []string{"Ж", "Semicolon", "U+0416", "18600186", "sesame"} {
			if strings.Contains(stored, part) == password {
				t.Errorf("password %v: %q stored: %v", password, part, password)
			}
		}
		wantRecord(t, s, 5, map[string]any{"context.params.key": "Enter"})
		if password {
			wantRecord(t, s, 1, map[string]any{
				"context.params.type": "keyDown", "context.params.key": "[SECRET]", "context.params.statelock_redacted": "secret_input",
			})
		}
	}
}

func TestASecretInAParametersNameIsRedacted(t *testing.T) {
	r := redactor{secrets: new(scrub.Values)}
	r.secrets.Add("injected")
	must(t, errors.Join(r.hide("sesame"), r.hide("type")))
	const form = `{"type":{"form.{\"a\":\"%s\"}":[""],"request.query.%s":null}}`
	if got := string(r.json(fmt.Appendf(nil, form, "sesame", "injected"))); got != fmt.Sprintf(form, scrub.Secret, scrub.Secret) {
		t.Error(got)
	}
}
