// Package session governs one agent connection and the browser behind it.
//
// Each command comes from the socket (agent.go) to the table (table.go), which forwards,
// answers or refuses it, or gives it to a part of the session. Whatever could have an
// effect goes through the gate, and all that the agent receives passes one filter
// (filter.go). Start at Run.
package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/chromium"
	"github.com/statelock/statelock/internal/browser/logins"
	"github.com/statelock/statelock/internal/browser/network"
	"github.com/statelock/statelock/internal/browser/page"
	"github.com/statelock/statelock/internal/browser/pool"
	"github.com/statelock/statelock/internal/browser/secrets"
	"github.com/statelock/statelock/internal/callout/perception"
	"github.com/statelock/statelock/internal/callout/review"
	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/evidence/scrub"
	"github.com/statelock/statelock/internal/gate"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/server/telemetry"
	"github.com/statelock/statelock/internal/store"
	"github.com/statelock/statelock/internal/tasks"
)

// Params holds what a session needs.
type Params struct {
	ID, AgentID, TenantID string
	Policy                *policy.Agent
	// Task is nil without one. Dispatcher gave it.
	Task       *policy.Task
	Dispatcher string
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
	// KeepAlive is how long the session outlives a socket, waiting for the next from Reconnections.
	KeepAlive     time.Duration
	Reconnections <-chan *websocket.Conn
	// OnStarted, if set, is given the live view once there is a browser.
	OnStarted func(review.Watch)
	// SignIn is set for a session without an agent, whose socket is nil.
	SignIn *review.SignIn
}

// core is what every part of a session works with.
type core struct {
	// ctx ends when the browser is about to be closed.
	ctx      context.Context
	tasks    *tasks.Group
	Policy   *policy.Agent
	Settings *config.Settings
	Logger   *slog.Logger
	life     *lifetime
	gate     *gate.Gate
	// browser is set before any command or event comes.
	browser *page.Browser
}

// A session puts the parts together, and starts and ends them in order.
type session struct {
	*core
	params     Params
	connection *connection
	network    *network.Monitor
	watcher    *watcher
	secrets    *secretInput
	login      *savedLogin
	uploads    *uploads
	downloads  *downloads
	live       *live
}

// Run serves one agent until it leaves, breaks its policy, or ctx ends. It returns with
// the connection, the browser and the evidence closed, and all of its goroutines ended.
func Run(ctx context.Context, socket *websocket.Conn, p Params) {
	s := newSession(context.WithoutCancel(ctx), socket, p)
	var err error
	s.tasks.Run(func() { err = s.serve(ctx) })
	s.life.end(ending{outcome: "no_browser"})
	s.tasks.Close()
	end := s.life.wait()
	if err != nil {
		s.Logger.Error("session could not start", "error", err)
		end.code, end.reason = websocket.StatusInternalError, "Statelock could not start a browser; its log has the cause"
		for _, cause := range []error{errRestore, errTask} {
			if errors.Is(err, cause) {
				end.reason = "Statelock " + cause.Error() + "; its log has the cause"
			}
		}
	}
	if err := p.Evidence.Close(); err != nil {
		s.Logger.Error("evidence is incomplete", "error", err)
	}
	s.Logger.Info("session ended", "code", int(end.code), "outcome", end.outcome)
	p.Telemetry.End(end.outcome)
	s.connection.agent.close(end)
	if p.SignIn != nil {
		p.SignIn.Ended(s.login.saved, cmp.Or(end.reason, "it could not be stored; the server's log has the cause"))
	}
}

