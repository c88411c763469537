package policy_test

import (
	"strings"
	"testing"

	"github.com/statelock/statelock/internal/policy"
)

func TestGuard(t *testing.T) {
	const (
		pay     = `id: pay, target_url_contains: "https://erp.example.com/pay"`
		sandbox = `id: sandbox, target_url_contains: "https://erp.example.com/sandbox", allow_synthetic_events: true`
		decline = `, untrusted_form_submissions: decline`
	)
	off, onPay := policy.Guard{}, policy.Guard{On: true, PolicyID: "pay"}
	for _, c := range []struct {
		policies []string
		url      string
		want     policy.Guard
	}{
		{[]string{pay}, erp, onPay},
		{[]string{pay}, "https://ERP.example.com./help", onPay},
		{[]string{pay}, "blob:https://erp.example.com/1234", onPay},
		{[]string{pay}, "https://erp.example.com.evil.test/pay", off},
		{[]string{`id: pay, target_url_contains: /pay`}, "https://any.test/", onPay},
		{[]string{`id: pay, target_url_contains: /pay`}, "about:blank", off},
		{[]string{sandbox}, "https://erp.example.com/help", off},
		{[]string{sandbox, pay}, "https://erp.example.com/sandbox", off},
		{[]string{sandbox, pay}, "https://erp.example.com/SANDBOX", onPay},
		{[]string{sandbox, pay}, "https://erp.example.com/help", onPay},
		{[]string{`allow_synthetic_events: true`, pay}, erp, onPay},
		{[]string{pay + decline}, erp, policy.Guard{On: true, DeclineForms: true, PolicyID: "pay"}},
		{[]string{pay + decline, `id: all`}, erp, onPay},
	} {
		if got := agent(t, c.policies...).Guard(c.url); got != c.want {
			t.Errorf("%v at %s: got %+v, want %+v", c.policies, c.url, got, c.want)
		}
	}
	a := agent(t, pay)
	if !a.Governs("https://erp.example.com/%70ay") || a.Governs("https://erp.example.com/help") {
		t.Error("Governs does not follow the scopes")
	}
}

func TestAgentCodeIsIsolatedUnlessGuardedIsNamed(t *testing.T) {
	for policies, want := range map[string]bool{
		"id: a":                       true,
		"agent_code: guarded":         false,
		"id: a | agent_code: guarded": false,
		"agent_code: isolated | agent_code: guarded": true,
		"id: a | mode: shadow, agent_code: guarded":  true,
	} {
		if agent(t, strings.Split(policies, "|")...).Isolated() != want {
			t.Errorf("%s: Isolated is %v", policies, !want)
		}
	}
}

