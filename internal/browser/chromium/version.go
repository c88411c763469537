package chromium

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"time"
)

// oldest is the oldest major version that has passed the tests of unpaused requests.
// The flags that turn those off differ between versions, and Chromium ignores one that it does not know.
const oldest = 150

var versionForm = regexp.MustCompile(`\b(\d+)(?:\.\d+){3}\b`)

// checkVersion refuses a browser unless what it says of itself shows that it is new enough.
func checkVersion(path, said string) error {
	version := versionForm.FindStringSubmatch(said)
	if version == nil {
		return fmt.Errorf("%s calls itself %q, which is no version of Chromium; name Chromium %d or newer in STATELOCK_CHROMIUM_PATH", path, said, oldest)
	}
	if major, _ := strconv.Atoi(version[1]); major < oldest {
		return fmt.Errorf("%s is Chromium %s, which may send requests that no rule sees; upgrade it to %d or newer, or name another in STATELOCK_CHROMIUM_PATH",
			path, version[0], oldest)
	}
	return nil
}

// Version returns the program's without starting a browser, and an error if Launch would refuse
// it for its age. One that does not tell its version is left for Launch to judge.
func Version(ctx context.Context, path string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, path, "--version")
	cmd.Env, cmd.WaitDelay = environment(os.TempDir()), time.Second
	if said, _ := cmd.Output(); versionForm.Match(said) {
		return string(versionForm.Find(said)), checkVersion(path, string(said))
	}
	return "", nil
}
