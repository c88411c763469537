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

func TestWhatIsSignedAfterAFailureIsPutInPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, s := begin(t, Options{})
		if err := errors.Join(s.Record(click(1), true), s.Checkpoint(), s.Finish(Outcome{Sequence: 1})); err != nil {
			t.Fatal(err)
		}
		_ = s.fail(errFull)
		_ = s.Close()
		if _, err := s.sealer.read(ActionDir(1) + "/" + RecordFile); err != nil {
			t.Error(err)
		}
	})
}

func TestNothingIsPutInPlaceThatCanNoLongerBeSigned(t *testing.T) {
	_, s := begin(t, Options{})
	must(t, errors.Join(s.Record(click(1), true), s.Checkpoint()))
	name := ActionDir(1) + "/" + RecordFile
	signedVersion := string(read(t, s.Dir(), name))
	s.sealer.signing.Lock()
	s.sealer.closed = true // As after a rename that failed.
	s.sealer.signing.Unlock()
	if err := s.sealer.put(name, []byte("{}")); err == nil || string(read(t, s.Dir(), name)) != signedVersion {
		t.Errorf("the record was replaced: %v", err)
	}
}

func TestAPanicFailsOnlyItsSession(t *testing.T) {
	for _, where := range []string{"writer", "sealer"} {
		synctest.Test(t, func(t *testing.T) {
			store, s := begin(t, Options{Announce: func(string, Identity, any) {
				if where == "writer" {
					panic("in the writer")
				}
			}})
			log := s.sealer.log
			if where == "sealer" {
				s.sealer.log = nil
			}
			must(t, s.Record(click(1), true))
			time.Sleep(2 * signEvery)
			synctest.Wait()
			s.sealer.log = log
			if err := s.Record(click(2), true); !errors.Is(err, errPanic) || s.Close() == nil {
				t.Errorf("after a panic in the %s: %v", where, err)
			}
			must(t, store.Recover())
			if log := string(read(t, s.Dir(), signed.LogFile)); strings.Count(log, JournalFile) != 2 || !strings.Contains(log, RecordFile) {
				t.Errorf("the log holds:\n%s", log)
			}
		})
	}
}
