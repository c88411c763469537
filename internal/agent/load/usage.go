package load

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"time"
)

// A usage counts what a session could leave behind.
type usage struct {
	processes, folders, goroutines, descriptors int
	heapKiB                                     uint64
}

const (
	// The database's pool and the server's periodic work come and go by a few. A leak grows with the sessions.
	slack = 6
	// patience bounds the wait for the last sessions to be cleared away.
	patience = 30 * time.Second
)

func measure(ctx context.Context, temporary string) (u usage, err error) {
	http.DefaultClient.CloseIdleConnections()
	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	u.goroutines, u.heapKiB = runtime.NumGoroutine(), memory.HeapAlloc>>10
	descriptors, err1 := os.ReadDir("/dev/fd")
	folders, err2 := os.ReadDir(temporary)
	u.descriptors, u.folders = len(descriptors), len(folders)
	ps := exec.CommandContext(ctx, "ps", "-A", "-ww", "-o", "pid=", "-o", "ppid=", "-o", "args=")
	table, err3 := ps.Output()
	for row := range strings.Lines(string(table)) {
		// A browser's orphan is no child, but its flags name its folder.
		if ids := strings.Fields(row); len(ids) > 1 && ids[0] != strconv.Itoa(ps.Process.Pid) &&
			(ids[1] == strconv.Itoa(os.Getpid()) || strings.Contains(row, temporary)) {
			u.processes++
		}
	}
	return u, errors.Join(err1, err2, err3)
}

// settle measures until done accepts the result, or patience runs out.
func settle(ctx context.Context, temporary string, done func(usage) bool) (usage, error) {
	for deadline := time.Now().Add(patience); ; time.Sleep(200 * time.Millisecond) {
		if u, err := measure(ctx, temporary); err != nil || done(u) || time.Now().After(deadline) {
			return u, err
		}
	}
}

// baseline measures a server that has come to rest.
func baseline(ctx context.Context, temporary string) (usage, error) {
	var last usage
	return settle(ctx, temporary, func(now usage) bool {
		resting := now.processes+now.folders == 0 && now.goroutines == last.goroutines && now.descriptors == last.descriptors
		last = now
		return resting
	})
}

func (u usage) leaks(before usage) error {
	var leaks []error
	for _, kind := range []struct {
		name        string
		grown, most int
	}{
		{"processes", u.processes, 0}, {"folders", u.folders, 0},
		{"goroutines", u.goroutines - before.goroutines, slack}, {"descriptors", u.descriptors - before.descriptors, slack},
	} {
		if kind.grown > kind.most {
			leaks = append(leaks, fmt.Errorf("%s leaked: %d", kind.name, kind.grown))
		}
	}
	return errors.Join(leaks...)
}

func (u usage) print(out io.Writer, before usage) {
	row := func(name string, before, after any) { fmt.Fprintf(out, "%-12s %8v %8v\n", name, before, after) }
	row("", "before", "after")
	row("processes", before.processes, u.processes)
	row("folders", before.folders, u.folders)
	row("goroutines", before.goroutines, u.goroutines)
	row("descriptors", before.descriptors, u.descriptors)
	row("heap (KiB)", before.heapKiB, u.heapKiB)
}
