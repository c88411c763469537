package assembly

import "runtime/debug"

// Version returns what the Go toolchain stamped from the tag or commit.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
