package evidence

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/statelock/statelock/internal/evidence/signed"
)

// Expire removes this server's sessions that ended before a time, once every
// spool has delivered them. Its log keeps a signed entry for each. It returns
// how many it removed.
func (s *Store) Expire(before time.Time, spools ...*Spool) (int, error) {
	head := s.Head()
	delivered := head.Length
	for _, p := range spools {
		delivered = min(delivered, p.place().Sessions)
	}
	// due holds the entries to write. unfinished holds sessions that a crash left between their entry and their removal.
	due, unfinished := map[string]signed.Entry{}, map[string]bool{}
	reason := "it ended before " + before.UTC().Format(time.RFC3339)
	err := head.entries(0, func(e signed.Entry, next int64) error {
		switch id := e.SessionID; {
		case e.Type == signed.TypeEnd && e.At.Before(before) && next <= delivered:
			due[id] = signed.Entry{Type: signed.TypeRemoved, SessionID: id, Size: e.Size, Root: e.Root, Reason: reason}
		case e.Type == signed.TypeRemoved:
			if delete(due, id); s.holds(e) {
				unfinished[id] = true
			}
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	var entries []signed.Entry
	var errs []error
	for id, e := range due {
		// An entry for a session that someone else removed would cover that up.
		if s.holds(e) {
			entries, unfinished[id] = append(entries, e), true
		} else {
			errs = append(errs, fmt.Errorf("session %s is missing or altered, so it is left as it is", id))
		}
	}
	if len(entries) > 0 {
		if err := s.server.add(entries...); err != nil {
			return 0, writeError(err)
		}
	}
	for id := range unfinished {
		errs = append(errs, s.discard(id))
	}
	return len(entries), errors.Join(errs...)
}

// holds reports whether a session's folder has the checkpoint that an entry gives for it.
func (s *Store) holds(e signed.Entry) bool {
	note, _ := signed.ReadNote(signed.Dir(s.sessionDir(e.SessionID)), signed.CheckpointFile)
	c, err := s.opts.Key.Trust().Open(note)
	return err == nil && c.Root == e.Root
}

// discard moves a session out of sight first, so that nobody sees half of it.
func (s *Store) discard(id string) error {
	dir, err := s.Scratch()
	if err != nil {
		return err
	}
	return errors.Join(os.Rename(s.sessionDir(id), filepath.Join(dir, id)), os.RemoveAll(dir))
}
