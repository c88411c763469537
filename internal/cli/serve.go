package cli

import (
	"context"
	"errors"
	"os"
	"strings"

	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/internal/server/assembly"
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

func (c serveCommand) Run(plugins assembly.Plugins) error {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	hangups, stops := catchHangups(), catchStops()
	settings, err := config.Load(os.Environ())
	if err != nil {
		return err
	}
	sayAsLogged(settings)
	for _, name := range config.Unknown(os.Environ()) {
		say("%s is not a setting, and has no effect; see docs/settings.md", name)
	}
	srv, err := assembly.Start(settings, plugins, c.Host, int(c.Port))
	if err != nil {
		return err
	}
	// No log level hides these lines. Scripts wait for the last.
	say("policy files: %s", strings.Join(srv.PolicyFiles(), ", "))
	say("database: %s", srv.Database())
	say("listening on %s", srv.URL)
	go func() {
		awaitStop(stops, srv, settings.DrainTimeout)
		stop()
	}()
	go reloadOn(ctx, hangups, srv)
	return srv.Serve(ctx)
}

// sayReloaded prints a line that scripts wait for, so no log level hides it.
func sayReloaded(done assembly.Reloaded) {
	ended := count(done.SessionsEnded, "session")
	if len(done.Kept) == 0 {
		say("reloaded; ended %s", ended)
	} else {
		say("reloaded, but kept the old %s; ended %s", strings.Join(done.Kept, " and "), ended)
	}
}
