package evidence

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/statelock/statelock/internal/evidence/signed"
)

// takeOverWait is how long a server that starts waits for its log to be given back, before it takes another.
const takeOverWait = 10 * time.Second

// takeTurn keeps the servers of a folder from choosing or taking over a log at the same time. It fails with signed.ErrInUse.
func (s *Store) takeTurn(wait time.Duration) (done func(), err error) {
	// Over NFS, only a file that is open for writing can be locked.
	file, err := os.OpenFile(filepath.Join(s.dir, ".lock"), os.O_RDWR|os.O_CREATE, fileMode)
	if err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(wait); ; time.Sleep(10 * time.Millisecond) {
		if err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
			return func() { file.Close() }, nil
		} else if !errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, errors.Join(err, file.Close())
		} else if time.Now().After(deadline) {
			return nil, errors.Join(signed.ErrInUse, file.Close())
		}
	}
}

// TakeOver gives work the store of a server that has left the folder, so that its sessions can be sealed,
// delivered and expired. It fails with signed.ErrInUse if a server has that log, or is taking over one.
//
// A log that an earlier key signed cannot be added to. Its sessions cannot be sealed,
// and their removal is signed into this server's log.
func (s *Store) TakeOver(name string, work func(left *Store) error) error {
	done, err := s.takeTurn(0)
	if err != nil {
		return err
	}
	defer done()
	left, l := &Store{dir: s.dir, opts: s.opts, provers: s.provers}, s.newServerLog(name)
	visit := func(_ int64, e signed.Entry) { l.track(e, false) }
	if first, _ := signed.First(signed.Dir(l.dir)); first.Key == s.opts.Key.Public {
		l.log, err = signed.Open(l.dir, s.opts.Key, visit)
	} else {
		left.heir = s
		l.log, err = signed.Hold(l.dir, visit)
	}
	if err != nil {
		return err
	}
	left.server.Store(l)
	return errors.Join(work(left), os.RemoveAll(left.scratchDir()), left.Close())
}

// OfEarlierKey reports whether this is a store that was taken over, and whose log this server's key did not sign.
func (s *Store) OfEarlierKey() bool { return s.heir != nil }
