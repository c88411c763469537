package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/statelock/statelock/internal/store"
)

const maxAcknowledgement = 2000

type acknowledgeLossCommand struct {
	Log    string `arg:"" help:"The log, as the server and doctor name it."`
	By     string `required:"" placeholder:"NAME" help:"Who accepts the loss."`
	Reason string `required:"" placeholder:"TEXT" help:"What happened. Auditors of every tenant will read it."`
}

func (acknowledgeLossCommand) Help() string {
	return `Run it with the server's settings. The server signs it within a few seconds, or at its next start, and then takes sessions again.

Example:

	statelock acknowledge-loss 86b9b520-1 --by "Sam Lee" --reason "Restored the backup of 3 March after a disk failure"`
}

func (c acknowledgeLossCommand) Validate() error {
	if len(c.By)+len(c.Reason) > maxAcknowledgement {
		return fmt.Errorf("--by and --reason may have %d bytes together", maxAcknowledgement)
	} else if strings.TrimSpace(c.By) == "" || strings.TrimSpace(c.Reason) == "" {
		return errors.New("say who accepts the loss with --by, and why with --reason")
	}
	return nil
}

func (c acknowledgeLossCommand) Run() error {
	return withServersStore(func(ctx context.Context, state *store.Store) error {
		text := fmt.Sprintf("At %s, %s acknowledged this: %s", time.Now().UTC().Format(time.RFC3339), strings.TrimSpace(c.By), strings.TrimSpace(c.Reason))
		losses, err := state.Acknowledge(ctx, strings.TrimSpace(c.Log), text)
		if err == nil && len(losses) == 0 {
			return fmt.Errorf("no server has found a loss of the log %.100q that is still open; `statelock doctor` lists those there are", c.Log)
		}
		for _, l := range losses {
			say("acknowledged that %s", l)
		}
		return err
	})
}
