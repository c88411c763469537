package policy_test

import (
	"strings"
	"testing"

	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/policy/scope"
)

func TestRequestAccessGrantsExactly(t *testing.T) {
	a := agent(t, `request_access: [
		{url_pattern: '^https://Portal\.example\.com/api/(invoices|notes)', methods: [get, POST]},
		{url_pattern: '^https?://files\.example\.com:[0-9]+/'},
		{url_pattern: '^http://10\.0\.0\.1/?.*'}]`)
	const api, none = "https://portal.example.com/api/", "no request_access entry"
	for request, want := range map[string]string{
		"GET " + api + "invoices?a=1#b":                 allowed,
		"post HTTPS://PORTAL.example.com:443/api/notes": allowed,
		"GET http://files.example.com:81":               allowed,
		"GET http://10.0.0.1/x":                         allowed,
		"DELETE " + api + "invoices":                    "only GET, POST",
		"POST " + api + "invoices?_method=delete":       "only GET, POST",
		"POST https://files.example.com:81/":            "only GET",
		"GET " + api + "users":                          none,
		"GET " + api + "INVOICES":                       none,
		"GET https://portal.example.com:8443/api/notes": none,
		"GET https://portal.example.com./api/notes":     none,
		"GET https://evil.test/?" + api + "notes":       none,
		"GET http://10.0.0.1.evil.test/":                none,
		"GET http://10.0.0.1:81/":                       none,
		"GET http://10.0.0.1@evil.test/":                "user name",
		"GET http://10.1/":                              "four plain numbers",
		"GET http://0x0a.0.0.1/":                        "four plain numbers",
		"GET http://[fe80::1%25eth0]/":                  "not valid",
		"GET https://files.example.com:99999/":          "not valid",
		"GET https://%70ortal.example.com/api/notes":    "not valid",
		"GET https:///portal.example.com/api/notes":     "not valid",
		"GET wss://portal.example.com/api/notes":        "must start with",
		"GET /api/notes":                                "must start with",
		"GET " + api + "notes/../users":                 "segment",
		"GET " + api + "notes/%2E%2e/users":             "segment",
		"GET " + api + "notes/..%2Fusers":               "segment",
		"GET " + api + "notes/..;/users":                "segment",
		"GET " + api + "notes/./x":                      "segment",
		"GET " + api + `notes\x`:                        "percent-encode",
		"GET " + api + "notes/é":                        "percent-encode",
		"GET " + api + "notes/a b":                      "percent-encode",
		"GET " + api + "notes/.\t./users":               "percent-encode",
	} {
		method, raw, _ := strings.Cut(request, " ")
		url, err := scope.Canonical(raw)
		if err != nil {
			expect(t, request, policy.Verdict{Reason: err.Error()}, want)
			continue
		}
		_, verdict := a.GrantRequest(policy.Request{Method: method, URL: url})
		expect(t, request, verdict, want)
	}
}

func TestRequestAccessIsCheckedAtLoad(t *testing.T) {
	for entry, want := range map[string]string{
		`url_pattern: 'https://a\.test/'`:                                "must start like",
		`url_pattern: '^https://a.test/'`:                                "must start like",
		`url_pattern: '^https://.*\.test/'`:                              "must start like",
		`url_pattern: '^https://a\.test'`:                                "must start like",
		`url_pattern: '^https://a\.test/[(]|x'`:                          "outside parentheses",
		`url_pattern: '^https://a\.test/('`:                              "not a valid pattern",
		`url_pattern: '^https://a\.test/', methods: []`:                  "at least one",
		`url_pattern: '^https://a\.test/', methods: ["GET POST"]`:        "on its own",
		`url_pattern: '^https://a\.test/', max_response_bytes: 12000000`: "11 MiB",
		`methods: [GET]`: `missing key "url_pattern"`,
	} {
		_, err := policy.Load(policy.File{Name: "p.yaml", Data: []byte("policies: [{agent_id: a, request_access: [{" + entry + "}]}]")})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", entry, err, want)
		}
	}
}
