package signed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v7"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// ErrInUse reports that another writer has the log.
var ErrInUse = errors.New("another process is writing the log")

// A Log is open for writing. Calls must not overlap.
type Log struct {
	dir    string
	key    *Key
	trust  *Trust
	file   *os.File
	tree   tree
	length int64
	last   Checkpoint
	// torn is set while the file may hold bytes that no checkpoint covers.
	torn bool
	// broken is set once it is unknown which checkpoint the disk has.
	broken error
}

// Create starts a log in a folder, with its first entries.
func Create(dir, origin string, key *Key, entries ...Entry) (*Log, error) {
	file, err := os.OpenFile(filepath.Join(dir, LogFile), os.O_RDWR|os.O_CREATE|os.O_EXCL, fileMode)
	if err != nil {
		return nil, err
	}
	l := &Log{dir: dir, key: key, trust: key.Trust(), file: file, last: Checkpoint{Origin: origin}}
	entries[0].Version, entries[0].Key = Version, key.Public
	if err = l.lock(); err == nil {
		err = l.Append(entries...)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return l, nil
}

// Open goes on with the log in a folder, after showing visit every entry. It
// refuses a log that does not match its checkpoint.
func Open(dir string, key *Key, visit func(index int64, e Entry)) (*Log, error) {
	return open(&Log{dir: dir, key: key, trust: key.Trust(), torn: true}, visit)
}

// Hold is Open for a log whose key is not at hand. Nothing can be added to it.
func Hold(dir string, visit func(index int64, e Entry)) (*Log, error) {
	_, trust, err := OwnCheckpoint(Dir(dir))
	if err != nil {
		return nil, err
	}
	return open(&Log{dir: dir, trust: trust, broken: errors.New("another key has signed this log")}, visit)
}

func open(l *Log, visit func(index int64, e Entry)) (*Log, error) {
	file, err := os.OpenFile(filepath.Join(l.dir, LogFile), os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	l.file = file
	if err = l.lock(); err == nil {
		err = l.replay(visit)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return l, nil
}

// lock tries more than once, since InUse holds the lock for a moment.
func (l *Log) lock() error {
	_, err := backoff.Retry(context.Background(), func() (struct{}, error) {
		err := syscall.Flock(int(l.file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return struct{}{}, ErrInUse
		}
		return struct{}{}, backoff.Permanent(err)
	}, backoff.WithBackOff(backoff.NewConstantBackOff(5*time.Millisecond)), backoff.WithMaxTries(10))
	if err != nil {
		return backoff.AsRetryError(err).LastErr
	}
	return nil
}

func (l *Log) replay(visit func(int64, Entry)) error {
	r, err := NewReader(Dir(l.dir), l.trust)
	if err != nil {
		return err
	}
	defer r.Close()
	for index, e := range r.Entries() {
		visit(index, e)
	}
	if r.Err() != nil {
		return r.Err()
	}
	l.tree, l.length, l.last = r.tree, r.offset, r.Checkpoint
	return l.mend()
}

// mend undoes an Append that did not finish. Nobody was told of its entries.
func (l *Log) mend() error {
	if !l.torn {
		return nil
	}
	if err := errors.Join(l.file.Truncate(l.length), l.file.Sync()); err != nil {
		return err
	}
	l.torn = false
	return os.RemoveAll(filepath.Join(l.dir, CheckpointFile+NextSuffix))
}

// Append adds entries and signs the log. When it returns, both survive a power
// cut. If it fails, it may be tried again.
func (l *Log) Append(entries ...Entry) error {
	if err := errors.Join(l.broken, l.checkFile(), l.mend()); err != nil {
		return err
	}
	var lines []byte
	grown := l.tree.clone()
	for _, e := range entries {
		line, err := json.Marshal(e, jsontext.AllowInvalidUTF8(true))
		if err != nil {
			return err
		}
		grown.add(line)
		lines = append(append(lines, line...), '\n')
	}
	next, err := l.key.Sign(l.last.Origin, grown.size, grown.root())
	if err != nil {
		return err
	}

	// The next checkpoint is written first, so that entries which a crash leaves
	// behind can be told from entries that someone added.
	path := filepath.Join(l.dir, CheckpointFile)
	l.torn = true
	if err := WriteSynced(path+NextSuffix, next.Note); err != nil {
		return err
	}
	if err := Sync(l.dir); err != nil {
		return err
	}
	if _, err := l.file.WriteAt(lines, l.length); err != nil {
		return err
	}
	if err := l.file.Sync(); err != nil {
		return err
	}
	if err := os.Rename(path+NextSuffix, path); err != nil {
		return err
	}
	l.tree, l.length, l.last, l.torn = grown, l.length+int64(len(lines)), next, false
	l.broken = Sync(l.dir)
	return l.broken
}

// checkFile looks the file up again, as writing to a deleted one succeeds.
func (l *Log) checkFile() error {
	path := filepath.Join(l.dir, LogFile)
	named, err := os.Stat(path)
	if err != nil {
		return err
	}
	held, err := l.file.Stat()
	if err == nil && (!os.SameFile(named, held) || !l.torn && held.Size() != l.length) {
		err = fmt.Errorf("%s was replaced or changed by another program", path)
	}
	return err
}

// Move renames the log's folder. It fails with fs.ErrExist if dir exists.
func (l *Log) Move(dir string) error {
	if err := os.Rename(l.dir, dir); err != nil {
		return err
	}
	l.dir = dir
	return Sync(filepath.Dir(dir))
}

// Checkpoint returns the newest checkpoint.
func (l *Log) Checkpoint() Checkpoint { return l.last }

// Trust returns the key that signs the log.
func (l *Log) Trust() *Trust { return l.trust }

// Length returns how many bytes of the file the newest checkpoint covers.
func (l *Log) Length() int64 { return l.length }

// Close lets another writer have the log.
func (l *Log) Close() error { return l.file.Close() }
