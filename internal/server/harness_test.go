package server

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/statelock/statelock/internal/callout/review"
	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/evidence/audit"
	"github.com/statelock/statelock/internal/evidence/custody"
	"github.com/statelock/statelock/internal/evidence/signed"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/server/auth"
	"github.com/statelock/statelock/internal/store"
)

const testPolicy = `
policies:
  - {agent_id: payer, pre_conditions: [{prohibit_click_text: {values: [Delete]}}]}
  - {agent_id: reader, pre_conditions: [{prohibit_click_text: {values: [Delete]}}]}
`

var testKeys = map[string]auth.Identity{
	"slk_payer":       {Role: auth.Agent, ID: "payer", Tenant: "acme"},
	"slk_payer_other": {Role: auth.Agent, ID: "payer", Tenant: "other"},
	"slk_reader":      {Role: auth.Agent, ID: "reader", Tenant: "acme"},
	"slk_no_policy":   {Role: auth.Agent, ID: "stranger", Tenant: "acme"},
	"slk_dispatcher":  {Role: auth.Dispatcher, ID: "payer", Tenant: "acme"},
	"slk_dispatcher2": {Role: auth.Dispatcher, ID: "payer", Tenant: "other"},
	"slk_reviewer":    {Role: auth.Reviewer, ID: "payer", Tenant: "acme"},
	"slk_second":      {Role: auth.Reviewer, ID: "second", Tenant: "acme"},
	"slk_outsider":    {Role: auth.Reviewer, ID: "outsider", Tenant: "other"},
	"slk_auditor":     {Role: auth.Auditor, ID: "payer", Tenant: "acme"},
}

type object = map[string]any

// A harness is a server whose sessions record a violation if they are the payer's, say who they are, and wait.
type harness struct {
	t         *testing.T
	server    *Server
	url       string
	evidence  string
	logFile   string
	store     *store.Store
	requested chan string // the id of each new review
	desk      *review.Desk
	ahead     atomic.Int64 // how far the server's clock is ahead
	running   atomic.Int32
	records   sync.Map // each session's evidence, by its id
	stop      func()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var testKey = must(signed.NewKey(""))

func start(t *testing.T, environ ...string) *harness { return startIn(t, t.TempDir(), environ...) }

func startIn(t *testing.T, dir string, environ ...string) *harness {
	h := &harness{t: t, evidence: dir, logFile: filepath.Join(t.TempDir(), "log")}
	var keysFile []byte
	for key, who := range testKeys {
		agents := map[auth.Role][]string{auth.Dispatcher: {"payer"}}[who.Role]
		keysFile = must(auth.WithKey("keys.yaml", keysFile, who, auth.HashKey(key), agents...))
	}
	log := must(os.Create(h.logFile))
	settings, logger := must(config.Load(environ)), slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	h.store = must(store.Open(t.Context(), cmp.Or(settings.DatabaseURL, "sqlite:"+filepath.Join(t.TempDir(), "state.db"))))
	t.Cleanup(func() { _ = h.store.Close() })
	h.desk, h.requested = review.NewDesk(h.store, settings, logger), make(chan string)
	h.desk.Announce = func(event string, r *review.Review) {
		if event == review.EventRequested {
			h.requested <- r.ID
		}
	}
	folder := must(evidence.Open(h.evidence, evidence.Options{Key: testKey, Replica: true}))
	cluster := must(audit.NewCluster(folder, h.store, nil, logger))
	s := New(Options{
		Cluster:    cluster,
		Custody:    &custody.Keeper{Evidence: folder, DB: h.store, Cluster: cluster, Log: logger},
		Settings:   settings,
		Store:      h.store,
		Reviews:    h.desk,
		Policies:   must(policy.Load(policy.File{Name: "policy.yaml", Data: []byte(testPolicy)})),
		Keys:       must(auth.ParseKeys("keys.yaml", keysFile)),
		Evidence:   folder,
		Logger:     logger,
		RunSession: h.runSession,
	})
	s.now = func() time.Time { return time.Now().Add(time.Duration(h.ahead.Load())) }
	h.server = s
	listeners := must(Listen("localhost", 0))
	h.url = "http://" + listeners[0].Addr().String()

	ctx, cancel := context.WithCancel(context.Background())
	done, leave := make(chan error), must(s.Join(ctx, listeners[0].Addr()))
	go func() { done <- s.Serve(ctx, listeners...) }()
	h.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			t.Error(err)
		}
		leave()
		must(0, folder.Close())
	})
	// Every test thereby checks the log, at its most verbose and with no redaction to help.
	t.Cleanup(func() {
		h.stop()
		_ = log.Close()
		if text := h.log(); strings.Contains(text, "slk_") || strings.Contains(text, "slt_") {
			t.Errorf("a key or token is in the log:\n%s", text)
		}
	})
	return h
}

