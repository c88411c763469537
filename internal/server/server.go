// Package server is Statelock's HTTP and WebSocket front: it admits agents, hands each
// admitted connection to a session, and answers for sessions afterwards.
package server

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/statelock/statelock/internal/browser/logins"
	"github.com/statelock/statelock/internal/browser/pool"
	"github.com/statelock/statelock/internal/browser/secrets"
	"github.com/statelock/statelock/internal/callout/review"
	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/evidence/audit"
	"github.com/statelock/statelock/internal/evidence/custody"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/server/auth"
	"github.com/statelock/statelock/internal/server/replica"
	"github.com/statelock/statelock/internal/server/telemetry"
	"github.com/statelock/statelock/internal/store"
)

// Options holds what a server is made of.
type Options struct {
	Settings *config.Settings
	Policies *policy.Set
	Keys     *auth.Keys    // Needed unless the auth mode is none.
	Secrets  *secrets.Set  // Nil without a secrets file.
	Logins   *logins.Vault // Nil when saved sessions are off.
	Evidence *evidence.Store
	Cluster  *audit.Cluster
	Custody  *custody.Keeper
	Store    *store.Store
	Reviews  *review.Desk
	Logger   *slog.Logger
	TLS      *tls.Config  // That of the listeners, or nil.
	Demo     http.Handler // Serves /demo/ when set.

	PluginRoutes []PluginRoute

	Browsers        *pool.Pool
	ChromiumVersion string               // Empty if it is not known.
	Telemetry       *telemetry.Telemetry // May be nil.

	// RunSession runs an admitted connection to its end, which comes early when ctx is
	// cancelled. It closes conn and the session's evidence.
	RunSession func(ctx context.Context, conn *websocket.Conn, s Session)
}

// A Session is an admitted connection's identity, and what it runs under.
type Session struct {
	ID, AgentID, TenantID string

	Policy   *policy.Agent
	Secrets  *secrets.Set
	Login    *logins.Login // Nil without a saved session.
	Evidence *evidence.Session
	Store    *store.Store
	Reviews  *review.Desk
	Server   net.Addr // The first listener's address.

	// Task is nil without one. Dispatcher gave it.
	Task       *policy.Task
	Dispatcher string

	// TraceParent is the agent's header of that name, if it sent one.
	TraceParent string

	// KeepAlive is how long the session outlives a socket. It must close each that it takes from Reconnections.
	KeepAlive     time.Duration
	Reconnections <-chan *websocket.Conn

	// OnStarted takes the live view. SignIn is set for a session without an agent, whose conn is nil.
	OnStarted func(review.Watch)
	SignIn    *review.SignIn

	// OnViolation keeps a value for GET /violations/<id> to serve as JSON. Call it
	// before telling the agent, which may ask at once.
	OnViolation func(rule string, violation any)
}

// A Server serves once.
type Server struct {
	opts Options
	log  *slog.Logger
	now  func() time.Time
	addr net.Addr
	// peers.Forward sends a request to the replica that holds a session.
	peers *replica.Peers
	// running holds the context.CancelCauseFunc of each session, by its id.
	running sync.Map
	// kept holds a *keptSession for each that outlives its socket.
	kept sync.Map
	// watchable holds a watchable for each that has a browser.
	watchable sync.Map
	// sealer signs the passes that people are given.
	sealer auth.Sealer
	// inForce begins with the options' policies, keys and secrets. Read those through Files.
	inForce inForce

	// routed lists the API's routes, which openapi.yaml must describe.
	routed []string

	seats     seats
	readiness readiness

	// connections counts WebSocket handlers, which http.Server stops tracking at the upgrade.
	connections sync.WaitGroup
}

// New returns a server that is not yet serving.
func New(opts Options) *Server {
	opts.Store.Limits = store.Limits{Sessions: opts.Settings.MaxSessionsPerAgent, UnusedURLs: opts.Settings.MaxUnusedSessionURLs}
	return &Server{
		opts:    opts,
		log:     opts.Logger,
		now:     time.Now,
		peers:   replica.NewPeers(opts.Store, opts.Evidence.Key(), opts.Logger),
		sealer:  opts.Evidence.Key().Secret("people"),
		inForce: inForce{files: Files{opts.Policies, opts.Keys, opts.Secrets}, sessions: map[*bound]bool{}},
	}
}

// Serve serves until ctx is cancelled or a listener fails. It then ends every session,
// and returns when all have ended. Call Join first.
func (s *Server) Serve(ctx context.Context, listeners ...net.Listener) error {
	ctx, endSessions := context.WithCancel(ctx)
	defer endSessions()
	httpServer := &http.Server{
		Handler:           s.routes(ctx),
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       30 * time.Second, // An upgrade lifts it.
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
	}
	var err error
	failed := make(chan error, len(listeners))
	for _, l := range listeners {
		go func() { failed <- httpServer.Serve(l) }()
	}
	select {
	case err = <-failed:
	case <-ctx.Done():
	}

	endSessions()
	grace, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	if httpServer.Shutdown(grace) != nil {
		err = errors.Join(err, httpServer.Close())
	}
	s.connections.Wait()
	return err
}