func newSession(ctx context.Context, socket *websocket.Conn, p Params) *session {
	c := &core{Policy: p.Policy, Settings: p.Settings, Logger: p.Logger.With("session", p.ID, "agent", p.AgentID)}
	c.life = &lifetime{core: c, params: p, keeper: p.Secrets.Keeper(p.TenantID, p.AgentID), ended: make(chan struct{})}
	if p.Policy.Free() {
		c.life.keeper.DistrustPages()
	}
	c.tasks = tasks.NewGroup(ctx, c.life.panicked)
	c.ctx = c.tasks.Context()
	agent := newAgentConn(socket, tasks.NewGroup(ctx, c.life.panicked), p.Settings)
	c.life.agent = agent
	secrets, memory, refusals := &secretInput{c, c.life.keeper, &delivery{core: c, keeper: c.life.keeper}}, &memory{core: c}, &refusals{core: c}
	if p.Secrets != nil {
		agent.scrub = secrets.scrub
		p.Evidence.HideSecrets(secrets.keeper.Hidden())
	}
	c.Logger = scrub.Logger(c.Logger, p.Evidence.Redact)
	p.Evidence.Unredacted(p.Policy.Unredacted())
	who := evidence.Identity{SessionID: p.ID, AgentID: p.AgentID, TenantID: p.TenantID}
	c.gate = gate.New(gate.Params{
		Policy: p.Policy, Task: p.Task, Settings: p.Settings, Tasks: c.tasks, Logger: c.Logger, Now: time.Now, PicturesAfter: true,
		Session: c.life, Recorder: p.Evidence, Memory: memory,
		Ledger:    store.Ledger{Store: p.Store, TenantID: p.TenantID, AgentID: p.AgentID, SessionID: p.ID},
		Reviewers: p.Reviews.For(who, p.Evidence),
		Callouts:  &callouts{who, secrets.keeper, p.Perception, c.Logger},
	})
	requests := &requests{core: c, refusals: refusals, delivery: secrets.delivery, memory: memory, activations: map[*page.Tab]activation{}}
	uploads := &uploads{core: c}
	requests.monitor = network.New(network.Params{
		Policy: p.Policy, Settings: p.Settings, Tasks: c.tasks, Evidence: p.Evidence, Server: p.Server, Session: requests, Secrets: secrets.keeper,
		InUploads: func(boundary string) bool { return uploads.files.MayHold(boundary) },
		Uploaded:  uploads.inPages,
	})
	actions := &actions{core: c, refusals: refusals, requests: requests, secrets: secrets, telemetry: p.Telemetry}
	clicks, kept := &scriptClicks{core: c, actions: actions, refusals: refusals}, &keptFiles{core: c, evidence: p.Evidence}
	s := &session{
		core: c, params: p, network: requests.monitor, secrets: secrets,
		connection: &connection{core: c, agent: agent, clicks: clicks, channels: map[string]*channel{"": {commands: c.tasks.NewQueue()}}},
		watcher:    &watcher{c, requests, refusals, clicks, memory},
		uploads:    uploads,
	}
	uploads.actions, uploads.kept = actions, kept
	actions.uploads, actions.typing = s.uploads, &typing{core: c, actions: actions, holdsKeys: p.Secrets != nil}
	s.connection.typing, refusals.connection, c.life.refusals = actions.typing, s.connection, refusals
	s.connection.delivery, s.connection.network = secrets.delivery, s.network
	s.connection.interception = &interception{core: c, connection: s.connection, network: s.network}
	s.connection.newTargets = &newTargets{connection: s.connection, waiting: map[string]*channel{}}
	s.login = &savedLogin{core: c, Login: p.Login, connection: s.connection}
	s.downloads = &downloads{core: c, connection: s.connection, kept: kept, turns: c.tasks.NewQueue(), listeners: map[string]bool{}}
	help := &help{core: c, reviewers: p.Reviews.For(who, p.Evidence)}
	s.connection.takeover = &takeover{core: c, connection: s.connection, help: help, evidence: p.Evidence, signingIn: p.SignIn != nil}
	s.live = &live{core: c, takeover: s.connection.takeover, actions: actions, agentID: p.AgentID}
	s.connection.handlers = newTable(parts{
		who, actions, &navigation{c, s.network, memory}, &targets{c, s.connection, s.downloads, s.login},
		&agentCode{c, refusals, clicks, s.uploads}, &agentHTTP{core: c, network: s.network, secrets: secrets.keeper, evidence: p.Evidence}, s.uploads, s.downloads,
		s.connection.interception, help,
	})
	return s
}

var errTask = errors.New("could not record the task")

// lastWork bounds the wait for a post-condition or a screenshot when the agent has left.
const lastWork = 5 * time.Second

