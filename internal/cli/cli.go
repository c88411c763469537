// Package cli is the statelock command line: thin wiring from flags to the other packages.
package cli

import (
	"fmt"
	"log/slog"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/internal/server/assembly"
	"github.com/statelock/statelock/internal/server/auth"
	"github.com/statelock/statelock/plugin"
)

// The exit statuses of every command.
const (
	exitOK     = 0
	exitFailed = 1
	exitUsage  = 2
)

type commands struct {
	Serve           serveCommand           `cmd:"" help:"Run the server (the default). Takes --host and --port."`
	Demo            demoCommand            `cmd:"" help:"Watch a wrong payment get blocked and a right one go through."`
	Policy          policyCommand          `cmd:"" help:"Check, test, explain and backtest policies."`
	Studio          studioCommand          `cmd:"" help:"Draft a policy from recorded runs, in a browser."`
	Keygen          keygenCommand          `cmd:"" help:"Make an API key and its entry for the keys file."`
	HashKey         hashKeyCommand         `cmd:"" help:"Print the SHA-256 of the key on standard input."`
	SessionURL      sessionURLCommand      `cmd:"" name:"session-url" help:"Ask a server for a URL that opens one governed session."`
	Connect         connectCommand         `cmd:"" help:"Give a CDP client a lasting address, with a new session for each connection."`
	Verify          verifyCommand          `cmd:"" help:"Check evidence against its signatures."`
	Sessions        sessionsCommand        `cmd:"" help:"Read the evidence: list sessions, or show one."`
	Export          exportCommand          `cmd:"" help:"Write sessions to a signed bundle with an HTML report."`
	AcknowledgeLoss acknowledgeLossCommand `cmd:"" name:"acknowledge-loss" help:"Accept that evidence is missing or was rolled back, so that the server goes on."`
	SigningKey      signingKeyCommand      `cmd:"" help:"Print the public key that evidence is signed with."`
	Witness         witnessCommand         `cmd:"" help:"Run a server that countersigns other servers' evidence."`
	Login           loginCommand           `cmd:"" help:"Sign in to a site by hand, and save the login for an agent."`
	SavedSessions   savedSessionsCommand   `cmd:"" help:"List or delete an agent's saved logins."`
	Controls        controlsCommand        `cmd:"" help:"List, release or carry over what unique rules and limits have counted."`
	Perception      perceptionCheckCommand `cmd:"" name:"perception-check" help:"Put a visual check on a screenshot to the vision model."`
	CheckSandbox    checkSandboxCommand    `cmd:"" help:"Check that Chromium starts with the current settings."`
	Doctor          doctorCommand          `cmd:"" help:"Check that this machine and these settings can run the server."`
	Load            loadCommand            `cmd:"" help:"Run many sessions, and check every verdict and that nothing leaks."`
	Version         versionCommand         `cmd:"" help:"Print the version."`

	VersionFlag kong.VersionFlag `name:"version" hidden:""`
}

const description = "Statelock stands between a browser agent and Chromium. It checks each action against a policy, and keeps evidence."

const examples = `
Examples:
  statelock demo
  statelock keygen --agent-id finance_agent --append keys.yaml
  STATELOCK_AUTH_KEYS_FILE=keys.yaml statelock --port 8010
`

// Run runs one command line, without the program's name, and returns its exit status.
func Run(args []string, plugins ...plugin.Plugin) int {
	// Kong's own default command would cost the suggestion for a misspelt one.
	switch {
	case len(args) == 0 || strings.HasPrefix(args[0], "--host") || strings.HasPrefix(args[0], "--port"):
		args = slices.Concat([]string{"serve"}, args)
	case args[0] == "help":
		args = slices.Concat(args[1:], []string{"--help"})
	}
	parser := kong.Must(&commands{},
		kong.Name("statelock"),
		kong.Description(description),
		kong.Vars{"version": versionLine()},
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, WrapUpperBound: 100}),
		kong.Help(printHelp),
		kong.Bind(assembly.Plugins(plugins)),
	)
	command, err := parser.Parse(args)
	if err != nil {
		say("%v", err)
		say("run `statelock --help` for usage")
		return exitUsage
	}
	if err := command.Run(); err != nil {
		say("%s", nextFault.ReplaceAllString(err.Error(), "\nstatelock: $1"))
		return exitFailed
	}
	return exitOK
}

// nextFault finds where an error's next fault starts. An indented line goes on from the last.
var nextFault = regexp.MustCompile(`\n(\S)`)

func printHelp(options kong.HelpOptions, ctx *kong.Context) error {
	err := kong.DefaultHelpPrinter(options, ctx)
	if err == nil && ctx.Selected() == nil {
		_, err = fmt.Fprint(ctx.Stdout, examples)
	}
	return err
}

// say tells the user something on standard error. It hides keys and tokens, which an
// error may quote from a misplaced argument.
var say = func(format string, args ...any) {
	fmt.Fprintf(auth.Redact(os.Stderr), "statelock: "+format+"\n", args...)
}

// sayAsLogged makes say write JSON when the log does, so that a collector can read every line.
func sayAsLogged(settings *config.Settings) {
	if settings.LogFormat == config.LogJSON {
		always := slog.New(slog.NewJSONHandler(auth.Redact(os.Stderr), nil))
		say = func(format string, args ...any) { always.Info(fmt.Sprintf(format, args...)) }
	}
}
