package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"syscall"

	"github.com/statelock/statelock/internal/agent/demo"
	"github.com/statelock/statelock/internal/browser/chromium"
	"github.com/statelock/statelock/internal/browser/pool"
	"github.com/statelock/statelock/internal/callout/custom"
	"github.com/statelock/statelock/internal/callout/review"
	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/server"
	"github.com/statelock/statelock/internal/server/auth"
	"github.com/statelock/statelock/internal/server/telemetry"
)

type serveCommand struct {
	Host string `default:"localhost" help:"The address to listen on. The default admits only this machine."`
	Port uint16 `default:"8010" help:"The port to listen on, or 0 for any free one."`
}

func (serveCommand) Help() string {
	return `The other settings are STATELOCK_* environment variables, listed in docs/settings.md.
SIGHUP reloads the policies, keys and secrets. SIGTERM lets running sessions finish; SIGINT ends them.

Examples:

	STATELOCK_POLICY_FILE=policy.yaml STATELOCK_AUTH_KEYS_FILE=keys.yaml statelock serve
	STATELOCK_AUTH_MODE=none STATELOCK_DEMO=1 statelock --port 8010`
}

func (c serveCommand) Validate() error {
	// An unset shell variable must not open the server to every network.
	if c.Host == "" {
		return errors.New("--host is empty; write 0.0.0.0 to listen on every address")
	}
	return nil
}

func (c serveCommand) Run(plugins builtIn) error {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	hangups, stops := catchHangups(), catchStops()
	settings, err := config.Load(os.Environ())
	if err != nil {
		return err
	}
	sayAsLogged(settings)
	policies, policyErr := loadPolicies(settings)
	keys, keysErr := loadKeys(settings)
	if err := errors.Join(policyErr, keysErr); err != nil {
		return err
	}
	opts, x, err := serverOptions(settings, policies, keys, plugins)
	if err != nil {
		return err
	}
	defer opts.Store.Close()
	defer x.events.Close()
	stopTending, err := tendEvidence(opts.Evidence, settings, x, opts.Logger)
	if err != nil {
		return err
	}
	defer stopTending()
	listeners, err := server.Listen(c.Host, int(c.Port))
	if errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("%w; stop the program that has the port, or choose another with --port", err)
	} else if err != nil {
		return err
	}
	scheme, err := secure(listeners, opts)
	if err != nil {
		return err
	}
	stopObserving, err := observe(opts)
	if err != nil {
		return err
	}
	defer stopObserving()
	defer opts.Browsers.KeepFull()()

	if settings.AuthMode == config.AuthNone {
		opts.Logger.Warn("authentication is off (STATELOCK_AUTH_MODE=none): whoever reaches this port can act as any agent")
	}
	opts.Logger.Info("starting", "version", version(), "chromium", settings.ChromiumPath, "evidence", settings.ArtifactDir)
	// Scripts wait for this line, so no log level hides it.
	say("listening on %s://%s", scheme, listeners[0].Addr())
	srv := server.New(opts)
	go func() {
		awaitStop(stops, srv, settings.DrainTimeout)
		stop()
	}()
	go reloadOn(ctx, hangups, srv, opts)
	err = srv.Serve(ctx, listeners...)
	opts.Logger.Info("stopped")
	return err
}

// serverOptions finds the browser, noting it in settings, and opens the evidence folder and the database.
func serverOptions(settings *config.Settings, policies *policy.Set, keys *auth.Keys, plugins builtIn) (server.Options, *extensions, error) {
	opts := server.Options{
		Settings: settings,
		Policies: policies,
		Keys:     keys,
		Logger:   newLogger(settings),
	}
	x, err := extend(context.Background(), settings, plugins, opts.Logger)
	if err != nil {
		return opts, nil, err
	}
	opts.PluginRoutes = x.routes
	if x.perception == nil && slices.ContainsFunc(policies.Calls(), func(c policy.Call) bool { return c.Visual != nil }) {
		opts.Logger.Warn("a policy has visual_assert, which fails until STATELOCK_PERCEPTION_MODEL is set")
	}
	if settings.Demo {
		opts.Demo = demo.Site()
	}
	if opts.Secrets, err = loadSecrets(settings); err != nil {
		return opts, nil, err
	}
	if settings.ChromiumPath, err = chromium.Find(settings.ChromiumPath); err != nil {
		return opts, nil, err
	}
	launcher, err := pool.NewLauncher(context.Background(), settings, opts.Logger)
	if err != nil {
		return opts, nil, err
	}
	opts.Browsers, opts.Telemetry = pool.New(launcher), telemetry.New(version())
	if opts.Evidence, err = openEvidence(settings, x.events, opts.Logger); err != nil {
		return opts, nil, err
	}
	if err := recordConfig(opts.Evidence, "start", policies, keys); err != nil {
		return opts, nil, err
	}
	if opts.Store, err = openStore(settings); err != nil {
		return opts, nil, err
	}
	if opts.Logins, err = openLogins(settings, opts.Store); err != nil {
		return opts, nil, err
	}
	if opts.Cluster, err = openCluster(opts); err != nil {
		return opts, nil, err
	}
	opts.Reviews = review.NewDesk(opts.Store, settings, opts.Logger)
	opts.Reviews.Announce = x.events.Review
	opts.RunSession = sessionRunner(opts, x)
	return opts, x, nil
}

func loadPolicies(settings *config.Settings) (*policy.Set, error) {
	var files []policy.File
	setting := "STATELOCK_POLICY_FILE"
	for _, name := range append([]string{settings.PolicyFile}, settings.ExtraPolicyFiles...) {
		data, err := os.ReadFile(name)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("the policy file %s does not exist; write it, or name another in %s", name, setting)
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", setting, err)
		}
		files = append(files, policy.File{Name: name, Data: data})
		setting = "STATELOCK_EXTRA_POLICY_FILES"
	}
	if err := findRules(files...); err != nil {
		return nil, err
	}
	set, err := policy.Load(files...)
	if err != nil {
		return nil, err
	}
	return set, custom.CheckTokens(set)
}

// loadKeys returns nil when authentication is off.
func loadKeys(settings *config.Settings) (*auth.Keys, error) {
	if settings.AuthMode == config.AuthNone {
		return nil, nil
	}
	if settings.AuthKeysFile == "" {
		return nil, errors.New("STATELOCK_AUTH_KEYS_FILE is not set; make the file with `statelock keygen --agent-id NAME --append keys.yaml`")
	}
	data, err := os.ReadFile(settings.AuthKeysFile)
	if err != nil {
		return nil, fmt.Errorf("STATELOCK_AUTH_KEYS_FILE: %w", err)
	}
	return auth.ParseKeys(settings.AuthKeysFile, data)
}
