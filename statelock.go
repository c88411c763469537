// Package statelock is the statelock command as a library. A custom build registers its
// rules with package rule, and then calls [Main] with its plugins.
package statelock

import (
	"os"

	"github.com/statelock/statelock/internal/cli"
	"github.com/statelock/statelock/plugin"
)

// Main runs the command line of the current process, and exits with its status.
func Main(plugins ...plugin.Plugin) {
	os.Exit(cli.Run(os.Args[1:], plugins...))
}
