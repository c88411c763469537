package cli

import (
	"fmt"
	"runtime"

	"github.com/statelock/statelock/internal/server/assembly"
)

type versionCommand struct{}

func (versionCommand) Run() error {
	_, err := fmt.Println(versionLine())
	return err
}

func versionLine() string {
	return fmt.Sprintf("statelock %s (%s, %s/%s)", assembly.Version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
