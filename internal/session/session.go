// Package session governs one agent connection and the browser behind it.
//
// Every command is looked up in the table (table.go), which forwards, answers,
// refuses or governs it. Input goes through the gate (gate.go), code is marked
// as the agent's (code.go), and all that the agent receives passes one filter
// (filter.go). Start at Run.
package session

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/chromium"
	"github.com/statelock/statelock/internal/browser/files"
	"github.com/statelock/statelock/internal/browser/logins"
	"github.com/statelock/statelock/internal/browser/network"
	"github.com/statelock/statelock/internal/browser/page"
	"github.com/statelock/statelock/internal/browser/pool"
	"github.com/statelock/statelock/internal/browser/secrets"
	"github.com/statelock/statelock/internal/callout/perception"
	"github.com/statelock/statelock/internal/callout/review"
	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/server/telemetry"
	"github.com/statelock/statelock/internal/store"
)

// Params holds what a session needs.
type Params struct {
	ID, AgentID, TenantID string
	Policy                *policy.Agent
	// Secrets is nil without a secrets file.
	Secrets *secrets.Set
	// Login is the saved session to start from, or nil.
	Login *logins.Login
	// Perception is nil without a vision model.
	Perception *perception.Judge
	// Evidence is closed by Run.
	Evidence *evidence.Session
	Store    *store.Store
	Reviews  *review.Desk
	Settings *config.Settings
	Logger   *slog.Logger
	Browsers *pool.Pool
	// Telemetry may be nil. Run ends it.
	Telemetry *telemetry.Session
	// OnViolation is told of the violation that ends the session, before the agent is.
	OnViolation func(Violation)
	// Server is Statelock's own listener, which the browser must not reach.
	Server net.Addr
}

type session struct {
	Params
	// ctx ends when the browser is about to be closed.
	ctx     context.Context
	agent   *agentConn
	conn    *cdp.Conn
	browser *page.Browser
	network *network.Monitor
	secrets *secrets.Keeper

	uploads   *files.Uploads
	downloads downloads
	// kept holds, by name, the function that stores each file with the evidence once.
	kept sync.Map

	// actions runs input and navigations one at a time, in the order in which they came.
	actions queue
	hands   hands
	holds   holds
	typing  typing
	// unfinished counts the work that the evidence still waits for.
	unfinished tasks
	// replays counts the scripted clicks that wait for a real one.
	replays tasks
	// heldAnswers has a *heldAnswer for each command that waits for them.
	heldAnswers sync.Map
	// fetching counts the running requests of Statelock.fetch.
	fetching atomic.Int32
	// frozen is set once nothing more may reach the browser or leave it.
	frozen atomic.Bool
	ended  chan ending
	// cutFor holds the cause if the session was cut off.
	cutFor atomic.Pointer[string]

	recording sync.Mutex // guards sequence, and keeps records in its order
	sequence  int

	mu       sync.Mutex // guards the fields below
	channels map[string]*channel
	memory   policy.Memory
	usage    policy.Usage
	shadow   shadowState
	// answers holds what rules that call out said of the last action.
	answers *answers
	// acting is the action that the browser is carrying out.
	acting *action
	// clearance is that of the last click or key press.
	clearance *clearance
	// activations holds each tab's last activation, which request rules read.
	activations map[*page.Tab]activation
	refusals    refusals
}

// An ending says how the agent's connection is closed.
type ending struct {
	code   websocket.StatusCode
	reason string
}

// lastWork bounds the wait for a post-condition or a screenshot when the agent has left.
const lastWork = 5 * time.Second

// Run serves one agent until it leaves, breaks its policy, or ctx ends. It
// returns with the connection, the browser and the evidence closed.
func Run(ctx context.Context, conn *websocket.Conn, p Params) {
	p.Logger = p.Logger.With("session", p.ID, "agent", p.AgentID)
	s := &session{
		Params: p, agent: newAgentConn(conn, p.Settings), ended: make(chan ending, 1),
		channels: map[string]*channel{"": {}}, activations: map[*page.Tab]activation{},
	}
	s.keepSecrets()
	end, err := s.run(ctx)
	if err != nil {
		s.Logger.Error("session could not start", "error", err)
		end = ending{websocket.StatusInternalError, "Statelock could not start a browser; its log has the cause"}
		if errors.Is(err, errRestore) {
			end.reason = "Statelock " + errRestore.Error() + "; its log has the cause"
		}
	}
	if err := s.Evidence.Close(); err != nil {
		s.Logger.Error("evidence is incomplete", "error", err)
	}
	s.Logger.Info("session ended", "code", int(end.code), "outcome", s.outcome(end))
	s.Telemetry.End(s.outcome(end))
	s.agent.close(end)
}

