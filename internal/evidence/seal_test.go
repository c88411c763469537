package evidence

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/statelock/statelock/internal/evidence/signed"
)

// Checkpoint signs at once what the next checkpoint would.
func (s *Session) Checkpoint() error { return errors.Join(s.Flush(), s.sealer.checkpoint()) }

func TestARunningSessionIsSignedWithinASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, s := begin(t, Options{})
		must(t, errors.Join(s.Record(click(1), true), s.Flush()))
		time.Sleep(signEvery)
		synctest.Wait()
		if log := string(read(t, s.Dir(), signed.LogFile)); !strings.Contains(log, "action-0001/context.json") {
			t.Errorf("the log holds:\n%s", log)
		}
	})
}

func TestARecordThatWasEditedIsNotSignedAgain(t *testing.T) {
	_, s := begin(t, Options{})
	must(t, errors.Join(s.Record(click(1), true), s.Flush()))
	file := filepath.Join(s.Dir(), "action-0001", RecordFile)
	must(t, os.WriteFile(file, []byte(strings.ReplaceAll(string(read(t, file)), "Pay", "Bay")), fileMode))
	must(t, s.Finish(Outcome{Sequence: 1}))
	if err := s.Close(); err == nil || !strings.Contains(err.Error(), "changed by another program") {
		t.Errorf("Close: %v", err)
	}
}

// BenchmarkSigning does all the work that signing adds to one click: hashing
// and syncing its three records and two screenshots, and a checkpoint of its own.
func BenchmarkSigning(b *testing.B) {
	_, s := begin(b, Options{})
	jpeg := make([]byte, 40<<10)
	var signing time.Duration
	n := 0
	for b.Loop() {
		written := s.journal.size
		for range 3 {
			n++
			must(b, errors.Join(s.Record(click(n), n%3 != 1), s.Finish(Outcome{Sequence: n})))
		}
		s.Screenshot(n-1, Before, jpeg)
		s.Screenshot(n, After, jpeg)
		s.queue.wait()
		// The writer has hashed them already, so hash as many bytes again.
		for _, e := range s.sealer.files {
			written -= e.Bytes
		}
		data, start := make([]byte, s.journal.size-written), time.Now()
		signed.SumOf(data)
		must(b, s.sealer.checkpoint())
		signing += time.Since(start)
	}
	b.ReportMetric(float64(signing.Nanoseconds())/float64(b.N), "ns/op")
}
