package server

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/statelock/statelock/internal/server/auth"
)

const authOff = "STATELOCK_AUTH_MODE=none"

func TestSessionURL(t *testing.T) {
	h := start(t)
	created := h.want(200, "POST", "/sessions", "{}", "slk_payer")
	cdpURL, wsURL := created["cdp_url"].(string), created["ws_url"].(string)
	if !strings.HasPrefix(cdpURL, h.url+"/sessions/slt_") || wsURL != "ws"+cdpURL[4:]+"/devtools" || len(created) != 7 {
		t.Fatal(created)
	}

	// None of these uses the token up.
	for _, path := range []string{"/json/version", "/json/version/"} {
		if got := h.want(200, "GET", cdpURL+path, ""); got["webSocketDebuggerUrl"] != wsURL || got["Protocol-Version"] != "1.3" {
			t.Error(got)
		}
	}
	h.want(426, "GET", cdpURL+"/devtools", "")
	h.want(404, "GET", cdpURL, "")
	h.wantDial("http 403", wsURL, "Origin: https://evil.test")

	if id := h.wantDial("acme/payer", wsURL); id != created["session_id"] {
		t.Errorf("session %s, announced as %s", id, created["session_id"])
	}
	h.wantDial("close 4401", wsURL)
	h.want(404, "GET", cdpURL+"/json/version", "")
	if !strings.Contains(h.log(), "/sessions/{token}/devtools") {
		t.Errorf("requests are not logged:\n%s", h.log())
	}
}

func TestSessionURLExpires(t *testing.T) {
	h := start(t, "STATELOCK_SESSION_URL_TTL=100")
	short := h.want(200, "POST", "/sessions", "", "slk_payer")
	long := h.want(200, "POST", "/sessions", `{"ttl_seconds": 200}`, "slk_payer")
	if left := time.Until(must(time.Parse(time.RFC3339, long["expires_at"].(string)))); left < 150*time.Second || left > 200*time.Second {
		t.Errorf("expires in %s", left)
	}
	h.ahead.Store(int64(100 * time.Second))
	h.want(404, "GET", short["cdp_url"].(string)+"/json/version", "")
	h.wantDial("close 4401", short["ws_url"].(string))
	h.wantDial("acme/payer", long["ws_url"].(string))
}

func TestSessionURLBehindAProxy(t *testing.T) {
	created := start(t).want(200, "POST", "/sessions", "{}", "slk_payer", "Host: lock.test", "X-Forwarded-Proto: https")
	if !strings.HasPrefix(created["cdp_url"].(string), "https://lock.test/") || !strings.HasPrefix(created["ws_url"].(string), "wss://lock.test/") {
		t.Error(created)
	}
}

func TestSessionRequests(t *testing.T) {
	h := start(t)
	for body, status := range map[string]int{
		`{"agent_id": "payer", "ttl_seconds": 3600.0}`:                                               200,
		`{"agent_id": null, "ttl_seconds": null, "saved_session_name": null, "save_session": false}`: 200,

		`{"agent_id": "reader"}`:      403,
		`{"agent_id": 5}`:             422,
		`{"ttl": 5}`:                  422,
		`{"ttl_seconds": 0}`:          422,
		`{"ttl_seconds": 1.5}`:        422,
		`{"ttl_seconds": 3601}`:       422,
		`{"ttl_seconds": 1e999}`:      422,
		`{"saved_session_name": "x"}`: 422,
		`{"save_session": true}`:      422,
		`{`:                           422,
		`{} {}`:                       422,
		`[]`:                          422,

		`{"agent_id": "` + strings.Repeat("x", maxBodyBytes) + `"}`: 413,
	} {
		h.want(status, "POST", "/sessions", body, "slk_payer")
	}
	h.want(403, "POST", "/sessions", "{}", "slk_no_policy")
	h.want(401, "POST", "/sessions", "{}")
	for _, credential := range []string{"slk_wrong", "slk_reviewer", "slk_auditor", "Authorization: Basic slk_payer"} {
		h.want(401, "POST", "/sessions", "{}", credential)
	}
	h.want(200, "POST", "/sessions", "{}", "Authorization: bearer slk_reader")
}

func TestAURLWithASavedSessionIsRefusedWhereThoseAreOff(t *testing.T) {
	h := start(t)
	grant := auth.Grant{
		Agent: testKeys["slk_reader"], Key: auth.HashKey("slk_reader"), SessionID: "s", Expires: time.Now().Add(time.Hour), SavedSession: "bank",
	}
	h.wantDial("close 1011", "/sessions/"+must(h.store.IssueToken(t.Context(), grant, time.Now()))+"/devtools")
}

func TestAdmissionByHeaders(t *testing.T) {
	h := start(t)
	h.wantDial("acme/payer", "/statelock", "slk_payer")
	h.wantDial("other/payer", "/statelock?agent_id=payer", "slk_payer_other", "x-statelock-agent-id: payer")
	h.wantDial("close 4401", "/statelock?agent_id=payer")
	h.wantDial("close 4401", "/statelock?agent_id=reader", "slk_payer")
	h.wantDial("close 4401", "/statelock", "slk_payer", "x-statelock-agent-id: slk_payer")
	for _, key := range []string{"slk_wrong", "slk_reviewer", "slk_auditor", "slk_no_policy"} {
		h.wantDial("close 4401", "/statelock", key)
	}

	const id = "aaaaaaaa-1111-2222-3333-444444444444"
	if got := h.wantDial("acme/payer", "/statelock", "slk_payer", "x-statelock-session-id: AAAAAAAA111122223333444444444444"); got != id {
		t.Errorf("session id %s", got)
	}
	for _, bad := range []string{id, "../up", "slk_payer"} {
		h.wantDial("close 4409", "/statelock", "slk_reader", "x-statelock-session-id: "+bad)
	}
}

