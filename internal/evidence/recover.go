package evidence

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/statelock/statelock/internal/evidence/signed"
)

// Recover ends this server's sessions that a crash or a full disk cut off. It
// signs what they left unsigned, after an entry that says so. Calls must not overlap.
func (s *Store) Recover() error {
	var errs []error
	for _, id := range s.log().abandoned() {
		if err := caught(func() error { return s.recoverSession(id) }); err != nil {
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
	return s.log().end(id, log.Checkpoint())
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
	if err := l.finishReplacing(); err != nil {
		return nil, err
	}
	if err := l.rebuildRecords(); err != nil {
		return nil, err
	}
	now := stamp(time.Now())
	entries := []signed.Entry{{Type: signed.TypeRecovered, At: now}}
	for _, name := range []string{JournalFile, NetworkFile} {
		lines, err := l.unsignedLines(name)
		if err != nil {
			return nil, err
		}
		entries = append(entries, lines...)
	}
	var folders []string
	err := fs.WalkDir(signed.Dir(l.dir), ".", func(name string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() && name != "." {
			folders = append(folders, name)
		}
		if err != nil || !d.Type().IsRegular() || l.files[name] || Litter(d) {
			return err
		}
		if strings.HasSuffix(name, tempSuffix) || strings.HasSuffix(name, signed.NextSuffix) {
			return os.Remove(filepath.Join(l.dir, name))
		}
		entry, err := l.hash(name)
		entries = append(entries, entry)
		return err
	})
	// A folder whose first file was never written cannot be signed, and would verify as added.
	for _, name := range slices.Backward(folders) {
		_ = syscall.Rmdir(filepath.Join(l.dir, name)) // It removes only an empty one.
	}
	return append(entries, signed.Entry{Type: signed.TypeClosed, At: now, Reason: signed.TypeRecovered}), err
}

func (l *leftovers) hash(name string) (signed.Entry, error) {
	file, err := os.Open(filepath.Join(l.dir, name))
	if err != nil {
		return signed.Entry{}, err
	}
	defer file.Close()
	entry, err := hashOf(file)
	entry.File = name
	return entry, err
}

// finishReplacing puts in place the version of a file that was signed last. One that waits may also be a still newer one.
func (l *leftovers) finishReplacing() error {
	if l.last.Replaces == (signed.Sum{}) {
		return nil
	}
	next, err := l.hash(l.last.File + signed.NextSuffix)
	if errors.Is(err, fs.ErrNotExist) || err == nil && next.SHA256 != l.last.SHA256 {
		return nil
	} else if err != nil {
		return err
	}
	return signed.Promote(filepath.Join(l.dir, l.last.File))
}

// rebuildRecords writes, from the journal, each context.json that is not signed:
// it may be missing or lack its outcome. It holds one at a time.
func (l *leftovers) rebuildRecords() error {
	rebuilt := map[int]bool{}
	for e, err := range journalEntries(l.dir) {
		var rec *Record
		switch {
		case errors.Is(err, errBadLine): // It is signed as it is, and makes no record.
			continue
		case err != nil:
		case e.Type == TypeIntent && !l.files[ActionDir(e.Sequence)+"/"+RecordFile]:
			rec, rebuilt[e.Sequence] = newRecord(l.id, e.cut()), true
		case e.Type == TypeOutcome && rebuilt[e.Sequence]:
			if rec, err = ReadRecord(filepath.Join(l.dir, ActionDir(e.Sequence), RecordFile)); err == nil {
				rec.finish(e.cut())
			}
		}
		if rec != nil {
			err = l.writeRecord(rec)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// cut bounds an entry that a release without bounds wrote. The journal keeps all of it.
func (e *Entry) cut() *Entry {
	if e.Command != nil {
		e.Method, e.CDPSession, e.Params = cutText(e.Method, maxTextBytes), cutText(e.CDPSession, maxTextBytes), cutJSON(e.Params)
	}
	if e.Verdict != nil {
		e.Verdict.Reason = cutText(e.Verdict.Reason, maxTextBytes)
		for name, value := range e.Verdict.Evidence {
			e.Verdict.Evidence[name] = cutJSON(value)
		}
	}
	return e
}

func (l *leftovers) writeRecord(rec *Record) error {
	dir := filepath.Join(l.dir, ActionDir(rec.Context.Sequence))
	for _, shot := range []Shot{Before, After} {
		if _, missing := os.Stat(filepath.Join(dir, shot.file())); missing == nil {
			rec.attach(shot)
		}
	}
	return errors.Join(os.MkdirAll(dir, dirMode), rec.summarize(), writeJSON(filepath.Join(dir, RecordFile), rec))
}

// unsignedLines returns the entries of the lines that a file has gained since it was signed, a torn last one too.
func (l *leftovers) unsignedLines(name string) (entries []signed.Entry, err error) {
	file, err := os.Open(filepath.Join(l.dir, name))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	reader := bufio.NewReader(io.NewSectionReader(file, l.offsets[name], math.MaxInt64-l.offsets[name]))
	for err == nil {
		var line []byte
		if line, err = reader.ReadBytes('\n'); len(line) > 0 {
			entries = append(entries, signed.FileEntry(signed.TypeLine, name, line))
		}
	}
	if errors.Is(err, io.EOF) {
		return entries, nil
	}
	return nil, err
}
