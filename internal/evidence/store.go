package evidence

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/statelock/statelock/internal/evidence/signed"
	"github.com/statelock/statelock/internal/policy"
)

const (
	fileMode = 0o600
	dirMode  = 0o700
	writable = 2 // W_OK
)

// ErrUsed reports that a session id already has evidence.
var ErrUsed = errors.New("this session id has been used; choose a new one")

// An id names a folder, so it must not be able to name any other.
var validID = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,127}$`)

// Options are the settings of a Store.
type Options struct {
	// Debug keeps latest.json pointing at the newest action record.
	Debug bool
	// Key signs the evidence. Nil stands for a new key that is kept nowhere.
	Key *signed.Key
	// Replica is set when servers with other folders may share the key, a sink and witnesses.
	Replica bool
	// Taken names logs that are, or were, in other folders. A new log gets none of these names.
	Taken []string
	// MaxSessionBytes is how much one session may store. With 0 there is no limit.
	MaxSessionBytes int64
	// Announce, if set, is given the JSON of each record and request once it is in its file. It must not wait.
	Announce func(event string, who Identity, data any)
}

// A Store is an artifact folder. It is safe for concurrent use, and several
// processes may share the folder.
type Store struct {
	dir     string
	opts    Options
	server  atomic.Pointer[serverLog]
	provers *signed.Provers

	// heir is the store that has taken this one over, if it has another key.
	heir *Store
	// keptSince spares Expire a reading of the log while nothing can be due.
	keptSince time.Time

	retiredMu sync.Mutex // guards retired
	retired   []*serverLog

	latestMu sync.Mutex // guards latest.json
}

// Open returns the store in dir, which it creates if needed, and takes one of
// its server logs until Close.
func Open(dir string, opts Options) (*Store, error) {
	abs, err := filepath.Abs(dir)
	if err == nil {
		err = errors.Join(os.MkdirAll(filepath.Join(abs, SessionsDir), dirMode), os.MkdirAll(filepath.Join(abs, ServersDir), dirMode))
	}
	if err == nil {
		// A read-only folder is found at start-up, not at the first session.
		err = errors.Join(syscall.Access(filepath.Join(abs, SessionsDir), writable), signed.Sync(abs))
	}
	if err != nil {
		return nil, fmt.Errorf("cannot keep evidence in %s: %w; set STATELOCK_ARTIFACT_DIR to a folder that Statelock can write", dir, err)
	}
	if opts.Key == nil {
		if opts.Key, err = signed.NewKey(""); err != nil {
			return nil, err
		}
	}
	s := &Store{dir: abs, opts: opts, provers: &signed.Provers{}}
	if err := s.openServerLog(); err != nil {
		return nil, err
	}
	return s, nil
}

// Close frees the server's log. Close the sessions first.
func (s *Store) Close() error {
	s.FreeRetired()
	l := s.log()
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.log.Close()
}

// log returns the one that the store writes.
func (s *Store) log() *serverLog { return s.server.Load() }

// Dir returns the absolute path of the artifact folder.
func (s *Store) Dir() string { return s.dir }

// Key returns the signing key.
func (s *Store) Key() *signed.Key { return s.opts.Key }

// LogName returns the folder, under servers/, of the log that this server writes.
func (s *Store) LogName() string { return s.log().name }

// Provers returns those of the logs in the folder.
func (s *Store) Provers() *signed.Provers { return s.provers }

func (s *Store) sessionDir(id string) string { return filepath.Join(s.dir, SessionsDir, id) }

// scratchDir holds folders on their way in or out. It is emptied at start-up.
func (s *Store) scratchDir() string { return s.log().scratch }

// Scratch makes a folder that lasts no longer than until the next start.
func (s *Store) Scratch() (string, error) { return scratchIn(s.scratchDir()) }

func scratchIn(dir string) (string, error) {
	if err := os.MkdirAll(dir, dirMode); err != nil {
		return "", err
	}
	return os.MkdirTemp(dir, "")
}

// Used reports whether a session with this id has evidence.
func (s *Store) Used(sessionID string) bool {
	if !validID.MatchString(sessionID) {
		return false
	}
	_, err := os.Lstat(s.sessionDir(sessionID))
	return err == nil
}

// Begin claims the session's id and starts its evidence, with a copy of the
// policy files in force. Of several calls with one id, all but one return
// ErrUsed. The caller must close the session.
func (s *Store) Begin(id Identity, policies ...policy.File) (*Session, error) {
	if !validID.MatchString(id.SessionID) {
		return nil, fmt.Errorf("session id %.140q is not 1 to 128 letters, digits, hyphens and underscores", id.SessionID)
	}
	if s.Used(id.SessionID) {
		return nil, ErrUsed
	}
	log, err := s.claim(id, policies)
	if errors.Is(err, fs.ErrExist) {
		return nil, ErrUsed
	} else if err != nil {
		return nil, writeError(err)
	}
	session, err := startSession(s, id, log)
	if err != nil {
		// Nothing was recorded, so the id may be tried again.
		return nil, writeError(errors.Join(err, log.Close(), os.RemoveAll(s.sessionDir(id.SessionID))))
	}
	return session, nil
}

var errFull = errors.New("the session has stored all the evidence that STATELOCK_MAX_SESSION_EVIDENCE_BYTES allows; raise that, or use shorter sessions")

func writeError(err error) error {
	if errors.Is(err, errFull) || errors.Is(err, errPanic) {
		return err
	}
	return fmt.Errorf("cannot write evidence: %w; check that STATELOCK_ARTIFACT_DIR exists, is writable and has free space", err)
}
