package evidence

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/statelock/statelock/internal/evidence/signed"
)

// Recover ends this server's sessions that a crash or a full disk cut off. It
// signs what they left unsigned, after an entry that says so. Calls must not overlap.
func (s *Store) Recover() error {
	var errs []error
	for _, id := range s.server.abandoned() {
		if err := s.recoverSession(id); err != nil {
			errs = append(errs, fmt.Errorf("cannot seal the interrupted session %s: %w", id, err))
		}
	}
	return errors.Join(errs...)
}

// leftovers is what a session's log says of its folder.
type leftovers struct {
	dir     string
	id      Identity
	last    signed.Entry
	offsets map[string]int64
	files   map[string]bool
}

func (s *Store) recoverSession(id string) error {
	left := &leftovers{dir: s.sessionDir(id), offsets: map[string]int64{}, files: map[string]bool{signed.LogFile: true, signed.CheckpointFile: true}}
	log, err := signed.Open(left.dir, s.opts.Key, left.visit)
	if err != nil {
		return err
	}
	defer log.Close()
	if left.id.SessionID != id {
		return fmt.Errorf("its folder holds session %s", left.id.SessionID)
	}
	if left.last.Type != signed.TypeClosed {
		entries, err := left.collect()
		if err == nil {
			err = syncFiles(left.dir, entries)
		}
		if err == nil {
			err = log.Append(entries...)
		}
		if err != nil {
			return err
		}
	}
	return s.server.end(id, log.Checkpoint())
}

func (l *leftovers) visit(_ int64, e signed.Entry) {
	l.last, l.files[e.File] = e, true
	switch e.Type {
	case signed.TypeSession:
		l.id = Identity{e.SessionID, e.AgentID, e.TenantID}
	case signed.TypeLine:
		l.offsets[e.File] += e.Bytes
	}
}

// collect returns the entries that end the log.
func (l *leftovers) collect() ([]signed.Entry, error) {
	if l.last.Replaces != (signed.Sum{}) {
		if err := signed.Promote(filepath.Join(l.dir, l.last.File)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	if err := l.rebuildRecords(); err != nil {
		return nil, err
	}
	now := stamp(time.Now())
	entries := []signed.Entry{{Type: signed.TypeRecovered, At: now}}
	for _, name := range []string{JournalFile, NetworkFile} {
		unsigned, err := readFrom(filepath.Join(l.dir, name), l.offsets[name])
		if err != nil {
			return nil, err
		}
		for line := range bytes.Lines(unsigned) { // A torn last one is signed too.
			entries = append(entries, signed.FileEntry(signed.TypeLine, name, line))
		}
	}
	err := fs.WalkDir(signed.Dir(l.dir), ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil || !d.Type().IsRegular() || l.files[name] || Litter(d) {
			return err
		}
		if strings.HasSuffix(name, tempSuffix) || strings.HasSuffix(name, signed.NextSuffix) {
			return os.Remove(filepath.Join(l.dir, name))
		}
		file, err := os.Open(filepath.Join(l.dir, name))
		if err != nil {
			return err
		}
		defer file.Close()
		entry, err := hashOf(file)
		entry.File = name
		entries = append(entries, entry)
		return err
	})
	return append(entries, signed.Entry{Type: signed.TypeClosed, At: now, Reason: signed.TypeRecovered}), err
}

// rebuildRecords writes, from the journal, each context.json that is not signed:
// it may be missing or lack its outcome.
func (l *leftovers) rebuildRecords() error {
	records := map[int]*Record{}
	for e, err := range journalEntries(l.dir) {
		switch {
		case errors.Is(err, errBadLine): // It is signed as it is, and makes no record.
		case err != nil:
			return err
		case e.Type == TypeIntent && !l.files[ActionDir(e.Sequence)+"/"+RecordFile]:
			records[e.Sequence] = newRecord(l.id, e)
		case e.Type == TypeOutcome && records[e.Sequence] != nil:
			records[e.Sequence].finish(e)
		}
	}
	for sequence, rec := range records {
		dir := filepath.Join(l.dir, ActionDir(sequence))
		for _, shot := range []Shot{Before, After} {
			if _, missing := os.Stat(filepath.Join(dir, shot.file())); missing == nil {
				rec.attach(shot)
			}
		}
		if err := errors.Join(os.MkdirAll(dir, dirMode), rec.summarize(), writeJSON(filepath.Join(dir, RecordFile), rec)); err != nil {
			return err
		}
	}
	return nil
}

func readFrom(path string, offset int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.NewSectionReader(file, offset, math.MaxInt64-offset))
}
