package session

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/coder/websocket"
	"go.uber.org/goleak"

	"github.com/statelock/statelock/internal/browser/pool"
	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/internal/evidence/audit"
	"github.com/statelock/statelock/internal/evidence/evidencetest"
	"github.com/statelock/statelock/internal/evidence/verify"
	"github.com/statelock/statelock/internal/policy"
)

// A trap is a log that panics at one message, on whichever goroutine writes that.
type trap string

func (trap) Enabled(context.Context, slog.Level) bool { return true }
func (t trap) WithAttrs([]slog.Attr) slog.Handler     { return t }
func (t trap) WithGroup(string) slog.Handler          { return t }

func (t trap) Handle(_ context.Context, r slog.Record) error {
	if r.Message == string(t) {
		panic("a fault")
	}
	return nil
}

func TestASessionEndsWholeAndLeavesNoGoroutine(t *testing.T) {
	must, settings := evidencetest.Must(t), config.Default()
	settings.ChromiumPath = os.Getenv("STATELOCK_CHROMIUM_PATH")
	launcher, err := pool.NewLauncher(t.Context(), settings, slog.New(slog.DiscardHandler))
	must(err)
	set, err := policy.Load(policy.File{Name: "policy.yaml", Data: []byte("policies: [{agent_id: clerk, on_violation: refuse}]")})
	must(err)
	agent, _ := set.Agent("clerk")

	for name, c := range map[string]struct {
		panicAt trap
		code    websocket.StatusCode
		outcome string
	}{
		"the agent leaves":        {"", websocket.StatusNormalClosure, audit.Blocked},
		"a panic at the start":    {"session started", websocket.StatusInternalError, audit.CutOff},
		"a panic at the socket":   {"command", websocket.StatusInternalError, audit.CutOff},
		"a panic within the gate": {"refused", websocket.StatusInternalError, audit.CutOff},
	} {
		t.Run(name, func(t *testing.T) {
			must, store := evidencetest.Must(t), evidencetest.Open(t, t.TempDir(), nil)
			defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
			p := Params{ID: "a", AgentID: "clerk", Policy: agent, Settings: settings, Logger: slog.New(c.panicAt), Browsers: pool.New(launcher)}
			p.Evidence = evidencetest.Begin(t, store, p.ID)
			ended := make(chan struct{})
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				defer close(ended)
				if socket, err := websocket.Accept(w, r, nil); err == nil {
					Run(t.Context(), socket, p)
				}
			}))
			defer server.Close()

			socket, _, err := websocket.Dial(t.Context(), server.URL, nil)
			must(err)
			for id, method := range []string{"Fetch.enable", "Browser.close"} {
				_ = socket.Write(t.Context(), websocket.MessageText, fmt.Appendf(nil, `{"id":%d,"method":%q}`, id, method))
			}
			for err == nil {
				_, _, err = socket.Read(t.Context())
			}
			<-ended
			session, readErr := audit.NewFolder(store.Dir()).Session("", p.ID)
			must(readErr)
			report, verifyErr := verify.Path(store.Dir(), verify.Options{})
			must(verifyErr)
			if websocket.CloseStatus(err) != c.code || session.Outcome != c.outcome || evidencetest.Statuses(report) != "a:whole" {
				t.Errorf("got %v, and a session that is %s and %s", err, session.Outcome, evidencetest.Statuses(report))
			}
		})
	}
}
