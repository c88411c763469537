package cli

import (
	"context"
	"errors"
	"os"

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
	trial, err := assembly.Trial{Name: "demo", Settings: settings, Policies: policies, AgentID: demo.AgentID}.Start(ctx)
	if err != nil {
		return err
	}
	err = work(ctx, demo.Options{URL: "http://" + trial.Address, Key: trial.Key, EvidenceDir: settings.ArtifactDir, Out: os.Stdout})
	return errors.Join(err, trial.Stop())
}
