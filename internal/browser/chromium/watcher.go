package chromium

import (
	"os"
	"os/exec"
	"syscall"
)

// watchScript outlives the server. Each line of its input is the process group to
// kill, or empty for none. The input ends when the server does, however it dies. A
// killed process may still finish one write, hence the second rm.
const watchScript = `trap '' HUP INT TERM
while read -r line; do group=$line; done
[ -z "$group" ] || kill -s KILL -- "-$group"
rm -rf -- "$1"; sleep 1; rm -rf -- "$1"`

// announceScript tells the watcher its process id and then becomes the browser, so
// there is no moment at which a browser runs that the watcher does not know of.
const announceScript = `echo $$ >&5 && exec "$@" 5>&-`

// A watcher removes a browser and its folder if the server dies without doing so.
type watcher struct {
	cmd   *exec.Cmd
	input *os.File
}

func startWatcher(dir string) (*watcher, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer closeAll(r)
	cmd := exec.Command("/bin/sh", "-c", watchScript, "statelock-watcher", dir)
	cmd.Stdin = r
	cmd.Dir = "/"
	cmd.Env = environment(dir)
	// Its own session keeps it from a signal to the server's process group.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		closeAll(w)
		return nil, err
	}
	return &watcher{cmd: cmd, input: w}, nil
}

// forgetGroup is for when the browser has gone, and its number may be given to another process.
func (w *watcher) forgetGroup() { _, _ = w.input.WriteString("\n") }

func (w *watcher) stop() {
	_ = w.cmd.Process.Kill()
	_ = w.cmd.Wait()
	closeAll(w.input)
}

// closeAll closes pipe ends, which have nothing buffered to lose. It skips nil.
func closeAll(files ...*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}