func TestRefuses(t *testing.T) {
	const lenient = `id: lenient, target_url_contains: /pay, on_violation: refuse`
	mixed, builtIn := agent(t, lenient, `id: strict, target_url_contains: /admin`), policy.Block("synthetic_event", "")
	for name, c := range map[string]struct {
		agent   *policy.Agent
		verdict policy.Verdict
		url     string
		want    bool
	}{
		"its own policy":          {mixed, policy.Verdict{Phase: policy.Pre, PolicyID: "lenient"}, erp + "/admin", true},
		"another policy":          {mixed, policy.Verdict{Phase: policy.Pre, PolicyID: "strict"}, erp, false},
		"an unknown policy":       {mixed, policy.Verdict{Phase: policy.Pre, PolicyID: "other"}, erp, false},
		"a post-condition":        {mixed, policy.Verdict{Phase: policy.Post, PolicyID: "lenient"}, erp, false},
		"built in":                {mixed, builtIn, erp, true},
		"built in, under both":    {mixed, builtIn, erp + "/admin", false},
		"built in, under neither": {mixed, builtIn, "about:blank", false},
		"built in, all refuse":    {agent(t, lenient), builtIn, "about:blank", true},
	} {
		if got := c.agent.Refuses(c.verdict, c.url); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func expectURLs(t *testing.T, allows func(string) bool, yes, no string) {
	t.Helper()
	for want, urls := range map[bool]string{true: yes, false: no} {
		for url := range strings.FieldsSeq(urls) {
			if allows(url) != want {
				t.Errorf("%s: allowed is %v", url, !want)
			}
		}
	}
}

func TestAllowedOrigins(t *testing.T) {
	a := agent(t, `allowed_origins: ["https://erp.example.com/"]`, `id: none`, `allowed_origins: ["https://*.bank.example", "http://[::1]:8010"]`)
	expectURLs(t, a.Origins().Allow,
		`https://erp.example.com/x wss://erp.example.com/ https://ERP.example.com:443 https://a.b.bank.example/ http://[::1]:8010/
		about:blank data:text/plain,x blob:https://erp.example.com/1`,
		`http://erp.example.com/ ws://erp.example.com/ https://erp.example.com:8443/ https://erp.example.com@evil.test/
		https://erp.example.com.evil.test/ https://bank.example/ https://evilbank.example/ https://evil.test/.bank.example
		blob:https://evil.test/1 file:///etc/hosts ftp://erp.example.com/ https://erp.example.com:x/`)
	if !a.Origins().AllowHost("WWW.bank.example", 443, false) || !a.Origins().AllowHost("::1", 8010, false) || a.Origins().AllowHost("erp.example.com", 80, false) || a.Origins().AllowHost("", 443, false) {
		t.Error("AllowsHost does not follow the origins")
	}
	if open := agent(t, `id: open`); a.Origins().Reach("https://cdn.test/a.js", true).Allowed || !open.Origins().Allow(erp) || !open.Origins().AllowHost("a.test", 1, true) {
		t.Error("an agent without allowed_origins is restricted, or one with them is not")
	}
}

func TestAnAgentKeepsToTheOriginsThatItsPoliciesName(t *testing.T) {
	for keys, named := range map[string]string{
		`target_url_contains: "https://a.test/pay"`:                                            "https://a.test/",
		`pre_conditions: [{trigger: {request: {url_contains: "https://a.test/p"}}, deny: {}}]`: "https://a.test/",
		`fields: [{name: f, key: f, url_contains: "https://a.test/"}]`:                         "https://a.test/",
		`fields: [{name: f, key: f, allowed_origins: ["https://*.a.test"]}]`:                   "https://www.a.test/",
		`operations: [{name: pay, request: {method: POST, url: "https://a.test/pay"}}]`:        "https://a.test/",
		`allowed_websockets: ["wss://a.test/live"]`:                                            "wss://a.test/live",
		`request_access: [{url_pattern: '^https?://a\.test:[0-9]+/'}]`:                         "http://a.test:81/ https://a.test:82/",
		`target_url_contains: "127.0.0.1:8080/pay"`:                                            "http://127.0.0.1:8080/",
		`target_url_contains: a.com/pay`:                                                       "https://a.com/ http://www.a.com/",
		`target_url_contains: erp.corp`:                                                        "https://erp.corp:8443/",
	} {
		a := agent(t, keys, "id: everywhere")
		expectURLs(t, a.Origins().Allow, named+" about:blank", "http://localhost:8080/pay https://a.test.evil.test/ https://a.com:8443/ http://127.0.0.1:8081/")
		if !a.Origins().Reach("https://cdn.test/a.js", true).Allowed || !a.Origins().AllowHost("cdn.test", 443, false) || a.Origins().AllowHost("cdn.test", 443, true) {
			t.Errorf("%s: another origin must serve assets, and no sockets", keys)
		}
		if open := agent(t, keys, `allowed_origins: ["*"]`); !open.Origins().Allow("http://localhost:8080/") || open.Origins().NameHost("localhost", 8080) {
			t.Errorf(`%s: "*" must allow any origin, and name none`, keys)
		}
	}
	for _, text := range []string{"/pay", "pay", "index.php/admin", "pay.aspx", "/v1.2/"} {
		expectURLs(t, agent(t, "target_url_contains: "+text).Origins().Allow, erp, "")
	}
	expect(t, "the reason", agent(t, `target_url_contains: "https://a.test"`).Origins().Reach("https://sso.test/in?token=1", false), `add allowed_origins: ["https://sso.test"]`)
	if blocks := agent(t, `id: open`, `mode: shadow, target_url_contains: "https://a.test"`).Origins().InShadow(erp, false); len(blocks) != 1 {
		t.Errorf("a shadow policy found %v", blocks)
	}
}

func TestOnlyAPlainReadIsAnAsset(t *testing.T) {
	for request, want := range map[string]bool{
		"GET https://a.test/ Image": true, "OPTIONS https://a.test/ XHR": true, "GET https://a.test/ Document": false,
		"POST https://a.test/ Ping": false, "GET https://a.test/?_method=POST Image": false, "GET wss://a.test/ WebSocket": false,
	} {
		if part := strings.Fields(request); (policy.Request{Method: part[0], URL: part[1]}).IsAsset(part[2]) != want {
			t.Errorf("%s: IsAsset is %v", request, !want)
		}
	}
}

func TestAllowedWebSockets(t *testing.T) {
	const rule, listed = `pre_conditions: [{trigger: {request: {method: DELETE}}, deny: {}}]`, `allowed_websockets: ["wss://a.test/live"]`
	expectURLs(t, agent(t, `id: open`).AllowsWebSocket, "wss://a.test/", "")
	expectURLs(t, agent(t, rule).AllowsWebSocket, "", "wss://a.test/live")
	expectURLs(t, agent(t, `allowed_websockets: []`).AllowsWebSocket, "", "wss://a.test/live")
	expectURLs(t, agent(t, listed+`, allowed_origins: ["https://b.test"]`).AllowsWebSocket, "", "wss://a.test/live wss://b.test/")
	expectURLs(t, agent(t, rule, listed).AllowsWebSocket,
		"wss://a.test/live wss://a.test/live/1?x", "ws://a.test/live wss://a.test/ wss://a.test/LIVE wss://a.test/live/..%2Frpc")
}

func TestCookieAccess(t *testing.T) {
	a := agent(t, `cookie_access: {names: [csrftoken]}`, `cookie_access: {domains: [.Shop.test]}`)
	expectURLs(t, func(cookie string) bool {
		name, domain, _ := strings.Cut(cookie, "@")
		return a.AllowsCookie(name, domain)
	}, "csrftoken@a.test sid@shop.test sid@.shop.test sid@www.shop.test", "CSRFTOKEN@a.test sid@evilshop.test sid@.test sid@")
	none, all := agent(t, `id: none`), agent(t, `cookie_access: {all: true}`)
	if !a.ReadsCookies() || none.ReadsCookies() || none.AllowsCookie("sid", "a.test") || !all.AllowsCookie("sid", "a.test") {
		t.Error("cookies do not follow cookie_access")
	}
}
