package verify_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/statelock/statelock/internal/evidence"
	. "github.com/statelock/statelock/internal/evidence/evidencetest"
	"github.com/statelock/statelock/internal/evidence/verify"
)

// BenchmarkVerify compares verifying 100,000 records with sha256sum over the
// same files, which are listed for it beforehand. Writing them takes minutes.
func BenchmarkVerify(b *testing.B) {
	for _, sessions := range []int{1000, 1} {
		b.Run(fmt.Sprint(sessions, "-sessions"), func(b *testing.B) {
			must, store := Must(b), Open(b, b.TempDir(), nil)
			for id := range sessions {
				s := Begin(b, store, fmt.Sprint("s", id))
				for n := 1; n <= 100_000/sessions; n++ {
					must(errors.Join(s.Record(Intent(n), false), s.Finish(evidence.Outcome{Sequence: n})))
				}
				must(s.Close())
			}
			var names bytes.Buffer
			must(filepath.WalkDir(store.Dir(), func(name string, d fs.DirEntry, err error) error {
				if err == nil && !d.IsDir() {
					fmt.Fprintln(&names, name)
				}
				return err
			}))
			list := filepath.Join(b.TempDir(), "list")
			must(os.WriteFile(list, names.Bytes(), 0o600))
			names = bytes.Buffer{}

			var ours, floor, ourCPU, floorCPU time.Duration
			var peak uint64
			for b.Loop() {
				start := time.Now()
				sum := exec.Command("sh", "-c", `xargs sha256sum < "$0" > /dev/null`, list)
				must(sum.Run())
				floorCPU += sum.ProcessState.UserTime() + sum.ProcessState.SystemTime()
				floor += time.Since(start)
				runtime.GC()
				stop := watchHeap(&peak)
				start, ourCPU = time.Now(), ourCPU-cpuTime()
				if r := check(b, store.Dir(), verify.Options{Strict: true}); !r.OK || r.Files < 100_000 {
					b.Fatal(r.Files, r.Faults)
				}
				ours, ourCPU = ours+time.Since(start), ourCPU+cpuTime()
				stop()
			}
			b.ReportMetric(float64(ours.Nanoseconds())/float64(b.N), "ns/op")
			b.ReportMetric(float64(ours)/float64(floor), "x-sha256sum")
			b.ReportMetric(float64(ourCPU)/float64(floorCPU), "x-sha256sum-cpu")
			b.ReportMetric(float64(peak)/(1<<20), "peak-heap-MiB")
		})
	}
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only for a bad argument.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func watchHeap(peak *uint64) (stop func()) {
	done := make(chan struct{})
	go func() {
		for ticks := time.Tick(20 * time.Millisecond); ; {
			select {
			case <-done:
				return
			case <-ticks:
				var stats runtime.MemStats
				runtime.ReadMemStats(&stats)
				*peak = max(*peak, stats.HeapInuse)
			}
		}
	}()
	return func() { done <- struct{}{} }
}
