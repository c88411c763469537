// Package chromium finds and runs one private Chromium, reached over a pipe, and sees
// to it that neither its processes nor its files outlive their owner.
package chromium

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Options says how to run the browser.
type Options struct {
	Path         string        // The program. When empty, Find looks for one.
	Sandbox      bool          // Whether Chromium's own sandbox is on.
	Args         []string      // Further flags.
	Trust        Trust         // Further certificate authorities.
	StartTimeout time.Duration // 30 s when zero.
}

// A Browser is a running Chromium. Read and Write carry CDP messages, each ended by a
// NUL byte. One goroutine may read while another writes, and any may call Close.
type Browser struct {
	dir     string
	product string
	watcher *watcher
	output  tail

	commands *os.File
	answers  *os.File
	reader   *bufio.Reader

	cmd     *exec.Cmd
	exited  chan struct{} // closed once the first process is reaped and its group killed
	drained chan struct{} // closed once no process holds the browser's stderr

	closeOnce sync.Once
	closeErr  error
}

// Launch starts a browser with one blank page, and returns once it has answered the
// command with id 1. ctx bounds the start only; the caller must Close the browser.
func Launch(ctx context.Context, opts Options) (*Browser, error) {
	path, err := Find(opts.Path)
	if err != nil {
		return nil, err
	}
	// The name is short because Chromium puts a Unix socket, whose path has a small limit, below it.
	dir, err := filepath.Abs(filepath.Join(os.TempDir(), "statelock-"+rand.Text()[:10]))
	if err != nil {
		return nil, err
	}
	// The watcher comes first, so that the folder never exists unwatched.
	w, err := startWatcher(dir)
	if err != nil {
		return nil, fmt.Errorf("starting the browser's watcher: %w", err)
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		w.stop()
		return nil, fmt.Errorf("making the browser's folder: %w", err)
	}
	b := &Browser{dir: dir, watcher: w}
	if err := b.start(path, opts); err != nil {
		return nil, errors.Join(fmt.Errorf("starting %s: %w", path, err), b.Close())
	}

	timeout := cmp.Or(opts.StartTimeout, 30*time.Second)
	ctx, cancel := context.WithTimeoutCause(ctx, timeout,
		fmt.Errorf("no answer within %s (STATELOCK_CHROMIUM_START_TIMEOUT)", timeout))
	defer cancel()
	stop := context.AfterFunc(ctx, func() { _ = b.Close() })
	err = b.greet()
	if !stop() {
		err = context.Cause(ctx)
	}
	if err != nil {
		_ = b.Close()
		if output := b.Output(); output != "" {
			return nil, fmt.Errorf("%s did not start: %w. Its output:\n  %s", path, err, strings.ReplaceAll(output, "\n", "\n  "))
		}
		return nil, fmt.Errorf("%s did not start: %w", path, err)
	}
	if err := checkVersion(path, b.product); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

func (b *Browser) start(path string, opts Options) error {
	if err := errors.Join(writeProfile(b.dir), opts.Trust.install(b.dir)); err != nil {
		return err
	}
	commandsR, commandsW, err1 := os.Pipe()
	answersR, answersW, err2 := os.Pipe()
	stderrR, stderrW, err3 := os.Pipe()
	defer closeAll(commandsR, answersW, stderrW)
	b.commands, b.answers, b.reader = commandsW, answersR, bufio.NewReader(answersR)
	if err := errors.Join(err1, err2, err3); err != nil {
		closeAll(stderrR)
		return err
	}

	cmd := exec.Command("/bin/sh", append([]string{"-c", announceScript, "statelock", path}, flags(opts, b.dir)...)...)
	cmd.Dir = b.dir
	cmd.Env = environment(b.dir)
	cmd.Stderr = stderrW
	cmd.ExtraFiles = []*os.File{commandsR, answersW, b.watcher.input} // 3 and 4 are Chromium's convention.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		closeAll(stderrR)
		return err
	}

	b.cmd, b.exited, b.drained = cmd, make(chan struct{}), make(chan struct{})
	go func() {
		defer close(b.drained)
		defer closeAll(stderrR)
		_, _ = io.Copy(&b.output, stderrR)
	}()
	go func() {
		defer close(b.exited)
		_ = cmd.Wait()
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		b.watcher.forgetGroup()
	}()
	return nil
}

func (b *Browser) greet() error {
	// A write fails only if the browser has gone, which the read reports.
	_, _ = b.commands.WriteString(`{"id":1,"method":"Browser.getVersion"}` + "\x00")
	message, err := b.reader.ReadSlice(0)
	if errors.Is(err, io.EOF) {
		return errors.New("it exited")
	} else if err != nil {
		return err
	}
	var answer struct{ Result struct{ Product string } }
	if json.Unmarshal(message[:len(message)-1], &answer) != nil || answer.Result.Product == "" {
		return fmt.Errorf("it answered Browser.getVersion with %q", message)
	}
	b.product = answer.Result.Product
	return nil
}

// Ping checks that a browser which has not been used yet still answers.
func (b *Browser) Ping(patience time.Duration) error {
	if err := b.answers.SetReadDeadline(time.Now().Add(patience)); err != nil {
		return err
	}
	return errors.Join(b.greet(), b.answers.SetReadDeadline(time.Time{}))
}

// Read reads from the browser's CDP pipe. It fails once the browser has gone.
func (b *Browser) Read(p []byte) (int, error) { return b.reader.Read(p) }

// Write writes to the browser's CDP pipe.
func (b *Browser) Write(p []byte) (int, error) { return b.commands.Write(p) }

// Product returns the browser's name and version, such as "HeadlessChrome/156.0.8078.159".
func (b *Browser) Product() string { return b.product }

// Dir returns the browser's private folder, which Close removes.
func (b *Browser) Dir() string { return b.dir }

// Output returns the end of what the browser wrote to stderr.
func (b *Browser) Output() string { return b.output.String() }

// Close kills the browser's processes, removes its folder and unblocks Read and Write.
// Every call returns only when that is done.
func (b *Browser) Close() error {
	b.closeOnce.Do(func() {
		if b.cmd != nil {
			_ = b.cmd.Process.Kill() // The goroutine that reaps it kills the rest of the group.
			<-b.exited
			// Until the last process has gone, it could put a file back in the folder.
			select {
			case <-b.drained:
			case <-time.After(2 * time.Second):
			}
		}
		closeAll(b.commands, b.answers)
		b.closeErr = os.RemoveAll(b.dir)
		b.watcher.stop()
	})
	return b.closeErr
}
