package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/statelock/statelock/internal/agent/demo"
	"github.com/statelock/statelock/internal/agent/load"
	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/internal/evidence/verify"
)

type loadCommand struct {
	AtOnce *uint16 `placeholder:"N" help:"Sessions that are open together. By default, as many as the free memory holds."`
	InTurn uint32  `default:"1000" help:"Sessions that then run one after another."`
}

func (loadCommand) Help() string {
	return `It runs a server of its own, with the demo's policy and site, and touches no real evidence or database.
It exits 1 after a wrong verdict, a leak, or evidence that does not verify.

Example:

	statelock load --at-once 20 --in-turn 1000`
}

func (c loadCommand) Run() error {
	ctx, stop := interruptible()
	defer stop()
	opts := load.Options{InTurn: int(c.InTurn)}
	from, err := quietSettings()
	if c.AtOnce != nil {
		opts.AtOnce = int(*c.AtOnce)
	} else if err == nil {
		opts.AtOnce, err = load.Room()
	}
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "sl-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	opts.Temporary = filepath.Join(dir, "t")
	if err := errors.Join(os.Mkdir(opts.Temporary, 0o700), os.Setenv("TMPDIR", opts.Temporary)); err != nil {
		return err
	}
	settings := from.ForTrial(dir)
	// A session still counts while its browser is cleared away.
	settings.MaxSessions = opts.AtOnce + 20
	var sessions int
	err = withDemoServer(ctx, settings, func(ctx context.Context, server demo.Options) (err error) {
		opts.Options = server
		sessions, err = load.Run(ctx, opts)
		return err
	})
	if err != nil {
		return err
	}
	if err := wantWholeEvidence(settings, sessions); err != nil {
		return err
	}
	_, err = fmt.Printf("The evidence of all %d sessions verifies.\n", sessions)
	return err
}

func wantWholeEvidence(settings *config.Settings, sessions int) error {
	found, err := verify.Open(settings.ArtifactDir)
	if err != nil {
		return err
	}
	defer found.Close()
	report, err := found.Verify(verify.Options{Strict: true, Progress: &verify.Progress{}})
	if err == nil && (!report.OK || len(report.Sessions) != sessions) {
		printReport(os.Stdout, report)
		return fmt.Errorf("the evidence does not hold %d whole sessions", sessions)
	}
	return err
}
