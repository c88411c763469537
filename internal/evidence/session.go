package evidence

import (
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/statelock/statelock/internal/evidence/signed"
)

var errClosed = errors.New("the session's evidence is closed")

// A Session writes the evidence of one browser session. It is safe for
// concurrent use. Once a write has failed the files can no longer be trusted
// to be whole, so every later call fails with that error.
type Session struct {
	id, dir string
	server  *serverLog
	sealer  *sealer
	queue   *queue
	stopped chan struct{} // closed when the background writer has returned
	failure atomic.Pointer[error]

	// life is held for reading by calls that use the files, and for writing by
	// Close. It guards closed.
	life   sync.RWMutex
	closed bool

	// mu orders entries, in the journal and the queue alike, and guards the
	// fields below. It is not held during a sync.
	mu       sync.Mutex
	journal  *logFile
	network  *logFile
	encoder  encoder
	finished map[int]bool // has a key for each recorded intent
	// sent counts the requests that were stored before they left.
	sent       int
	unanswered map[int]bool
}

func startSession(store *Store, id Identity, log *signed.Log) (*Session, error) {
	dir := store.sessionDir(id.SessionID)
	journal, err := openLog(filepath.Join(dir, JournalFile))
	if err != nil {
		return nil, err
	}
	network, err := openLog(filepath.Join(dir, NetworkFile))
	if err != nil {
		journal.file.Close()
		return nil, err
	}
	server := store.log()
	if err := store.logStart(server, id); err != nil {
		return nil, errors.Join(err, journal.file.Close(), network.file.Close())
	}
	s := &Session{
		id: id.SessionID, dir: dir, server: server, queue: newQueue(), stopped: make(chan struct{}),
		journal: journal, network: network, finished: map[int]bool{}, unanswered: map[int]bool{},
	}
	s.sealer = newSealer(dir, log, store.opts.MaxSessionBytes, s.fail)
	w := &writer{store: store, id: id, dir: dir, sealer: s.sealer, early: map[int][]job{}}
	go func() {
		defer close(s.stopped)
		s.queue.serve(func(batch []job, since time.Time) (held int) {
			_ = s.fail(w.write(batch))
			s.sealer.backdate(since)
			return w.earlyBytes
		})
	}()
	return s, nil
}

// Dir returns the absolute path of the session's folder.
func (s *Session) Dir() string { return s.dir }

// Record appends an action's intent to the journal. If it fails, the action
// must not be released.
//
// When it returns, the entry survives the death of the process. With durable
// set, it and all earlier entries also survive a power cut. Record keeps no
// reference to what i points at.
func (s *Session) Record(i Intent, durable bool) error {
	return s.use(func() error {
		if err := s.appendIntent(i); err != nil || !durable {
			return err
		}
		return s.fail(s.journal.file.Sync())
	})
}

func (s *Session) appendIntent(i Intent) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, taken := s.finished[i.Sequence]; taken || i.Sequence < 1 {
		return fmt.Errorf("action %d cannot be recorded: each action needs a new number from 1 up", i.Sequence)
	}
	s.finished[i.Sequence] = false
	return s.append(s.encoder.intent(i))
}

// Finish appends the outcome of a recorded action, at most once. Later actions
// may have been recorded in between. The entry is synced with the next durable
// Record, Flush or Close.
func (s *Session) Finish(o Outcome) error {
	return s.use(func() error {
		s.mu.Lock()
		defer s.mu.Unlock()
		if done, recorded := s.finished[o.Sequence]; done || !recorded {
			return fmt.Errorf("action %d was not recorded, or already has an outcome", o.Sequence)
		}
		s.finished[o.Sequence] = true
		return s.append(s.encoder.outcome(o))
	})
}

// append writes one journal entry and queues its view. s.mu must be held.
func (s *Session) append(entry *Entry) error {
	// A write may have failed while this call waited for s.mu, and nothing may
	// follow a torn line.
	if err := s.err(); err != nil {
		return err
	}
	stored := *entry
	stored.State = s.encoder.abridge(entry.State)
	line, err := marshalLine(stored)
	if err == nil {
		err = s.journal.append(line)
	}
	if err != nil {
		return s.fail(err)
	}
	// Page text that the line leaves out is shared with an earlier job.
	s.queue.push(job{sequence: entry.Sequence, entry: entry, line: line, size: len(line)})
	return nil
}

// Screenshot stores a picture of an action, before or at any time after its
// Record. The caller must not change jpeg afterwards.
//
// It never waits. If the disk is so far behind that 64 MiB of pictures are
// waiting, this one is left out and the record names no screenshot.
func (s *Session) Screenshot(sequence int, which Shot, jpeg []byte) {
	if len(jpeg) > 0 {
		s.queue.offer(job{sequence: sequence, shot: which, jpeg: jpeg})
	}
}

// Hide removes value from everything recorded from now on, however it is
// encoded. A value under 4 characters is ignored: it would match too much
// ordinary text.
func (s *Session) Hide(value string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.encoder.hide(value); err != nil {
		s.failure.CompareAndSwap(nil, &err)
	}
}

// Flush returns once all that came before it is in its file, context.json
// included, and the journal and the network log are synced.
func (s *Session) Flush() error { return s.use(s.flush) }

func (s *Session) flush() error {
	s.queue.wait()
	return s.fail(errors.Join(s.journal.file.Sync(), s.network.file.Sync()))
}

// Close flushes, signs and ends the session's evidence. It may be called again.
func (s *Session) Close() error {
	s.life.Lock()
	defer s.life.Unlock()
	if s.closed {
		return s.err()
	}
	s.closed = true
	s.endRequests()
	s.queue.close()
	<-s.stopped
	last, err := s.sealer.close(s.fail(errors.Join(s.journal.file.Close(), s.network.file.Close())) == nil)
	if s.fail(err) != nil || s.fail(s.server.end(s.id, last)) != nil {
		s.server.abandon(s.id)
	}
	return s.err()
}

// use runs f unless the session has failed or is closed.
func (s *Session) use(f func() error) error {
	s.life.RLock()
	defer s.life.RUnlock()
	if err := s.err(); err != nil {
		return err
	}
	if s.closed {
		return errClosed
	}
	return f()
}

// fail notes a write's error, if any, and returns the session's first one.
func (s *Session) fail(err error) error {
	if err != nil {
		err = writeError(err)
		s.failure.CompareAndSwap(nil, &err)
	}
	return s.err()
}

func (s *Session) err() error {
	if err := s.failure.Load(); err != nil {
		return *err
	}
	return nil
}
