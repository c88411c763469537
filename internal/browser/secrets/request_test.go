package secrets

import (
	"net/url"
	"strings"
	"testing"
)

func TestAStandInBecomesTheValueOnlyInItsParameter(t *testing.T) {
	k := keeper(t, `deliver: request, submit_url: "https://api.example.com/token"`)
	standIn, err := k.Fill("{{secret:pw}}", passwordField(login))
	if err != nil || len(standIn) != maxStandIn {
		t.Fatal(standIn, err)
	}
	const form, multipart = "application/x-www-form-urlencoded", "multipart/form-data; boundary=b"
	part := func(options, value string) string {
		return "--b\r\nContent-Disposition: form-data; " + options + "\r\n\r\n" + value + "\r\n"
	}
	// In a body, @ is a stand-in that stays and $ is one that becomes value.
	for _, c := range []struct{ url, contentType, body, value string }{
		{login, form + "; charset=UTF-8", "user=a+b&password=$&comment=@", url.QueryEscape(password)},
		{login, form, "password=x;comment=@&Password=@&x=password=@", ""},
		{login, form, `{"password":"$"}`, `c0rrect h&rse\"é\\<1>`},
		{login, form, `{"a":"&comment=","password":"@"}`, ""},
		{login + "foo", form, "password=@", ""},
		{"https://api.example.com/token", "application/json", `{"a": {"password" : "$"}, "note":"@","@":["password","@"]}`, `c0rrect h&rse\"é\\<1>`},
		{login, "text/plain", `{"note":"{\"password\":\"@\"}"}`, ""},
		{login, "text/plain", `{"password":"@"} and more`, ""},
		{login, "text/xml", `<password>@</password>`, ""},
		{login, multipart, part(`name="note"`, "@") + part(`name="password"`, "$") + part(`name="password"; filename="f"`, "@") + "--b--\r\n", password},
		{login, multipart, part(`name="note"`, "x\r\nContent-Disposition: form-data; name=\"password\"\r\n\r\n@") + "--b--\r\n", ""},
	} {
		sent := strings.NewReplacer("@", standIn, "$", standIn).Replace(c.body)
		want := strings.NewReplacer("@", standIn, "$", c.value).Replace(c.body)
		got, mayGoTo := k.Complete(Request{c.url, c.contentType, []byte(sent)})
		if string(got.Body) != want || (mayGoTo != nil) != (want != sent) {
			t.Errorf("%s: got %s", c.body, got.Body)
		}
		if mayGoTo != nil && (!mayGoTo(login+"/2") || mayGoTo("https://bank.example.com/forum")) {
			t.Errorf("%s: a redirect is not held to the scope", c.body)
		}
	}
	got, _ := k.Complete(Request{URL: login + "?q=" + standIn + "&password=" + standIn})
	if want := login + "?q=" + standIn + "&password=" + url.QueryEscape(password); got.URL != want {
		t.Errorf("got %s", got.URL)
	}
}

func TestAFieldThatConfirmsAPasswordGetsTheSameStandIn(t *testing.T) {
	// @ becomes the value, and $ stays.
	for body, faults := range map[string]int{"password=@": 0, "password=@&password_confirmation=@": 0, "password=@&again=$": 1} {
		k, again := keeper(t, ""), passwordField(login)
		k.DistrustPages()
		again.Name = "password_confirmation"
		first, _ := k.Fill("{{secret:pw}}", passwordField(login))
		if second, err := k.Fill("{{secret:pw}}", again); second != first {
			t.Fatal(first, second, err)
		}
		got, _ := k.Complete(Request{login, "application/x-www-form-urlencoded", []byte(strings.NewReplacer("@", first, "$", first).Replace(body))})
		if told := k.Undelivered(true); string(got.Body) != strings.NewReplacer("@", url.QueryEscape(password), "$", first).Replace(body) || len(told) != faults {
			t.Errorf("the site got %s, and the agent %q", got.Body, told)
		}
	}
}

func TestAStandInSuitsItsField(t *testing.T) {
	k := keeper(t, "deliver: request, parameter: pin")
	standIn, _ := k.Fill("{{secret:pw}}", Field{URL: login, TakesText: true, Password: true, Numeric: true, MaxLength: 5})
	got, _ := k.Complete(Request{URL: login + "?pin=" + standIn})
	if len(standIn) != 5 || strings.Trim(standIn, "0123456789") != "" || !strings.HasSuffix(got.URL, url.QueryEscape(password)) {
		t.Errorf("the page got %q and the site %s", standIn, got.URL)
	}
	if err := keeper(t, "deliver: request").Check("{{secret:pw}}", Field{URL: login, TakesText: true, Password: true}); err == nil {
		t.Error("a field without a name was accepted")
	}
}

func TestASecretThatStaysBehindIsToldOfOnce(t *testing.T) {
	for _, c := range []struct{ url, body, want string }{
		{login, "password=STAND-IN", ""},
		{"https://stats.test/", "event=click", ""},
		{login, "password=5f4dcc3b", `never left the page. If the page hashes or encrypts what is typed, add "deliver: page"`},
		{"https://api.test/token?v=1", "password=STAND-IN", `add "submit_url: https://api.test/token"`},
		{login, "pass=STAND-IN", `the parameter "password"`},
	} {
		k := keeper(t, "")
		standIn, _ := k.Fill("{{secret:pw}}", passwordField(login))
		r := Request{URL: c.url, ContentType: "application/x-www-form-urlencoded", Body: []byte(strings.ReplaceAll(c.body, "STAND-IN", standIn))}
		k.Complete(r)
		missed, told := k.Missed(r, true), strings.Join(k.Undelivered(false), "")
		if missed != (c.want != "") || missed != (told != "") || !strings.Contains(told, c.want) || k.Undelivered(false) != nil {
			t.Errorf("%s to %s: missed is %v, and it told %q", c.body, c.url, missed, told)
		}
	}
}
