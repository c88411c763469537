package cli

import (
	"fmt"
	"os"

	"github.com/statelock/statelock/internal/chromium"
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
	browser, err := chromium.Launch(ctx, chromium.Options{
		Path:         settings.ChromiumPath,
		Sandbox:      settings.ChromiumSandbox,
		Args:         settings.ChromiumArgs,
		StartTimeout: settings.ChromiumStartTimeout,
	})
	if err != nil && settings.ChromiumSandbox {
		return fmt.Errorf("%w\non Linux the sandbox needs a user other than root, and user namespaces", err)
	} else if err != nil {
		return err
	}
	sandbox := "off"
	if settings.ChromiumSandbox {
		sandbox = "on"
	}
	fmt.Printf("Chromium started (sandbox=%s).\n", sandbox)
	say("the browser is %s", browser.Product())
	return browser.Close()
}
