package secrets

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const (
	password = `c0rrect h&rse"é\<1>`
	login    = "https://bank.example.com/login"
	// The seed of RFC 6238's test vectors.
	seed = "GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ"
)

func load(entries ...string) (*Set, error) {
	environment := map[string]string{"PW": password, "SEED": seed}
	return Load("s.yaml", []byte("secrets:\n- {"+strings.Join(entries, "}\n- {")+"}"), func(name string) string { return environment[name] }, tenantsOf)
}

func tenantsOf(agent string) []string {
	if agent == "twin" {
		return []string{"acme", "globex"}
	}
	return []string{"acme"}
}

// keeper has the secret "pw" for the login page, with more keys.
func keeper(t testing.TB, keys string) *Keeper {
	t.Helper()
	if !strings.Contains(keys, "value_") {
		keys = "value_env: PW, " + keys
	}
	set, err := load(`name: pw, agents: [a], url_contains: "` + login + `", ` + keys)
	if err != nil {
		t.Fatal(err)
	}
	return set.Keeper("acme", "a")
}

func passwordField(url string) Field {
	return Field{URL: url, Name: "password", TakesText: true, Password: true}
}

func TestFaultsInTheFileAreNamed(t *testing.T) {
	const good = `name: pw, agents: [a], url_contains: "https://x.test/", `
	for entry, want := range map[string]string{
		good + "value_env: NONE":                                               "s.yaml:2:60: the environment variable NONE is missing or empty",
		good + "value_file: /no/such":                                          "cannot read the secret",
		good:                                                                   `either "value_env" or "value_file"`,
		good + "value_env: PW, value_file: f":                                  `either "value_env" or "value_file"`,
		good + "value_env: PW, totp: true":                                     "neither a base32 seed",
		good + "value_env: PW, deliver: requets":                               `did you mean "request"`,
		good + "value_env: PW, deliver: http_auth":                             "need each other",
		good + "value_env: PW, username: bot":                                  "need each other",
		good + "value_env: PW, deliver: http_auth, username: 'a:b'":            "without a colon",
		good + "value_env: SEED, deliver: http_auth, username: a, totp: true":  "is never typed",
		good + "value_env: PW, deliver: ":                                      "unknown delivery",
		good + "value_env: PW, deliver: page, parameter: p":                    `need "deliver: request"`,
		good + "value_env: PW, deliver: request, submit_url: /api":             "must start with the site's origin",
		good + "value_env: PW}\n- {" + good + "value_env: PW":                  "already named",
		`name: pw, agents: [a], url_contains: /login, value_env: PW`:           "must start with the site's origin",
		`name: pw, agents: [a, twin], url_contains: "http://x", value_env: PW`: `acme and globex each have an agent "twin"; say whose the secret is, as with "tenant: acme"`,
		`name: pw, agents: [], url_contains: "https://x.test", value_env: PW`:  `"agents" must list`,
		`name: a b, agents: [a], url_contains: "http://x", value_env: PW`:      "a name has",
	} {
		if _, err := load(entry); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), password) {
			t.Errorf("%s: got %v, want %q", entry, err, want)
		}
	}
}

func TestAValueFileAsWindowsSavesIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pw")
	for encoding, content := range map[string]string{"UTF-8": "\ufeff a b \r\n", "UTF-16": "\xff\xfe \x00a\x00 \x00b\x00 \x00\r\x00\n\x00"} {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, _ := keeper(t, "deliver: page, value_file: "+path).Fill("{{secret:pw}}", passwordField(login)); got != " a b " {
			t.Errorf("%s: got %q", encoding, got)
		}
	}
}