func (h *harness) runSession(ctx context.Context, conn *websocket.Conn, s Session) {
	h.running.Add(1)
	defer h.running.Add(-1)
	defer s.Evidence.Close()
	h.records.Store(s.ID, s.Evidence)
	if s.AgentID == "payer" {
		s.OnViolation("test", object{"session_id": s.ID, "rule": "test"})
	}
	_ = wsjson.Write(ctx, conn, object{"id": s.ID, "who": s.TenantID + "/" + s.AgentID})
	_, _, _ = conn.Read(ctx)
}

func (h *harness) log() string { return string(must(os.ReadFile(h.logFile))) }

// header reads "Name: value" lines. One that starts with slk_ is a key.
func header(lines []string) http.Header {
	all := http.Header{}
	for _, line := range lines {
		if strings.HasPrefix(line, "slk_") {
			line = "Authorization: Bearer " + line
		}
		name, value, _ := strings.Cut(line, ": ")
		all.Set(name, value)
	}
	return all
}

func (h *harness) absolute(address string) string {
	if strings.HasPrefix(address, "/") {
		return h.url + address
	}
	return address
}

func (h *harness) request(method, address, body string, headers ...string) (int, object) {
	h.t.Helper()
	request := must(http.NewRequest(method, h.absolute(address), strings.NewReader(body)))
	request.Header = header(headers)
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		h.t.Fatal(err)
	}
	defer response.Body.Close()
	var answer object
	if data := must(io.ReadAll(response.Body)); json.Unmarshal(data, &answer) != nil {
		h.t.Fatalf("%s %s: not JSON: %s", method, address, data)
	}
	if _, explained := answer["detail"].(string); response.StatusCode >= 400 && !explained {
		h.t.Errorf("%s %s: %d without a detail", method, address, response.StatusCode)
	}
	return response.StatusCode, answer
}

// dial connects and stays connected. The outcome is "tenant/agent", "close CODE" or "http STATUS".
func (h *harness) dial(address string, headers ...string) (outcome, sessionID string) {
	h.t.Helper()
	all := header(headers)
	conn, response, err := websocket.Dial(h.t.Context(), h.absolute(address), &websocket.DialOptions{
		HTTPHeader: all, Host: all.Get("Host"), CompressionMode: websocket.CompressionContextTakeover,
	})
	if response == nil {
		h.t.Fatal(err)
	} else if err != nil {
		return fmt.Sprint("http ", response.StatusCode), ""
	}
	h.t.Cleanup(func() { _ = conn.CloseNow() })
	if extensions := response.Header.Get("Sec-WebSocket-Extensions"); extensions != "" {
		h.t.Errorf("compression is on: %s", extensions)
	}
	var greeting struct{ ID, Who string }
	if err := wsjson.Read(h.t.Context(), conn, &greeting); err != nil {
		return fmt.Sprint("close ", int(websocket.CloseStatus(err))), ""
	}
	return greeting.Who, greeting.ID
}

func (h *harness) wantDial(want, address string, headers ...string) (sessionID string) {
	h.t.Helper()
	got, id := h.dial(address, headers...)
	if got != want {
		h.t.Errorf("connecting to %.80s with %q: got %s, want %s", address, headers, got, want)
	}
	return id
}

func (h *harness) want(status int, method, address, body string, headers ...string) object {
	h.t.Helper()
	got, answer := h.request(method, address, body, headers...)
	if got != status {
		h.t.Errorf("%s %s %.80s with %q: got %d %v, want %d", method, address, body, headers, got, answer, status)
	}
	return answer
}
