package chromium

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

const ownerVariable = "CHROMIUM_TEST_OWNER"

// TestMain doubles as a server that owns one browser, for a test to kill.
func TestMain(m *testing.M) {
	path := os.Getenv(ownerVariable)
	if path == "" {
		os.Exit(m.Run())
	}
	b, err := Launch(context.Background(), Options{Path: path})
	if err != nil {
		panic(err)
	}
	fmt.Println(b.Dir(), b.cmd.Process.Pid)
	_, _ = io.Copy(io.Discard, os.Stdin)
}

// eachBrowser runs test on the preferred browser, and on a full Chromium if there is one too.
func eachBrowser(t *testing.T, test func(t *testing.T, path string)) {
	preferred, err := Find(os.Getenv("STATELOCK_CHROMIUM_PATH"))
	if err != nil {
		t.Fatal(err)
	}
	paths := []string{preferred}
	if full, err := Find("chromium"); err == nil && full != preferred {
		paths = append(paths, full)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) { test(t, path) })
	}
}

type client struct {
	*Browser
	t       *testing.T
	in      *bufio.Reader
	id      int
	session string
}

// open launches a browser and attaches to its first page.
func open(t *testing.T, opts Options) *client {
	b, err := Launch(t.Context(), opts)
	if err != nil {
		t.Fatal(err)
	}
	hung := time.AfterFunc(time.Minute, func() { _ = b.Close() })
	t.Cleanup(func() { hung.Stop(); _ = b.Close() })
	c := &client{Browser: b, t: t, in: bufio.NewReader(b), id: 1}
	pages := c.targets("page")
	if len(pages) != 1 {
		t.Fatalf("pages at start: %v", pages)
	}
	c.session = c.call("Target.attachToTarget", map[string]any{"targetId": pages[0], "flatten": true})["sessionId"].(string)
	return c
}

func (c *client) call(method string, params map[string]any) map[string]any {
	c.t.Helper()
	c.id++
	command := map[string]any{"id": c.id, "method": method, "params": params}
	if !strings.HasPrefix(method, "Target.") {
		command["sessionId"] = c.session
	}
	data, _ := json.Marshal(command)
	if _, err := c.Write(append(data, 0)); err != nil {
		c.t.Fatal(err)
	}
	for {
		data, err := c.in.ReadBytes(0)
		if err != nil {
			c.t.Fatalf("%s: %v\n%s", method, err, c.Output())
		}
		var answer struct {
			ID     int
			Result map[string]any
		}
		if json.Unmarshal(data[:len(data)-1], &answer) == nil && answer.ID == c.id {
			if answer.Result == nil {
				c.t.Fatalf("%s: %s", method, data)
			}
			return answer.Result
		}
	}
}

func (c *client) targets(kind string) (ids []string) {
	for _, target := range c.call("Target.getTargets", map[string]any{})["targetInfos"].([]any) {
		if info := target.(map[string]any); info["type"] == kind {
			ids = append(ids, info["targetId"].(string))
		}
	}
	return ids
}

func (c *client) evaluate(code string) any {
	return c.call("Runtime.evaluate", map[string]any{"expression": code, "awaitPromise": true})["result"].(map[string]any)["value"]
}

func eventually(condition func() bool) bool {
	for deadline := time.Now().Add(20 * time.Second); time.Now().Before(deadline); time.Sleep(25 * time.Millisecond) {
		if condition() {
			return true
		}
	}
	return false
}

// traces lists what is left of a browser: its folder, and the live processes that are in
// its group or name its folder.
func traces(t *testing.T, dir string, group int) (found []string) {
	table, err := exec.Command("ps", "-Aww", "-o", "pgid=,stat=,args=").Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(table)) {
		columns := strings.Fields(line)
		if len(columns) > 2 && columns[1][0] != 'Z' && (columns[0] == fmt.Sprint(group) || strings.Contains(line, dir)) {
			found = append(found, line)
		}
	}
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		found = append(found, dir)
	}
	return found
}

