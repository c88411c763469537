package pool

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"regexp"
	"slices"
	"sync"

	"github.com/statelock/statelock/internal/browser/chromium"
	"github.com/statelock/statelock/internal/browser/egress"
	"github.com/statelock/statelock/internal/config"
)

// A Browser is a Chromium with the proxy that is its only way out.
type Browser struct {
	*chromium.Browser
	proxy *egress.Proxy
}

// Close ends both.
func (b *Browser) Close() error { return errors.Join(b.Browser.Close(), b.proxy.Close()) }

// A Launcher starts browsers as the settings say. It is safe for concurrent use.
type Launcher struct {
	settings *config.Settings
	log      *slog.Logger
	trust    chromium.Trust
	upstream *egress.Upstream

	mu sync.Mutex // guards the fields below
	// sandbox stays auto until a launch has shown whether it can be on.
	sandbox config.Sandbox
	whyOff  string
}

// NewLauncher checks the browser's settings. It starts no browser.
func NewLauncher(ctx context.Context, settings *config.Settings, log *slog.Logger) (*Launcher, error) {
	l := &Launcher{settings: settings, log: log, sandbox: settings.ChromiumSandbox}
	if settings.ChromiumCAFile != "" {
		certificates, err := os.ReadFile(settings.ChromiumCAFile)
		if err == nil {
			l.trust, err = chromium.NewTrust(ctx, certificates)
		}
		if err != nil {
			return nil, fmt.Errorf("STATELOCK_CHROMIUM_CA_FILE: %w", err)
		}
	}
	if settings.ChromiumProxy != "" {
		var err error
		if l.upstream, err = egress.NewUpstream(settings.ChromiumProxy, settings.ChromiumNoProxy, log); err != nil {
			return nil, fmt.Errorf("STATELOCK_CHROMIUM_PROXY: %w", err)
		}
	}
	switch {
	case l.sandbox == config.SandboxOff:
		l.turnOff("STATELOCK_CHROMIUM_SANDBOX is false")
	case l.sandbox == config.SandboxAuto && os.Geteuid() == 0:
		l.turnOff("it cannot start as root; run Statelock as another user")
	}
	return l, nil
}

func (l *Launcher) turnOff(why string) {
	l.sandbox, l.whyOff = config.SandboxOff, why
	l.log.Warn("Chromium's sandbox is off", "cause", why)
}

// Sandbox returns what is known of the sandbox, and the reason if it is off.
func (l *Launcher) Sandbox() (state config.Sandbox, whyOff string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.sandbox, l.whyOff
}

// Upstream returns the operator's proxy, or nil.
func (l *Launcher) Upstream() *egress.Upstream { return l.upstream }

// noSandbox finds Chromium's complaints of a sandbox that it cannot set up. Any other
// failure, such as a slow start, must not cost the sandbox.
var noSandbox = regexp.MustCompile(`(?i)No usable sandbox|SUID sandbox|without --no-sandbox|move to new namespace|zygote_host_impl_linux|sandbox/linux/`)

// Launch starts a browser that can reach nothing, with any further flags.
func (l *Launcher) Launch(ctx context.Context, flags ...string) (*Browser, error) {
	proxy, err := egress.Start(egress.Rules{Host: func(string, int) bool { return false }})
	if err != nil {
		return nil, err
	}
	process, err := l.start(ctx, slices.Concat(flags, proxy.Args()))
	if err != nil {
		return nil, errors.Join(err, proxy.Close())
	}
	return &Browser{process, proxy}, nil
}

func (l *Launcher) start(ctx context.Context, args []string) (*chromium.Browser, error) {
	sandbox, _ := l.Sandbox()
	process, err := chromium.Launch(ctx, chromium.Options{
		Path: l.settings.ChromiumPath, Sandbox: sandbox != config.SandboxOff, StartTimeout: l.settings.ChromiumStartTimeout,
		Args: slices.Concat(l.settings.ChromiumArgs, args), Trust: l.trust,
	})
	unavailable := err != nil && sandbox != config.SandboxOff && noSandbox.MatchString(err.Error())
	if l.learn(err == nil, unavailable) == config.SandboxOff && unavailable {
		return l.start(ctx, args)
	} else if unavailable {
		err = fmt.Errorf("%w\non Linux the sandbox needs a user other than root, and user namespaces", err)
	}
	return process, err
}

// learn settles auto for good: a sandbox that has once started is never given up.
func (l *Launcher) learn(started, unavailable bool) config.Sandbox {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.sandbox != config.SandboxAuto:
	case started:
		l.sandbox = config.SandboxOn
		l.log.Info("Chromium's sandbox is on")
	case unavailable:
		l.turnOff("this system gives it no user namespaces; see docs/deploy.md")
	}
	return l.sandbox
}
