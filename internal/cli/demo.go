package cli

import (
	"context"
	"errors"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/statelock/statelock/internal/agent/demo"
	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/server/assembly"
)

type demoCommand struct{}

func (demoCommand) Help() string {
	return "It brings its own policy, key and site. Evidence goes to STATELOCK_ARTIFACT_DIR, by default ./artifacts."
}

func (demoCommand) Run() error {
	ctx, stop := interruptible()
	defer stop()
	from, err := quietSettings()
	if err != nil {
		return err
	}
	// Its sessions would be in a log that the server's own names, and that no bucket or witness gets.
	if from.DatabaseURL != "" || from.S3Bucket != "" || from.Witnesses != nil {
		return errors.New("these are a real server's settings, and the demo would add to its evidence; " +
			"run `statelock doctor`, or unset STATELOCK_DATABASE_URL, STATELOCK_S3_BUCKET and STATELOCK_WITNESSES")
	}
	settings := from.ForTrial("")
	settings.ArtifactDir, settings.SigningKeyFile, settings.Debug = from.ArtifactDir, from.SigningKeyFile, from.Debug
	// The policy names the site's origin, so that must be known before the server starts.
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	site, origin := &http.Server{Handler: demo.Site(), ReadHeaderTimeout: time.Minute}, "http://"+listener.Addr().String()
	go func() { _ = site.Serve(listener) }() // The run reports a site that does not answer.
	defer site.Close()
	trial := assembly.Trial{Settings: settings, AgentID: demo.PayablesAgentID, Dispatched: true}
	return withTrial(ctx, trial, policy.File{Name: "payables.yaml", Data: demo.PayablesPolicy(origin)}, func(ctx context.Context, opts demo.Options) error {
		return demo.Dispatch(ctx, opts, origin)
	})
}

// quietSettings keeps routine log lines from burying a report. The user's own level, coming later, wins.
func quietSettings() (*config.Settings, error) {
	return config.Load(append([]string{"STATELOCK_LOG_LEVEL=ERROR"}, os.Environ()...))
}

// withDemoServer does work while a server with the demo's policy, key and site runs. The settings come from ForTrial.
func withDemoServer(ctx context.Context, settings *config.Settings, work func(context.Context, demo.Options) error) error {
	settings.Demo = true
	return withTrial(ctx, assembly.Trial{Settings: settings, AgentID: demo.AgentID}, policy.File{Name: "policies/default.yaml", Data: demo.Policy}, work)
}

func withTrial(ctx context.Context, t assembly.Trial, file policy.File, work func(context.Context, demo.Options) error) (err error) {
	t.Name = "demo"
	if t.Policies, err = policy.Load(file); err != nil {
		return err
	}
	trial, err := t.Start(ctx)
	if err != nil {
		return err
	}
	err = work(ctx, demo.Options{URL: "http://" + trial.Address, Key: trial.Key, EvidenceDir: t.Settings.ArtifactDir, Out: os.Stdout})
	return errors.Join(err, trial.Stop())
}
