package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/statelock/statelock/internal/callout/model"
	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/policy/studio"
	"github.com/statelock/statelock/internal/server/assembly"
	"github.com/statelock/statelock/internal/server/auth"
)

type studioCommand struct {
	Host string `default:"localhost" help:"The address to listen on. Change it only in a container."`
	Port uint16 `default:"8765" env:"STATELOCK_POLICY_STUDIO_PORT" help:"The port to listen on, or 0 for any free one."`
}

func (studioCommand) Help() string {
	return "It needs no model. To use one, set STATELOCK_POLICY_STUDIO_MODEL, as docs/studio.md describes."
}

func (c studioCommand) Validate() error { return serveCommand{Host: c.Host}.Validate() }

const (
	defaultStudioModel = "gemini/gemini-3.8-flash"
	studioModelTimeout = 90 * time.Second
)

func (c studioCommand) Run() error {
	ctx, stop := interruptible()
	defer stop()
	// A replay's block is its result, and no news for the terminal.
	settings, err := config.Load(append([]string{"STATELOCK_LOG_LEVEL=ERROR"}, os.Environ()...))
	if err != nil {
		return err
	}
	if err := assembly.FindRules(); err != nil {
		return err
	}
	opts := studio.Options{Token: rand.Text(), Govern: func(ctx context.Context, policies *policy.Set, agentID string) (*studio.Governor, error) {
		return govern(ctx, *settings, policies, agentID)
	}}
	if settings.StudioModel != "" || settings.StudioAPIKey != "" {
		opts.Model, err = model.New(ctx, model.Options{
			Model: cmp.Or(settings.StudioModel, defaultStudioModel), APIBase: settings.StudioAPIBase, APIKey: settings.StudioAPIKey,
			LocalOnly: settings.StudioLocalOnly, Timeout: studioModelTimeout,
		})
		if err != nil {
			return fmt.Errorf("STATELOCK_POLICY_STUDIO_MODEL: %w", err)
		}
		key := "no key"
		if settings.StudioAPIKey != "" {
			key = "a key whose SHA-256 starts with " + auth.HashKey(settings.StudioAPIKey).String()[:8]
		}
		say("the model is %s at %s, with %s", opts.Model.Model(), opts.Model.Endpoint(), key)
	}
	listeners, err := assembly.Listen(c.Host, int(c.Port))
	if err != nil {
		return err
	}
	web := &http.Server{Handler: studio.Handler(opts), ReadHeaderTimeout: 10 * time.Second, BaseContext: func(net.Listener) context.Context { return ctx }}
	failed := make(chan error, len(listeners))
	for _, l := range listeners {
		go func() { failed <- web.Serve(l) }()
	}
	say("open http://127.0.0.1:%d/studio#%s", listeners[0].Addr().(*net.TCPAddr).Port, opts.Token)
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	// This waits for a replay to remove its evidence.
	return errors.Join(err, web.Shutdown(context.Background()))
}

// govern starts a server that shares nothing with any that the environment describes:
// a replay must not use up a real limit, be signed by a real key, or reach a real reviewer.
func govern(ctx context.Context, from config.Settings, policies *policy.Set, agentID string) (*studio.Governor, error) {
	for _, c := range policies.Calls() {
		// A model may have written the draft, and could name any variable and any address.
		if c.Service != nil {
			return nil, c.At.Errorf("a replay calls no service; take http_assert out of the draft until it is done")
		}
	}
	dir, err := os.MkdirTemp("", "statelock-replay-")
	if err != nil {
		return nil, err
	}
	remove := func() { _ = os.RemoveAll(dir) }
	settings := from.ForTrial(dir)
	trial, err := assembly.Trial{Name: "replay", Settings: settings, Policies: policies, AgentID: agentID}.Start(ctx)
	if err != nil {
		remove()
		return nil, err
	}
	stop := func() (string, error) {
		if err := trial.Stop(); err != nil {
			return "", err
		}
		dirs, err := sessionDirs(settings.ArtifactDir)
		if err != nil {
			return "", err
		}
		return dirs[0], nil
	}
	return &studio.Governor{Address: "ws://" + trial.Address + "/statelock", Key: trial.Key, Stop: stop, Remove: remove}, nil
}
