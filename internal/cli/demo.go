package cli

import (
	"context"
	"errors"
	"os"

	"github.com/statelock/statelock/internal/agent/demo"
	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/server"
	"github.com/statelock/statelock/internal/server/auth"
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
	return withDemoServer(ctx, settings, demo.Run)
}

// quietSettings keeps routine log lines from burying a report. The user's own level, coming later, wins.
func quietSettings() (*config.Settings, error) {
	return config.Load(append([]string{"STATELOCK_LOG_LEVEL=ERROR"}, os.Environ()...))
}

// withDemoServer does work while a server with the demo's policy, key and site runs. The settings come from ForTrial.
func withDemoServer(ctx context.Context, settings *config.Settings, work func(context.Context, demo.Options) error) error {
	settings.Demo = true
	policies, err := policy.Load(policy.File{Name: "policies/default.yaml", Data: demo.Policy})
	if err != nil {
		return err
	}
	key := auth.NewKey()
	keysFile, err := auth.WithKey("demo keys", nil, auth.Identity{Role: auth.Agent, ID: demo.AgentID, Tenant: auth.DefaultTenant}, auth.HashKey(key))
	if err != nil {
		return err
	}
	keys, err := auth.ParseKeys("demo keys", keysFile)
	if err != nil {
		return err
	}
	opts, x, err := serverOptions(settings, policies, keys, nil)
	if err != nil {
		return err
	}
	defer opts.Store.Close()
	defer opts.Evidence.Close()
	defer x.events.Close()
	listeners, err := server.Listen("127.0.0.1", 0)
	if err != nil {
		return err
	}

	serving, stopServing := context.WithCancel(ctx)
	stopped := make(chan error)
	go func() { stopped <- server.New(opts).Serve(serving, listeners...) }()
	err = work(ctx, demo.Options{
		URL:         "http://" + listeners[0].Addr().String(),
		Key:         key,
		EvidenceDir: settings.ArtifactDir,
		Out:         os.Stdout,
	})
	stopServing()
	return errors.Join(err, <-stopped)
}
