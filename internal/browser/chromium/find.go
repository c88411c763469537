package chromium

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// ErrNotFound says that no browser is installed, and how to get one.
var ErrNotFound = errors.New(`no Chromium was found. Install one, or name yours in STATELOCK_CHROMIUM_PATH:
  Debian:      sudo apt-get install chromium-headless-shell
  macOS:       brew install --cask google-chrome
  any system:  npx playwright install --with-deps --only-shell chromium
Ubuntu's snap will not do: it cannot see the temporary folder that holds a session's profile and files`)

// Find returns the absolute path of the browser to run: override if it is not empty,
// else an installed one. The headless shell comes first because it starts about three
// times faster than a full browser, in half the memory.
func Find(override string) (string, error) {
	if override != "" {
		path, err := exec.LookPath(override)
		if err != nil {
			return "", fmt.Errorf("STATELOCK_CHROMIUM_PATH does not name a program: %w", err)
		} else if isSnap(path) {
			return "", fmt.Errorf("STATELOCK_CHROMIUM_PATH names a snap, so %w", ErrNotFound)
		}
		return filepath.Abs(path)
	}
	home, _ := os.UserHomeDir()
	for _, name := range slices.Concat(
		[]string{"chromium-headless-shell", "chrome-headless-shell", "headless-shell"},
		playwrightBuilds("chromium_headless_shell-", "chrome-headless-shell", "headless_shell"),
		[]string{"chromium", "google-chrome-stable", "google-chrome", "chrome", "chromium-browser"},
		macApps("/Applications"),
		macApps(filepath.Join(home, "Applications")),
		playwrightBuilds("chromium-", "chrome", "*.app/Contents/MacOS/*"),
	) {
		if path, err := exec.LookPath(name); err == nil && !isSnap(path) {
			return filepath.Abs(path)
		}
	}
	return "", ErrNotFound
}

// isSnap knows both a snap's own link and Ubuntu's chromium-browser, a short script that starts it.
func isSnap(path string) bool {
	path, _ = filepath.EvalSymlinks(path)
	var script []byte
	if info, err := os.Stat(path); err == nil && info.Size() < 16<<10 {
		script, _ = os.ReadFile(path)
	}
	return filepath.Base(path) == "snap" || strings.Contains(string(script), "/snap/bin/")
}

func macApps(dir string) []string {
	return []string{
		filepath.Join(dir, "Chromium.app/Contents/MacOS/Chromium"),
		filepath.Join(dir, "Google Chrome.app/Contents/MacOS/Google Chrome"),
	}
}

// playwrightBuilds lists programs in Playwright's cache, newest revision first. Its
// layout is <prefix><revision>/<platform>/<program>.
func playwrightBuilds(prefix string, programs ...string) []string {
	cache := os.Getenv("PLAYWRIGHT_BROWSERS_PATH")
	if cache == "" {
		dir, err := os.UserCacheDir()
		if err != nil {
			return nil
		}
		cache = filepath.Join(dir, "ms-playwright")
	}
	revision := func(dir string) int {
		n, _ := strconv.Atoi(strings.TrimPrefix(filepath.Base(dir), prefix))
		return n
	}
	builds, _ := filepath.Glob(filepath.Join(cache, prefix+"*"))
	slices.SortFunc(builds, func(a, b string) int { return revision(b) - revision(a) })
	var paths []string
	for _, build := range builds {
		for _, program := range programs {
			found, _ := filepath.Glob(filepath.Join(build, "*", program))
			paths = append(paths, found...)
		}
	}
	return paths
}
