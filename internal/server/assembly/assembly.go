// Package assembly puts a server together from its settings, with a file for each feature.
// Begin with [Start], or with [Trial] for a throwaway server. Commands that check or share
// a server's files call the same functions as the server does.
package assembly

import (
	"context"
	"errors"
	"net"
	"slices"

	"github.com/statelock/statelock/internal/agent/demo"
	"github.com/statelock/statelock/internal/browser/chromium"
	"github.com/statelock/statelock/internal/browser/pool"
	"github.com/statelock/statelock/internal/callout/review"
	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/server"
	"github.com/statelock/statelock/internal/server/auth"
	"github.com/statelock/statelock/internal/server/telemetry"
)

// A Server is a server with all that it runs on.
type Server struct {
	// URL is where it listens.
	URL string

	opts      server.Options
	x         *extensions
	front     *server.Server
	listeners []net.Listener
	// counts is nil in a trial.
	counts *counts
	// closers undo the assembly, the last one first.
	closers []func() error
}

// Start reads the files that the settings name, opens what they describe, and listens.
// Call [Server.Serve] next.
func Start(settings *config.Settings, plugins Plugins, host string, port int) (*Server, error) {
	policies, policyErr := LoadPolicies(settings)
	keys, keysErr := LoadKeys(settings)
	if err := errors.Join(policyErr, keysErr); err != nil {
		return nil, err
	}
	// Other machines' agents could bring the browser any page.
	mustSandbox := settings.ChromiumSandbox == config.SandboxAuto && !isLoopback(host)
	if mustSandbox {
		settings.ChromiumSandbox = config.SandboxOn
	}
	s := newServer(settings, policies, keys)
	if err := s.open(plugins); err != nil {
		return nil, errors.Join(err, s.close())
	}
	if mustSandbox {
		if err := s.trySandbox(); err != nil {
			return nil, errors.Join(err, s.close())
		}
	}
	if err := s.start(host, port); err != nil {
		return nil, errors.Join(err, s.close())
	}
	if settings.AuthMode == config.AuthNone {
		s.opts.Logger.Warn("authentication is off (STATELOCK_AUTH_MODE=none): whoever reaches this port can act as any agent")
	}
	s.opts.Logger.Info("starting", "version", Version(), "chromium", settings.ChromiumPath, "evidence", settings.ArtifactDir)
	return s, nil
}

func newServer(settings *config.Settings, policies *policy.Set, keys *auth.Keys) *Server {
	return &Server{opts: server.Options{Settings: settings, Policies: policies, Keys: keys, Logger: newLogger(settings)}}
}

// open makes what every server needs, a trial's too. It notes the browser that it finds in the settings.
func (s *Server) open(plugins Plugins) (err error) {
	opts, settings := &s.opts, s.opts.Settings
	if s.x, err = extend(context.Background(), settings, plugins, opts.Logger); err != nil {
		return err
	}
	s.stopLater(s.x.events.Close)
	opts.PluginRoutes = s.x.routes
	if s.x.perception == nil && slices.ContainsFunc(opts.Policies.Calls(), func(c policy.Call) bool { return c.Visual != nil }) {
		opts.Logger.Warn("a policy has visual_assert, which fails until STATELOCK_PERCEPTION_MODEL is set")
	}
	if settings.Demo {
		opts.Demo = demo.Site()
	}
	if opts.Secrets, err = LoadSecrets(settings, opts.Keys); err != nil {
		return err
	}

	if settings.ChromiumPath, err = chromium.Find(settings.ChromiumPath); err != nil {
		return err
	}
	if opts.ChromiumVersion, err = chromium.Version(context.Background(), settings.ChromiumPath); err != nil {
		return err
	}
	launcher, err := pool.NewLauncher(context.Background(), settings, opts.Logger)
	if err != nil {
		return err
	}
	opts.Browsers = pool.New(launcher)
	opts.Telemetry = telemetry.New(Version())

	if err := checkSharedKeys(settings); err != nil {
		return err
	}
	if opts.Evidence, err = openEvidence(settings, s.x.events, opts.Logger); err != nil {
		return err
	}
	s.closers = append(s.closers, opts.Evidence.Close)

	if opts.Store, err = OpenStore(settings); err != nil {
		return err
	}
	s.closers = append(s.closers, opts.Store.Close)
	if opts.Logins, err = openLogins(settings, opts.Store); err != nil {
		return err
	}
	if opts.Cluster, err = openCluster(*opts); err != nil {
		return err
	}
	if opts.Custody, err = newKeeper(*opts, s.x); err != nil {
		return err
	}
	if opts.TLS, err = server.TLS(settings, opts.Logger); err != nil {
		return err
	}
	opts.Reviews = review.NewDesk(opts.Store, settings, opts.Logger)
	opts.Reviews.Announce = s.x.events.Review

	opts.RunSession = sessionRunner(*opts, s.x)
	s.front = server.New(*opts)
	return nil
}

// start listens, and begins the work that goes on beside the sessions.
func (s *Server) start(host string, port int) (err error) {
	// It stops last, to deliver all that the others sign as they stop.
	stopCustody := func() {}
	s.stopLater(func() { stopCustody() })

	if s.listeners, err = Listen(host, port); err != nil {
		return err
	}
	// Only now, so that a second server on the port does not change what the first may count.
	if err := s.keepCounts(); err != nil {
		return err
	}
	if err := recordConfig(s.opts.Evidence, "start", s.opts.Policies, s.opts.Keys); err != nil {
		return err
	}
	s.URL = secure(s.listeners, s.opts.TLS) + "://" + s.listeners[0].Addr().String()
	if err := s.join(s.listeners[0]); err != nil {
		return err
	}
	if stopCustody, err = startCustody(s.opts.Custody); err != nil {
		return err
	}

	stopTelemetry, err := startTelemetry(s.opts)
	if err != nil {
		return err
	}
	s.stopLater(stopTelemetry)
	s.stopLater(s.opts.Browsers.KeepFull())
	return nil
}

// Serve serves until ctx is cancelled or a listener fails. It then ends every session,
// and closes all that the server opened.
func (s *Server) Serve(ctx context.Context) error {
	err := s.front.Serve(ctx, s.listeners...)
	s.opts.Logger.Info("stopped")
	return errors.Join(err, s.close())
}

// Drain admits no more sessions, and waits until the running ones have finished or ctx ends.
func (s *Server) Drain(ctx context.Context) { s.front.Drain(ctx) }

func (s *Server) stopLater(stop func()) {
	s.closers = append(s.closers, func() error { stop(); return nil })
}

func (s *Server) close() error {
	var errs []error
	for _, closer := range slices.Backward(s.closers) {
		errs = append(errs, closer())
	}
	return errors.Join(errs...)
}