func (s *session) run(server context.Context) (ending, error) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(server))
	defer cancel()
	s.ctx = ctx
	s.holds.open(ctx)
	s.network = network.New(ctx, network.Params{
		Policy: s.Policy, Settings: s.Settings, Evidence: s.Evidence, Server: s.Server, Session: traffic{s},
		Secrets: s.secrets,
	})
	process, err := s.Browsers.Take(server, s.network.Rules())
	if err != nil {
		return ending{}, err
	}
	removeFiles, err := s.openFiles(process.Dir())
	defer removeFiles()
	defer process.Close()
	defer cancel()
	if err != nil {
		return ending{}, err
	}
	if err := s.attach(process.Browser); err != nil {
		return ending{}, err
	}
	if err := s.restoreLogin(server); err != nil {
		return ending{}, err
	}
	s.receiveDownloads("")
	s.Logger.Info("session started", "browser", process.Product())
	s.Telemetry.Started()
	go s.serveAgent()
	go s.enforceLimits()
	go s.watchForHangs()

	var end ending
	select {
	case end = <-s.ended:
	case <-server.Done():
		end = s.interrupted(context.Cause(server))
	}
	s.agent.stopReading()
	s.holds.cancel()
	saveLogin := s.endLogin(end)
	saveLogin(s.finishWork())
	s.frozen.Store(true)
	return end, nil
}

func (s *session) serveAgent() {
	if err := s.agent.serve(s.ctx, s.dispatch); errors.Is(err, errTooLarge) {
		s.cutOff(causeTooLarge, websocket.StatusMessageTooBig,
			fmt.Sprintf("the agent sent a message of more than %d bytes (STATELOCK_MAX_MESSAGE_BYTES)", s.Settings.MaxMessageBytes), nil)
	} else {
		s.end(ending{code: websocket.StatusNormalClosure})
	}
}

func (s *session) attach(process *chromium.Browser) error {
	s.conn = cdp.NewConn(process)
	s.conn.BodyLimit = s.Policy.BodyLimit
	s.browser = page.New(s.conn, s.Settings, s.Policy.Isolated(), watcher{s})
	s.network.Watch(s.browser)
	s.applyRedaction()
	// Until then the root session tells of Statelock's own, which the agent must not learn of.
	var attached atomic.Bool
	go func() {
		err := s.conn.Run(func(m cdp.Message) {
			if s.browser.Crashed(m) {
				s.cutOff(causePageCrashed, websocket.StatusInternalError, "a page crashed", nil)
			}
			if !s.downloadEvent(m) && !s.browser.Handle(m) && attached.Load() {
				s.relayEvent(m)
			}
		})
		if s.ctx.Err() == nil {
			s.cutOff(causeBrowserCrashed, websocket.StatusInternalError, "the browser closed unexpectedly", fmt.Errorf("%w\n%s", err, process.Output()))
		}
	}()
	ctx, cancel := context.WithTimeout(s.ctx, s.Settings.ChromiumStartTimeout)
	defer cancel()
	defer attached.Store(true)
	return s.browser.Attach(ctx)
}

// finishWork lets the last action be judged, so that leaving does not spare an agent its post-conditions.
// It reports whether there was time enough.
func (s *session) finishWork() bool {
	done := make(chan struct{})
	s.actions.add(func() {
		s.checkOwed()
		s.unfinished.after(func() { close(done) })
	})
	select {
	case <-done:
		return true
	case <-time.After(lastWork):
		return false
	}
}

// end ends the session, unless something else already has.
func (s *session) end(e ending) {
	select {
	case s.ended <- e:
	default:
	}
}

// fail ends the session for a fault that is not the agent's. Only the log is told the cause.
func (s *session) fail(what string, cause error) {
	s.cutOff(causeFault, websocket.StatusInternalError, what, cause)
}

// guard says how the agent's code is treated in a frame. A frame within a guarded page is guarded.
func (s *session) guard(f *page.Frame) policy.Guard { return network.GuardOf(s.Policy, f) }
