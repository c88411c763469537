package cli

import (
	"fmt"
	"log/slog"
	"os"

	"github.com/statelock/statelock/internal/browser/pool"
	"github.com/statelock/statelock/internal/config"
)

type checkSandboxCommand struct{}

func (checkSandboxCommand) Help() string {
	return "Example:\n\n\tSTATELOCK_CHROMIUM_SANDBOX=1 statelock check-sandbox"
}

func (checkSandboxCommand) Run() error {
	ctx, stop := interruptible()
	defer stop()
	settings, err := config.Load(os.Environ())
	if err != nil {
		return err
	}
	launcher, err := pool.NewLauncher(ctx, settings, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	browser, err := launcher.Launch(ctx)
	if err != nil {
		return err
	}
	sandbox, whyOff := launcher.Sandbox()
	fmt.Printf("Chromium started (sandbox=%s).\n", sandbox)
	say("the browser is %s", browser.Product())
	if whyOff != "" {
		say("the sandbox is off: %s", whyOff)
	}
	return browser.Close()
}
