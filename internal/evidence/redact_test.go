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
		want = strings.ReplaceAll(cmp.Or(want, text), "#", redactedMark)
		if got := new(redactor).text(text); got != want {
			t.Errorf("%q gave %q, want %q", text, got, want)
		}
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
		{"x-ann@example.com!", "=x-ann@example.com!", "=#"},
	} {
		var r redactor
		for value := range strings.SplitSeq(c.hidden, "|") {
			must(t, r.add(value))
		}
		if got, want := r.text(c.text), strings.ReplaceAll(c.want, "#", secretMark); got != want {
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
		for range random.IntN(maxEncodings + 1) {
			encoded = encodings[random.IntN(2)](encoded)
		}
		var r redactor
		must(t, r.add(password))
		if got := r.text("[" + encoded + "]"); got != "["+secretMark+"]" {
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
	r := redactor{scrub: strings.NewReplacer("injected", secretMark).Replace}
	must(t, errors.Join(r.add("sesame"), r.add("type")))
	const form = `{"type":{"form.{\"a\":\"%s\"}":[""],"request.query.%s":null}}`
	if got := string(r.json(fmt.Appendf(nil, form, "sesame", "injected"))); got != fmt.Sprintf(form, secretMark, secretMark) {
		t.Error(got)
	}
}
