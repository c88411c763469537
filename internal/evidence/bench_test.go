package evidence

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/statelock/statelock/internal/policy"
)

func table(size int) string {
	var text strings.Builder
	for n := 0; text.Len() < size; n++ {
		fmt.Fprintf(&text, "INV-%d\t2026-03-14\tNorthern Supplies Ltd\tap%d@example.com\t$%d,%03d.00\tVAT 20%%\n", n, n, n%90, n%1000)
	}
	return text.String()
}

// BenchmarkDurableRecord compares Record with the least that durability costs
// on this disk: appending as many bytes to a file and syncing it.
func BenchmarkDurableRecord(b *testing.B) {
	_, s := begin(b, Options{})
	bare, err := os.Create(filepath.Join(b.TempDir(), "bare"))
	must(b, err)
	defer bare.Close()
	var ours, floor time.Duration
	n := 0
	for b.Loop() {
		n++
		size, start := s.journal.size, time.Now()
		must(b, s.Record(click(n), true))
		ours += time.Since(start)
		s.queue.wait()
		line := bytes.Repeat([]byte("x"), int(s.journal.size-size))
		start = time.Now()
		_, err := bare.Write(line)
		must(b, err)
		must(b, bare.Sync())
		floor += time.Since(start)
	}
	b.ReportMetric(float64(ours.Nanoseconds())/float64(n), "ns/op")
	b.ReportMetric(float64(ours)/float64(floor), "x-bare-sync")
}

// BenchmarkTyping records the 200 key events of 100 characters. ns/op includes
// the background work; waited-ns/op is the part that the agent waits for.
func BenchmarkTyping(b *testing.B) {
	for _, size := range []int{2_000, 500_000} {
		b.Run(fmt.Sprint(size, "-byte-page"), func(b *testing.B) {
			_, s := begin(b, Options{})
			i := click(0)
			i.Method, i.Kind = "Input.dispatchKeyEvent", KindKeyboard
			i.Params = jsontext.Value(`{"type":"keyDown","modifiers":0,"windowsVirtualKeyCode":65,"code":"KeyA","key":"a","text":"a"}`)
			i.State.Target, i.State.Text = &policy.Target{TagName: "INPUT"}, &policy.Text{Value: table(size)}
			var waited time.Duration
			for b.Loop() {
				start := time.Now()
				for range 200 {
					i.Sequence++
					must(b, s.Record(i, false))
				}
				waited += time.Since(start)
				s.queue.wait()
			}
			b.ReportMetric(float64(waited.Nanoseconds())/float64(b.N), "waited-ns/op")
		})
	}
}

// BenchmarkRedact compares redacting 500 KB with merely encoding it as JSON.
func BenchmarkRedact(b *testing.B) {
	text, r := table(500_000), new(redactor)
	must(b, r.hide("open sesame"))
	var ours, floor time.Duration
	for b.Loop() {
		start := time.Now()
		r.text(text)
		ours += time.Since(start)
		start = time.Now()
		_, err := json.Marshal(text)
		must(b, err)
		floor += time.Since(start)
	}
	b.ReportMetric(float64(ours.Nanoseconds())/float64(b.N), "ns/op")
	b.ReportMetric(float64(ours)/float64(floor), "x-json")
}
