package evidence

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"sync"
)

const (
	fileMode = 0o600
	dirMode  = 0o700
)

// ErrUsed reports that a session id already has evidence.
var ErrUsed = errors.New("this session id has been used; choose a new one")

// An id names a folder, so it must not be able to name any other.
var validID = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,127}$`)

// Options are the settings of a Store.
type Options struct {
	// Debug keeps latest.json pointing at the newest action record.
	Debug bool
}

// A Store is an artifact folder. It is safe for concurrent use, and several
// processes may share the folder.
type Store struct {
	dir  string
	opts Options

	latestMu sync.Mutex // guards latest.json
}

// Open returns the store in dir, which it creates if needed.
func Open(dir string, opts Options) (*Store, error) {
	abs, err := filepath.Abs(dir)
	if err == nil {
		err = makeWritable(filepath.Join(abs, "sessions"))
	}
	if err != nil {
		return nil, fmt.Errorf("cannot keep evidence in %s: %w; set STATELOCK_ARTIFACT_DIR to a folder that Statelock can write", dir, err)
	}
	return &Store{dir: abs, opts: opts}, nil
}

// makeWritable finds a read-only folder at start-up, not at the first session.
func makeWritable(dir string) error {
	if err := os.MkdirAll(dir, dirMode); err != nil {
		return err
	}
	probe, err := os.MkdirTemp(dir, ".probe-")
	if err != nil {
		return err
	}
	return errors.Join(os.Remove(probe), syncDir(filepath.Dir(dir)))
}

// Used reports whether a session with this id has evidence.
func (s *Store) Used(sessionID string) bool {
	if !validID.MatchString(sessionID) {
		return false
	}
	_, err := os.Lstat(filepath.Join(s.dir, "sessions", sessionID))
	return err == nil
}

// Begin claims the session's id and starts its evidence. Of several calls with
// one id, all but one return ErrUsed. The caller must close the session.
func (s *Store) Begin(id Identity) (*Session, error) {
	if !validID.MatchString(id.SessionID) {
		return nil, fmt.Errorf("session id %.140q is not 1 to 128 letters, digits, hyphens and underscores", id.SessionID)
	}
	dir := filepath.Join(s.dir, "sessions", id.SessionID)
	if err := os.MkdirAll(filepath.Dir(dir), dirMode); err != nil {
		return nil, writeError(err)
	}
	if err := os.Mkdir(dir, dirMode); errors.Is(err, fs.ErrExist) {
		return nil, ErrUsed
	} else if err != nil {
		return nil, writeError(err)
	}
	session, err := startSession(s, id, dir)
	if err != nil {
		// Nothing was recorded, so the id may be tried again.
		return nil, writeError(errors.Join(err, os.RemoveAll(dir)))
	}
	return session, nil
}

func writeError(err error) error {
	return fmt.Errorf("cannot write evidence: %w; check that STATELOCK_ARTIFACT_DIR exists, is writable and has free space", err)
}
