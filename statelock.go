// Package statelock is the statelock command as a library. A program's main function
// calls [Main] and nothing else.
package statelock

import (
	"os"

	"github.com/statelock/statelock/internal/cli"
)

// Main runs the command line of the current process, and exits with its status.
func Main() {
	os.Exit(cli.Run(os.Args[1:]))
}