func TestNoSessionWithoutEvidence(t *testing.T) {
	h := start(t)
	if err := errors.Join(os.RemoveAll(h.evidence), os.WriteFile(h.evidence, nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	h.wantDial("close 1011", "/statelock", "slk_payer")
}

func TestAuthenticationOff(t *testing.T) {
	h := start(t, authOff)
	id := h.wantDial("default/payer", "/statelock?agent_id=payer")
	h.want(200, "GET", "/violations/"+id, "")
	h.wantDial("default/reader", "/statelock", "x-statelock-agent-id: reader")
	h.wantDial("close 4401", "/statelock")
	h.wantDial("close 4401", "/statelock?agent_id="+url.QueryEscape(strings.Repeat("ü", 200)))
	h.wantDial("default/payer", h.want(200, "POST", "/sessions", `{"agent_id": "payer"}`)["ws_url"].(string))
	h.want(422, "POST", "/sessions", "{}")
	h.want(403, "POST", "/sessions", `{"agent_id": "stranger"}`)
}

func TestWebPagesOfOtherOriginsAreRefused(t *testing.T) {
	h := start(t, authOff)
	for _, headers := range [][]string{
		{"Origin: https://evil.test"},
		{"Origin: null"},
		{"Origin: http://127.0.0.1:1"},
		{"Origin: http://rebound.test:8010", "Host: rebound.test:8010"},
		{"Origin: http://localhost.rebound.test", "Host: localhost.rebound.test"},
	} {
		h.wantDial("http 403", "/statelock?agent_id=payer", headers...)
		h.want(403, "POST", "/sessions", `{"agent_id": "payer"}`, headers...)
	}
	// Some WebSocket libraries send the server's own address as their origin.
	h.wantDial("default/payer", "/statelock?agent_id=payer", "Origin: "+h.url)
	h.wantDial("default/payer", "/statelock?agent_id=payer", "Origin: http://statelock:8000", "Host: statelock:8000")
	start(t).wantDial("acme/payer", "/statelock", "slk_payer", "Origin: https://lock.test", "Host: lock.test")
}

func TestAReboundNameReadsNothing(t *testing.T) {
	const rebound, browser = "Host: rebound.test:8010", "User-Agent: Mozilla/5.0"
	h := start(t, authOff, "STATELOCK_PUBLIC_URL=https://lock.test")
	for _, address := range []string{"/reviews", "/audit/sessions"} {
		h.want(403, "GET", address, "", rebound)
		for _, host := range []string{"lock.test", "statelock:8000", "localhost:8010", "[::1]:8010"} {
			h.want(200, "GET", address, "", "Host: "+host, browser)
		}
	}
	id := h.wantDial("default/payer", "/statelock?agent_id=payer", rebound)
	h.want(200, "GET", "/violations/"+id, "", rebound)
	h.want(403, "GET", "/violations/"+id, "", rebound, browser)
	start(t).want(200, "GET", "/reviews", "", "slk_reviewer", rebound, browser)
}

func TestViolations(t *testing.T) {
	h := start(t, "STATELOCK_VIOLATION_REGISTRY_SIZE=2")
	var ids []string
	for range 3 {
		ids = append(ids, h.wantDial("acme/payer", "/statelock", "slk_payer"))
	}
	h.want(404, "GET", "/violations/"+ids[0], "", "slk_payer")
	if got := h.want(200, "GET", "/violations/"+strings.ToUpper(ids[1]), "", "slk_payer"); got["session_id"] != ids[1] {
		t.Error(got)
	}
	for key, status := range map[string]int{"slk_payer": 200, "slk_reader": 404, "slk_payer_other": 404, "slk_reviewer": 401, "slk_wrong": 401} {
		h.want(status, "GET", "/violations/"+ids[2], "", key)
	}
	h.want(404, "GET", "/violations/slk_payer", "", "slk_payer")
}

func TestOtherRoutes(t *testing.T) {
	h := start(t)
	h.want(200, "GET", "/healthz", "")
	h.want(405, "GET", "/sessions", "")
	h.want(404, "GET", "/demo/finance", "")
	h.want(422, "GET", "/saved-sessions", "", "slk_payer")
	for _, path := range []string{"/json/version", "/json/version/"} {
		if hint := h.want(404, "GET", path, "")["detail"].(string); !strings.Contains(hint, "ws_url") {
			t.Error(hint)
		}
	}
}

func TestStopEndsSessionsAndWaitsForThem(t *testing.T) {
	h := start(t)
	h.wantDial("acme/payer", "/statelock", "slk_payer")
	before := h.running.Load()
	h.stop()
	if after := h.running.Load(); before != 1 || after != 0 {
		t.Errorf("%d sessions before the stop, %d after", before, after)
	}
}

func TestLocalhostMeansBothLoopbacks(t *testing.T) {
	other, err := net.Listen("tcp", "[::1]:0")
	if err != nil {
		t.Skip("this machine has no IPv6 loopback")
	}
	defer other.Close()
	if _, err := Listen("localhost", other.Addr().(*net.TCPAddr).Port); !errors.Is(err, syscall.EADDRINUSE) {
		t.Errorf("with ::1 taken: %v", err)
	}
	h := start(t)
	h.want(200, "GET", fmt.Sprintf("http://[::1]:%s/healthz", must(url.Parse(h.url)).Port()), "")
}