// judgesRequests reports whether rules may judge requests at any time in the session. A reload
// can add the first such rule only where WebSockets already had to be listed.
func (s *session) judgesRequests() bool { return s.Policy.RestrictsWebSockets() }

func (s *session) serve(server context.Context) (err error) {
	if p := s.params; p.Task != nil {
		if err := p.Evidence.KeepTask(p.Task, p.Dispatcher); err != nil {
			return errors.Join(errTask, err)
		}
	}
	var flags []string
	if s.judgesRequests() && !s.Policy.Origins().Listed() {
		flags = append(flags, chromium.NoEarlyHints)
	}
	process, err := s.params.Browsers.Take(server, s.network.Rules(), flags...)
	if err != nil {
		return err
	}
	// By default the files are in the browser's folder, which is removed even if the server is killed.
	err = errors.Join(s.uploads.open(process.Dir()), s.downloads.open(process.Dir()))
	defer func() {
		s.tasks.Cancel()
		_ = process.Close()
		if err := errors.Join(s.uploads.files.Close(), s.downloads.folder.Close()); err != nil {
			s.Logger.Error("cannot delete the session's files", "error", err)
		}
	}()
	if err != nil {
		return err
	}
	if err := s.attach(process.Browser); err != nil {
		return err
	}
	if err := s.login.restore(server); err != nil {
		return err
	}
	s.downloads.receive("")
	s.Logger.Info("session started", "browser", process.Product())
	s.params.Telemetry.Started()
	agent, dog := s.connection.agent, &watchdog{s.core, s.connection}
	if s.params.SignIn == nil {
		s.tasks.Go((&keepAlive{s.core, s.connection, s.params.KeepAlive, s.params.Reconnections}).serve)
	} else if err := s.beginSignIn(s.params.SignIn); err != nil {
		return err
	}
	if s.params.OnStarted != nil {
		s.params.OnStarted(s.live.watch)
	}
	s.tasks.Go(dog.enforceLimits)
	s.tasks.Go(dog.watchForHangs)

	select {
	case <-s.life.ended:
	case <-server.Done():
		s.life.interrupt(context.Cause(server))
	}
	agent.stopReading()
	s.gate.Close()
	save := s.login.ending(s.life.wait())
	save(s.gate.Finish(lastWork))
	s.life.frozen.Store(true)
	s.secrets.delivery.report(true)
	return nil
}

func (s *session) attach(process *chromium.Browser) error {
	pipe := cdp.NewConn(process)
	pipe.BodyLimit, pipe.Go = s.Policy.BodyLimit, s.tasks.Go
	s.connection.pipe, s.browser = pipe, page.New(pipe, s.tasks, s.Settings, s.Policy.Isolated(), s.watcher)
	if sources := s.Policy.SourceAddresses(); s.judgesRequests() || sources != nil {
		s.browser.LoadDirectly(sources)
	}
	if s.Policy.Free() {
		s.browser.LeaveUnguarded()
	}
	s.browser.HoldTargets(s.connection.newTargets.hold)
	if s.secrets.keeper.AnswersChallenges() {
		s.browser.PauseChallenges()
	}
	s.network.Watch(s.browser)
	s.secrets.maskPictures(s.params.Evidence)
	// Until then the root session tells of Statelock's own, which the agent must not learn of.
	var attached atomic.Bool
	s.tasks.Go(func() {
		err := pipe.Run(func(m cdp.Message) {
			if s.browser.Crashed(m) {
				s.life.cutOff(causePageCrashed, websocket.StatusInternalError, "a page crashed", nil)
			}
			if !s.downloads.takeEvent(m) && !s.browser.Handle(m) && attached.Load() && !s.login.hides(m) {
				s.connection.relayEvent(m)
			}
		})
		if s.ctx.Err() == nil {
			s.life.cutOff(causeBrowserCrashed, websocket.StatusInternalError, "the browser closed unexpectedly", fmt.Errorf("%w\n%s", err, process.Output()))
		}
	})
	ctx, cancel := context.WithTimeout(s.ctx, s.Settings.ChromiumStartTimeout)
	defer cancel()
	defer attached.Store(true)
	return s.browser.Attach(ctx)
}
