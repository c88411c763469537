package pool

import (
	"bytes"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/statelock/statelock/internal/browser/egress"
	"github.com/statelock/statelock/internal/config"
)

// A stand-in answers Browser.getVersion twice. With the sandbox on it first runs ./sandbox, which may fail.
const standIn = `#!/bin/sh
case "$*" in *--no-sandbox*) product=off ;; *) product=on; . "$(dirname "$0")/sandbox" ;; esac
for _ in 1 2; do
	head -c 39 <&3 >/dev/null
	printf '{"id":1,"result":{"product":"%s/999.0.0.0"}}\0' $product >&4
done
exec cat <&3 >/dev/null
`

func standInLauncher(t *testing.T, sandbox config.Sandbox) (l *Launcher, log *bytes.Buffer, withSandbox func(script string)) {
	dir, settings := t.TempDir(), config.Default()
	settings.ChromiumPath, settings.ChromiumPoolSize = filepath.Join(dir, "chromium"), 2
	withSandbox = func(script string) {
		if err := os.WriteFile(filepath.Join(dir, "sandbox"), []byte(script), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	withSandbox("")
	if err := os.WriteFile(settings.ChromiumPath, []byte(standIn), 0o700); err != nil {
		t.Fatal(err)
	}
	log = new(bytes.Buffer)
	return &Launcher{settings: settings, sandbox: sandbox, log: slog.New(slog.NewTextHandler(log, nil))}, log, withSandbox
}

func TestTheSandboxIsGivenUpOnlyWhereItNeverCouldStart(t *testing.T) {
	const unusable, other = "echo 'No usable sandbox!' >&2; exit 1", "echo 'Out of memory' >&2; exit 1"
	for _, c := range []struct {
		setting  config.Sandbox
		launches []string
		want     string
	}{
		{config.SandboxAuto, []string{unusable, ""}, "off off "},
		{config.SandboxAuto, []string{other, ""}, "error on "},
		{config.SandboxAuto, []string{"", unusable}, "on error "},
		{config.SandboxOn, []string{unusable}, "error "},
	} {
		l, log, withSandbox := standInLauncher(t, c.setting)
		got := ""
		for _, script := range c.launches {
			withSandbox(script)
			if b, err := l.Launch(t.Context()); err != nil {
				got += "error "
			} else {
				got += strings.TrimSuffix(b.Product(), "/999.0.0.0") + " "
				_ = b.Close()
			}
		}
		if got != c.want || strings.Contains(log.String(), "sandbox is off") != strings.Contains(got, "off") {
			t.Errorf("%s, %q: got %s, want %s. The log:\n%s", c.setting, c.launches, got, c.want, log)
		}
	}
}

func TestSparesAreUsedOnceReplacedAndClearedAway(t *testing.T) {
	l, _, _ := standInLauncher(t, config.SandboxOff)
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	p := New(l)
	stop := p.KeepFull()
	awaitFull := func() {
		for deadline := time.Now().Add(30 * time.Second); p.Spares() < 2; time.Sleep(5 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatal("the pool did not fill")
			}
		}
	}
	awaitFull()
	dead, live := <-p.spares, <-p.spares
	_ = dead.Browser.Close()
	p.spares <- dead
	p.spares <- live
	b, err := p.Take(t.Context(), egress.Rules{})
	if err != nil || b != live {
		t.Fatalf("did not get the spare that works: %v", err)
	}
	_ = b.Close()
	awaitFull()
	stop()
	if left, _ := os.ReadDir(temporary); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}
