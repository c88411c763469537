package cli

import (
	"context"
	"os"
	"regexp"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/statelock/statelock/internal/browser/chromium"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"statelock": func() { os.Exit(Run(os.Args[1:])) }})
}

func TestScripts(t *testing.T) {
	browser, err := chromium.Find(os.Getenv("STATELOCK_CHROMIUM_PATH"))
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir:      "testdata",
		Deadline: time.Now().Add(8 * time.Minute), // For a server that starts when it should not.
		Setup: func(env *testscript.Env) error {
			env.Setenv("STATELOCK_CHROMIUM_PATH", browser)
			env.Setenv("XDG_CONFIG_HOME", env.WorkDir+"/.config")
			env.Setenv("HOME", env.WorkDir)
			// The scripts run at once, each with browsers.
			for _, name := range []string{"CAPTURE", "SETTLE", "HELD_RESPONSE", "GUARD_READY", "CDP_COMMAND", "NAVIGATION_STALL", "CHROMIUM_START"} {
				env.Setenv("STATELOCK_"+name+"_TIMEOUT", "60")
			}
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"status": status, "capture": capture, "connect": connectTo,
		},
	})
}

// status N ARGS... runs statelock and expects the exit status N.
func status(ts *testscript.TestScript, _ bool, args []string) {
	got := "exit status 0"
	if err := ts.Exec("statelock", args[1:]...); err != nil {
		got = err.Error()
	}
	if got != "exit status "+args[0] {
		ts.Fatalf("%s, want %s", got, args[0])
	}
}

// capture VARIABLE FILE PATTERN waits for the pattern to appear, and keeps its first group.
func capture(ts *testscript.TestScript, _ bool, args []string) {
	pattern := regexp.MustCompile(args[2])
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if match := pattern.FindStringSubmatch(ts.ReadFile(args[1])); match != nil {
			ts.Setenv(args[0], match[1])
			return
		}
	}
	ts.Fatalf("no %s in:\n%s", pattern, ts.ReadFile(args[1]))
}

// connectTo URL opens a session, prints the browser's version and stays connected.
func connectTo(ts *testscript.TestScript, _ bool, args []string) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	ts.Defer(cancel)
	conn, _, err := websocket.Dial(ctx, args[0], nil)
	ts.Check(err)
	ts.Check(conn.Write(ctx, websocket.MessageText, []byte(`{"id":1,"method":"Browser.getVersion"}`)))
	_, answer, err := conn.Read(ctx)
	ts.Check(err)
	_, _ = ts.Stdout().Write(answer)
	conn.CloseRead(ctx)
}
