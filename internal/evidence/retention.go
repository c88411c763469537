package evidence

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/statelock/statelock/internal/evidence/signed"
)

// Expire removes the sessions of the store's log that ended before a time, once every spool has
// delivered them. A log keeps a signed entry for each. It returns how many it removed. Calls must not overlap.
func (s *Store) Expire(before time.Time, spools ...*Spool) (int, error) {
	if s.keptSince.After(before) {
		return 0, nil
	}
	keptSince, head := time.Now(), s.Head()
	delivered := head.Length
	for _, p := range spools {
		delivered = min(delivered, p.place(head).Sessions)
	}
	// ends holds those of the sessions that are kept. unfinished holds sessions that a crash left between their entry and their removal.
	type end struct {
		signed.Entry
		delivered bool
	}
	ends, unfinished := map[string]end{}, map[string]bool{}
	noteRemoval := func(e signed.Entry) {
		if kept, ok := ends[e.SessionID]; ok && e.Type == signed.TypeRemoved && e.Root == kept.Root {
			if delete(ends, e.SessionID); s.endedBefore(e, e.At) {
				unfinished[e.SessionID] = true
			}
		}
	}
	err := head.entries(0, func(e signed.Entry, next int64) error {
		if noteRemoval(e); e.Type == signed.TypeEnd && ValidID(e.SessionID) {
			ends[e.SessionID] = end{e, next <= delivered}
		}
		return nil
	})
	if err == nil && s.OfEarlierKey() {
		err = s.heir.visitLogs(noteRemoval)
	}
	if err != nil {
		return 0, err
	}
	var entries []signed.Entry
	var errs []error
	for id, e := range ends {
		if due := e.At.Before(before) && e.delivered; due && s.endedBefore(e.Entry, before) {
			unfinished[id] = true
			entries = append(entries, signed.Entry{Type: signed.TypeRemoved, SessionID: id, Size: e.Size, Root: e.Root, Reason: "it ended before " + before.UTC().Format(time.RFC3339)})
			continue
		} else if due {
			// An entry for a session that someone else removed would cover that up.
			errs = append(errs, fmt.Errorf("session %s is missing or altered, so it is left as it is", id))
		}
		if e.At.Before(keptSince) {
			keptSince = e.At
		}
	}
	if len(entries) > 0 {
		if err := cmp.Or(s.heir, s).log().add(entries...); err != nil {
			return 0, writeError(err)
		}
	}
	for id := range unfinished {
		errs = append(errs, s.discard(id))
	}
	if err = errors.Join(errs...); err == nil {
		s.keptSince = keptSince
	}
	return len(entries), err
}

// KeptSince returns a time before which none of the sessions ended that the last Expire left.
func (s *Store) KeptSince() time.Time { return s.keptSince }

// visitLogs shows visit the entries of all the folder's logs that can be read.
func (s *Store) visitLogs(visit func(signed.Entry)) error {
	names, err := ServerNames(signed.Dir(s.dir))
	for _, name := range names {
		_, _ = readLog(signed.Dir(s.newServerLog(name).dir), visit) // Taking it over reports a damaged one.
	}
	return err
}

// readLog shows visit a log's entries, and returns its checkpoint if they are as the log's own key signed them.
func readLog(dir signed.Dir, visit func(signed.Entry)) (signed.Checkpoint, error) {
	_, trust, err := signed.OwnCheckpoint(dir)
	if err != nil {
		return signed.Checkpoint{}, err
	}
	r, err := signed.NewReader(dir, trust)
	if err != nil {
		return signed.Checkpoint{}, err
	}
	defer r.Close()
	for _, e := range r.Entries() {
		visit(e)
	}
	return r.Checkpoint, r.Err()
}

// endedBefore reports whether a session's folder has the log that an entry gives for it, and that log ended before
// a time. The root covers that time, so not even a forged server's log can have a recent session's removal signed.
func (s *Store) endedBefore(e signed.Entry, before time.Time) bool {
	var last signed.Entry
	c, err := readLog(signed.Dir(s.sessionDir(e.SessionID)), func(e signed.Entry) { last = e })
	return err == nil && c.Root == e.Root && last.Type == signed.TypeClosed && !last.At.After(before)
}

// discard moves a session out of sight first, so that nobody sees half of it.
func (s *Store) discard(id string) error {
	dir, err := s.Scratch()
	if err != nil {
		return err
	}
	return errors.Join(os.Rename(s.sessionDir(id), filepath.Join(dir, id)), os.RemoveAll(dir))
}
