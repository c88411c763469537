package evidence

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/statelock/statelock/internal/evidence/signed"
)

// signEvery is how long evidence stays unsigned while its session runs.
const signEvery = time.Second

// A sealer writes a session's files and commits them to its signed log. It
// hashes what Statelock wrote, never what the disk holds, and syncs a file
// before it signs for it. No action waits for it.
type sealer struct {
	dir  string
	fail func(error) error

	signing sync.Mutex // guards log and closed; taken before mu
	log     *signed.Log
	closed  bool

	mu sync.Mutex // guards the fields below
	// lines and files wait for the next checkpoint.
	lines []signed.Entry
	files map[string]signed.Entry
	// versions holds every file's newest version.
	versions map[string]version
	// room is how many more bytes the session may store.
	room int64
	// timer, if set, makes the next checkpoint when it is due.
	timer *time.Timer
	due   time.Time
}

// A version is the hash and the size of a file.
type version struct {
	sum   signed.Sum
	bytes int64
}

func newSealer(dir string, log *signed.Log, limit int64, fail func(error) error) *sealer {
	return &sealer{dir: dir, log: log, room: cmp.Or(limit, math.MaxInt64), fail: fail, files: map[string]signed.Entry{}, versions: map[string]version{}}
}

// count fails the session once it has no more room. What was queued by then is still written. s.mu must be held.
func (s *sealer) count(bytes int64) {
	if s.room -= bytes; s.room < 0 {
		_ = s.fail(errFull)
	}
}

// appended notes whole lines that a file has gained.
func (s *sealer) appended(file string, lines []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for line := range bytes.Lines(lines) {
		s.lines = append(s.lines, signed.FileEntry(signed.TypeLine, file, line))
	}
	s.count(int64(len(lines)))
	s.schedule()
}

// schedule arranges for the next checkpoint. s.mu must be held.
func (s *sealer) schedule() {
	if s.timer == nil {
		s.timer = time.AfterFunc(signEvery, func() { _ = s.fail(caught(s.checkpoint)) })
		s.due = time.Now().Add(signEvery)
	}
}

// backdate brings the next checkpoint forward for evidence that was queued for a while.
func (s *sealer) backdate(since time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if due := since.Add(signEvery); s.timer != nil && due.Before(s.due) {
		s.due = due
		s.timer.Reset(time.Until(due))
	}
}

// put writes a file, or a new version of it.
func (s *sealer) put(name string, data []byte) error {
	file, entry := filepath.Join(s.dir, name), signed.FileEntry(signed.TypeFile, name, data)
	s.mu.Lock()
	previous, exists := s.versions[name]
	if _, unsigned := s.files[name]; unsigned || !exists {
		defer s.mu.Unlock()
		return s.note(entry, replaceFile(file, data))
	}
	s.track(entry)
	s.mu.Unlock()

	// The old version is signed, so the new one is signed before it shows.
	// Whenever a crash comes, the file is then a version that the log knows.
	s.signing.Lock()
	defer s.signing.Unlock()
	if s.closed {
		return errClosed
	}
	entry.Replaces = previous.sum
	if err := errors.Join(signed.WriteSynced(file+signed.NextSuffix, data), signed.Sync(filepath.Dir(file))); err != nil {
		return err
	}
	if err := s.sign(entry); err != nil {
		return err
	}
	// A verifier excuses the old version only while this entry is the last.
	err := signed.Promote(file)
	s.closed = err != nil
	return err
}

// note makes a file wait for the next checkpoint, unless writing it failed. s.mu must be held.
func (s *sealer) note(entry signed.Entry, failure error) error {
	if failure == nil {
		s.files[entry.File] = entry
		s.track(entry)
		s.schedule()
	}
	return failure
}

// track makes an entry its file's newest version. s.mu must be held.
func (s *sealer) track(entry signed.Entry) {
	s.count(entry.Bytes - s.versions[entry.File].bytes)
	s.versions[entry.File] = version{entry.SHA256, entry.Bytes}
}

// read returns a file that put wrote, and refuses one that has changed since.
func (s *sealer) read(name string) ([]byte, error) {
	file := filepath.Join(s.dir, name)
	data, err := os.ReadFile(file)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil && signed.SumOf(data) != s.versions[name].sum {
		return nil, fmt.Errorf("%s was changed by another program", file)
	}
	return data, err
}

func (s *sealer) checkpoint() error {
	s.signing.Lock()
	defer s.signing.Unlock()
	return s.sign()
}

// sign commits all that waits, and then last, even if the session has failed for another reason. s.signing must be held.
func (s *sealer) sign(last ...signed.Entry) error {
	s.mu.Lock()
	entries, files := s.lines, s.files
	s.lines, s.files = nil, map[string]signed.Entry{}
	if s.timer != nil {
		s.timer.Stop()
		s.timer = nil
	}
	s.mu.Unlock()
	if s.closed {
		return s.fail(nil)
	} else if len(entries)+len(files)+len(last) == 0 {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		entries = append(entries, files[name])
	}
	// If these entries are lost, also to a panic, later lines would be signed in the wrong place.
	s.closed = true
	err := syncFiles(s.dir, entries)
	if err == nil {
		err = s.log.Append(append(entries, last...)...)
	}
	if s.closed = err != nil; s.closed {
		return s.fail(err)
	}
	return nil
}

// syncFiles makes the files of some entries, and their names, survive a power cut.
func syncFiles(dir string, entries []signed.Entry) error {
	synced := map[string]bool{".": true}
	for _, e := range entries {
		for name := e.File; name != "" && !synced[name]; name = path.Dir(name) {
			if err := signed.Sync(filepath.Join(dir, name)); err != nil {
				return err
			}
			synced[name] = true
		}
	}
	return nil // Append syncs dir.
}

// close signs what waits, and the session's end if it is whole.
func (s *sealer) close(whole bool) (signed.Checkpoint, error) {
	s.signing.Lock()
	defer s.signing.Unlock()
	var last []signed.Entry
	if whole {
		last = append(last, signed.Entry{Type: signed.TypeClosed, At: stamp(time.Now())})
	}
	err := s.sign(last...)
	s.closed = true
	return s.log.Checkpoint(), errors.Join(err, s.log.Close())
}