func TestASecretIsTypedOnlyWhereItsEntryAllows(t *testing.T) {
	k := keeper(t, "deliver: page")
	for url, allowed := range map[string]bool{
		login: true, login + "/2fa?next=1": true, "https://BANK.example.com:443/login": true,
		login + "foo": false, login + "/..%2Fforum": false, "about:srcdoc": false, "blob:" + login: false,
		"https://bank.example.com/forum/login": false, "http://bank.example.com/login": false,
		"https://bank.example.com:8443/login": false, "https://bank.example.com@evil.test/login": false,
		"https://bank.example.com.evil.test/login": false, "https://bank.example.com./login": false,
		"https://evil.test/?" + login: false,
	} {
		if got, err := k.Fill("<{{secret:pw}}>", passwordField(url)); (got == "<"+password+">") != allowed || (err == nil) != allowed {
			t.Errorf("%s: got %q, %v", url, got, err)
		}
	}
	text, short := Field{URL: login, TakesText: true, OneTimeCode: true}, passwordField(login)
	short.MaxLength = 8
	set, _ := load(`name: pw, agents: [a], url_contains: "` + login + `", value_env: PW`)
	for want, err := range map[string]error{
		"only into password fields": k.Check("{{secret:pw}}", text),
		"no text field":             k.Check("{{secret:pw}}", Field{URL: login}),
		"only 8 characters":         k.Check("{{secret:pw}}", short),
		`no secret named "other"`:   k.Check("{{secret:pw}}{{secret:other}}", passwordField(login)),
		`no secret named "pw"`:      set.Keeper("acme", "b").Check("{{secret:pw}}", passwordField(login)),
		"allows headers":            k.CheckHeader("Authorization", "{{secret:pw}}", login),
		"is outside":                keeper(t, "password_fields_only: false").CheckHeader("Authorization", "{{secret:pw}}", login+"foo"),
		`"parameter: Accept"`:       keeper(t, "password_fields_only: false").CheckHeader("Accept", "{{secret:pw}}", login),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if err := keeper(t, "password_fields_only: false, deliver: page").Check("{{secret:pw}}", text); err != nil {
		t.Error(err)
	}
}

func TestASecretBelongsToOneTenant(t *testing.T) {
	const rest = `url_contains: "` + login + `", deliver: page, value_env: `
	set, err := load(`name: pw, agents: [a], `+rest+"PW", `name: pw, agents: [twin], tenant: acme, `+rest+"PW", `name: pw, agents: [twin], tenant: globex, `+rest+"SEED")
	if err != nil {
		t.Fatal(err)
	}
	for who, want := range map[owner]string{{"acme", "a"}: password, {"globex", "a"}: "", {"acme", "twin"}: password, {"globex", "twin"}: seed, {"default", "twin"}: ""} {
		if got, _ := set.Keeper(who.tenant, who.agent).Fill("{{secret:pw}}", passwordField(login)); got != want {
			t.Errorf("%v got %q", who, got)
		}
	}
}

func TestByDefaultAPageGetsOnlyAOneTimeCode(t *testing.T) {
	if got, err := keeper(t, "").Fill("{{secret:pw}}", passwordField(login)); err != nil || got == password {
		t.Errorf("the page got %q, %v", got, err)
	}
	codes := keeper(t, "value_env: SEED, totp: true")
	codes.now = func() time.Time { return time.Unix(59, 0) }
	if got, _ := codes.Fill("{{secret:pw}}", passwordField(login)); got != "287082" {
		t.Errorf("the page got the code %q", got)
	}
	for header, keys := range map[string]string{"Authorization": "", "X-Api-Key": "", "x-key": "parameter: X-Key", "Accept": "deliver: page"} {
		if got, err := keeper(t, "password_fields_only: false, "+keys).FillHeader(header, "{{secret:pw}}", login); got != password {
			t.Errorf("%s got %q, %v", header, got, err)
		}
	}
}

func TestOneTimeCodesMatchTheRFC(t *testing.T) {
	for _, c := range []struct {
		seed string
		at   int64
		want string
	}{
		{seed, 59, "287082"},
		{"gezd gnbv gy3t qojq gezd gnbv gy3t qojq", 1111111109, "081804"},
		{"otpauth://totp/Bank:ap?digits=8&secret=" + seed, 20000000000, "65353130"},
		{"otpauth://totp/x?digits=8&algorithm=SHA256&secret=" + seed + "GEZDGNBVGY3TQOJQGEZA====", 59, "46119246"},
	} {
		codes, err := parseTOTP(c.seed)
		if err != nil || codes.code(time.Unix(c.at, 0)) != c.want {
			t.Errorf("%s: want %s; %v", c.seed, c.want, err)
		}
	}
	k := keeper(t, "value_env: SEED, totp: true")
	k.now = func() time.Time { return time.Unix(59, 0) }
	code, err := k.Fill("{{secret:pw}}", Field{URL: login, TakesText: true, OneTimeCode: true, MaxLength: 6})
	if hidden := k.Text(code + " " + seed); code != "287082" || hidden != "[SECRET] [SECRET]" {
		t.Errorf("typed %q, showed %q; %v", code, hidden, err)
	}
}

func TestUnfinished(t *testing.T) {
	for text, want := range map[string]string{
		"a{": "{", "{{{": "{{", "{{sec": "{{sec", "{{secret:": "{{secret:", "{{{secret:a.b}": "{{secret:a.b}",
		"{{secret:a}}": "", "{{x": "", "{{secret:}": "", "{{secret:a b": "", "{{secret:a{": "{",
	} {
		if got := Unfinished(text); got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestASecretForChallengesIsNeverTyped(t *testing.T) {
	k := keeper(t, "deliver: http_auth, username: bot")
	if _, err := k.Fill("{{secret:pw}}", passwordField(login)); err == nil {
		t.Error("it was typed")
	}
	for origin, want := range map[string]bool{"https://bank.example.com": true, "https://evil.test": false, "http://bank.example.com": false} {
		if _, _, found := k.Login(origin, login); found != want {
			t.Errorf("a challenge from %s: answered is %v", origin, found)
		}
	}
}