func script(t *testing.T, body string) string {
	path := filepath.Join(t.TempDir(), "browser")
	if err := os.WriteFile(path, []byte("#!/bin/sh\n"+body), 0o755); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestLaunchAndClose(t *testing.T) {
	eachBrowser(t, func(t *testing.T, path string) {
		c := open(t, Options{Path: path})
		if got := c.evaluate("location.href + ' ' + innerWidth"); got != "about:blank 1280" || !strings.Contains(c.Product(), "Chrome/") {
			t.Errorf("page %q in %q", got, c.Product())
		}
		if running := traces(t, c.Dir(), c.cmd.Process.Pid); len(running) < 4 {
			t.Fatalf("the running browser is not seen: %v", running)
		}
		if err := errors.Join(c.Close(), c.Close()); err != nil {
			t.Error(err)
		}
		if left := traces(t, c.Dir(), c.cmd.Process.Pid); left != nil {
			t.Errorf("left after Close: %v", left)
		}
		if _, err := io.ReadAll(c); err == nil {
			t.Error("Read works after Close")
		}
	})
}

func TestNothingOutlivesAKilledServer(t *testing.T) {
	eachBrowser(t, func(t *testing.T, path string) {
		owner := exec.Command(os.Args[0])
		owner.Env = append(os.Environ(), ownerVariable+"="+path)
		owner.Stderr = os.Stderr
		owner.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		_, _ = owner.StdinPipe()
		out, _ := owner.StdoutPipe()
		if err := owner.Start(); err != nil {
			t.Fatal(err)
		}
		var dir string
		var group int
		if _, err := fmt.Fscanln(out, &dir, &group); err != nil {
			t.Fatal(err)
		}
		// A stopped browser stands for a hung one, which would not notice its pipe closing.
		if err := errors.Join(syscall.Kill(-group, syscall.SIGSTOP), syscall.Kill(-owner.Process.Pid, syscall.SIGKILL)); err != nil {
			t.Fatal(err)
		}
		_ = owner.Wait()
		if !eventually(func() bool { return traces(t, dir, group) == nil }) {
			t.Errorf("left: %v", traces(t, dir, group))
		}
	})
}

func TestFailedStart(t *testing.T) {
	for name, c := range map[string]struct {
		script  string
		timeout time.Duration
		want    string
	}{
		"early exit":  {"echo libnss3 is missing >&2; exit 1", 0, "libnss3 is missing"},
		"silence":     {"sleep 60", 100 * time.Millisecond, "STATELOCK_CHROMIUM_START_TIMEOUT"},
		"no Chromium": {`printf 'hello\0' >&4; sleep 60`, 0, "hello"},
	} {
		t.Run(name, func(t *testing.T) {
			path, temp := script(t, c.script), t.TempDir()
			t.Setenv("TMPDIR", temp)
			_, err := Launch(t.Context(), Options{Path: path, StartTimeout: c.timeout})
			if err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
			if left, _ := os.ReadDir(temp); len(left) > 0 {
				t.Errorf("left: %v", left)
			}
		})
	}
}

func TestEnvironmentAndFlags(t *testing.T) {
	t.Setenv("STATELOCK_API_KEY", "hunter2")
	t.Setenv("BANK_PASSWORD", "hunter2")
	path := script(t, `env >&2; echo "$@" >&2`)
	_, err := Launch(t.Context(), Options{Path: path, Sandbox: true, Args: []string{"--lang=de", "--disable-features=Mine"}})
	output := fmt.Sprint(err)
	for text, want := range map[string]int{
		"hunter2": 0, "--no-sandbox": 0, "--lang=de": 1, "--disable-features=": 1, ",Mine": 1, "Prerender2": 1,
		"HOME=" + filepath.Join(os.TempDir(), "statelock-"): 1,
	} {
		if got := strings.Count(output, text); got != want {
			t.Errorf("%q occurs %d times, want %d, in:\n%s", text, got, want, output)
		}
	}
}

func TestASnapIsPassedOver(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	t.Setenv("PLAYWRIGHT_BROWSERS_PATH", dir)
	link, script := filepath.Join(dir, "chromium"), filepath.Join(dir, "chromium-browser")
	if err := errors.Join(
		os.WriteFile(filepath.Join(dir, "snap"), nil, 0o755), os.Symlink("snap", link),
		os.WriteFile(script, []byte("#!/bin/sh\nexec /snap/bin/chromium \"$@\"\n"), 0o755),
	); err != nil {
		t.Fatal(err)
	}
	for _, named := range []string{"", link, script} {
		if path, err := Find(named); strings.HasPrefix(path, dir) || err != nil && !strings.Contains(err.Error(), "snap will not do") {
			t.Errorf("%q: found %q, %v", named, path, err)
		}
	}
}

func TestFind(t *testing.T) {
	root := t.TempDir()
	t.Setenv("PATH", root)
	t.Setenv("PLAYWRIGHT_BROWSERS_PATH", root)
	// Each one installed is preferred to all before it.
	for _, name := range []string{
		"chromium",
		"chromium_headless_shell-999/chrome-linux/headless_shell",
		"chromium_headless_shell-1260/chrome-headless-shell-linux64/chrome-headless-shell",
		"chromium-headless-shell",
	} {
		path := filepath.Join(root, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, nil, 0o755)); err != nil {
			t.Fatal(err)
		}
		if got, err := Find(""); got != path {
			t.Errorf("got %q, %v; want %q", got, err, path)
		}
	}
	if _, err := Find(filepath.Join(root, "absent")); err == nil || !strings.Contains(err.Error(), "STATELOCK_CHROMIUM_PATH") {
		t.Errorf("a wrong override gave %v", err)
	}
}

func BenchmarkLaunchAndClose(b *testing.B) {
	var closing time.Duration
	for b.Loop() {
		browser, err := Launch(b.Context(), Options{Path: os.Getenv("STATELOCK_CHROMIUM_PATH")})
		if err != nil {
			b.Fatal(err)
		}
		start := time.Now()
		_ = browser.Close()
		closing += time.Since(start)
	}
	b.ReportMetric(float64(closing.Milliseconds())/float64(b.N), "close-ms/op")
}
