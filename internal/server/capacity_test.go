package server

import (
	"context"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"
)

func (h *harness) eventually(what string, holds func() bool) {
	h.t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			h.t.Fatal("waited in vain for " + what)
		}
	}
}

// occupy opens a session, and returns the function that ends it.
func (h *harness) occupy(key string) (leave func()) {
	conn, _, err := websocket.Dial(h.t.Context(), h.url+"/statelock", &websocket.DialOptions{HTTPHeader: header([]string{key})})
	if err == nil {
		_, _, err = conn.Read(h.t.Context())
	}
	if err != nil {
		h.t.Fatal(err)
	}
	return func() { _ = conn.CloseNow() }
}

func (h *harness) wantLimit(status int, method, address, key, setting string) {
	h.t.Helper()
	request := must(http.NewRequest(method, h.absolute(address), nil))
	request.Header = header([]string{key})
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		h.t.Fatal(err)
	}
	_ = response.Body.Close()
	detail, _ := h.want(status, method, address, "", key)["detail"].(string)
	if response.Header.Get("Retry-After") == "" || !strings.Contains(detail, setting) {
		h.t.Errorf("%s: Retry-After %q, detail %q", address, response.Header.Get("Retry-After"), detail)
	}
}

func TestALimitRefusesAndLeavesTheSessionURLUsable(t *testing.T) {
	h := start(t, "STATELOCK_MAX_SESSIONS=2", "STATELOCK_MAX_SESSIONS_PER_AGENT=1", "STATELOCK_MAX_UNUSED_SESSION_URLS=1")
	url := h.want(200, "POST", "/sessions", "", "slk_reader")
	h.wantLimit(429, "POST", "/sessions", "slk_reader", "STATELOCK_MAX_UNUSED_SESSION_URLS")

	leave := h.occupy("slk_reader")
	h.wantLimit(429, "POST", "/sessions", "slk_reader", "STATELOCK_MAX_SESSIONS_PER_AGENT")
	h.wantLimit(429, "GET", url["cdp_url"].(string)+"/json/version", "Accept: */*", "STATELOCK_MAX_SESSIONS_PER_AGENT")
	h.wantDial("http 429", url["ws_url"].(string))
	h.wantDial("http 429", "/statelock", "slk_reader")

	defer h.occupy("slk_payer")()
	h.wantLimit(503, "POST", "/sessions", "slk_payer_other", "STATELOCK_MAX_SESSIONS)")
	h.wantDial("http 503", "/statelock", "slk_payer_other")
	h.wantDial("close 4401", "/statelock", "slk_wrong")
	h.want(200, "GET", "/readyz", "")

	leave()
	h.eventually("room", func() bool { return h.server.claimSeats(0) == nil })
	h.wantDial("acme/reader", url["ws_url"].(string))
}

func TestLimitsHoldInARace(t *testing.T) {
	for _, setting := range []string{"STATELOCK_MAX_SESSIONS=3", "STATELOCK_MAX_SESSIONS_PER_AGENT=3"} {
		h := start(t, setting)
		var admitted atomic.Int32
		var dials sync.WaitGroup
		for range 12 {
			dials.Go(func() {
				switch outcome, _ := h.dial("/statelock", "slk_reader"); outcome {
				case "acme/reader":
					admitted.Add(1)
				case "http 503", "http 429", "close 1013":
				default:
					t.Errorf("%s: %s", setting, outcome)
				}
			})
		}
		if dials.Wait(); admitted.Load() != 3 {
			t.Errorf("%s: %d were admitted", setting, admitted.Load())
		}
	}
}

func TestDrainingWaitsForSessionsAndRefusesNewOnes(t *testing.T) {
	h := start(t)
	leave := h.occupy("slk_reader")
	var drained atomic.Bool
	go func() {
		h.server.Drain(context.Background())
		drained.Store(true)
	}()
	h.eventually("draining", func() bool { return h.server.claimSeats(0) == draining })
	h.wantLimit(503, "GET", "/readyz", "Accept: */*", "shutting down")
	h.wantLimit(503, "POST", "/sessions", "slk_payer", "shutting down")
	h.want(200, "GET", "/healthz", "")
	h.want(200, "GET", "/reviews", "", "slk_reviewer")
	if drained.Load() || h.running.Load() != 1 {
		t.Error("the running session was not waited for")
	}
	leave()
	h.eventually("the end of draining", drained.Load)
}

func TestReadinessNeedsTheEvidenceFolderAndTheDatabase(t *testing.T) {
	h := start(t)
	h.want(200, "GET", "/readyz", "")
	_ = os.Rename(h.evidence, h.evidence+"-gone")
	h.ahead.Add(int64(time.Minute))
	h.wantLimit(503, "GET", "/readyz", "Accept: */*", "evidence")
	_ = h.store.Close()
	h.ahead.Add(int64(time.Minute))
	h.wantLimit(503, "GET", "/readyz", "Accept: */*", "database")
}

func TestThePublicURLNamesTheServer(t *testing.T) {
	h := start(t, "STATELOCK_PUBLIC_URL=https://Statelock.example.com:443/Gate/")
	url := h.want(200, "POST", "/sessions", "", "slk_payer", "Origin: https://statelock.example.com")
	path, ok := strings.CutPrefix(url["cdp_url"].(string), "https://statelock.example.com/Gate/sessions/slt_")
	socket := "wss://statelock.example.com/Gate/sessions/slt_" + path + "/devtools"
	if !ok || url["ws_url"] != socket || h.want(200, "GET", "/sessions/slt_"+path+"/json/version", "")["webSocketDebuggerUrl"] != socket {
		t.Errorf("got %v", url)
	}
	h.want(403, "POST", "/sessions", "", "slk_payer", "Origin: https://statelock.example.co")
}
