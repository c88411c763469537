package evidence

import (
	"slices"

	"github.com/statelock/statelock/internal/evidence/signed"
)

// A RollbackError reports that someone else has more of a log than the log has, or has other entries.
type RollbackError struct {
	// Has says who has what.
	Has string
}

func (e *RollbackError) Error() string { return "it was rolled back: " + e.Has }

// namesAtOnce keeps an entry within the bound on a line.
const namesAtOnce = 1000

// NameLogs signs that some logs should be in this folder, so that their absence is a fault,
// and that the peers are other replicas'. It leaves out what the log has already said.
func (s *Store) NameLogs(missing, peers []string) error {
	l := s.log()
	var entries []signed.Entry
	l.mu.Lock()
	for names := range slices.Chunk(slices.DeleteFunc(slices.Clone(missing), func(name string) bool { return l.named[name] }), namesAtOnce) {
		entries = append(entries, signed.Entry{Type: signed.TypeLogs, Others: names})
	}
	for names := range slices.Chunk(slices.DeleteFunc(slices.Clone(peers), func(name string) bool { return l.peers[name] }), namesAtOnce) {
		entries = append(entries, signed.Entry{Type: signed.TypeLogs, Peers: names})
	}
	l.mu.Unlock()
	if entries == nil {
		return nil
	}
	return l.add(entries...)
}

// HasNamed reports whether this server's log lists another, in this folder or as a peer.
func (s *Store) HasNamed(name string) bool {
	l := s.log()
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.named[name] || l.peers[name]
}

// NoteRollback signs, once, that a log in this folder was rolled back. Its sessions that were
// cut off may have gone on, so every reader must tell them from those of a crash.
func (s *Store) NoteRollback(name, reason string) error {
	l := s.log()
	l.mu.Lock()
	said := l.rolledBack[name] || l.lost[name]
	l.mu.Unlock()
	if said {
		return nil
	}
	return l.add(signed.Entry{Type: signed.TypeRollback, Server: name, Reason: reason})
}

// AwaitsLoss reports whether this server's log names another, and holds no acknowledgement of that one's loss.
func (s *Store) AwaitsLoss(name string) bool {
	l := s.log()
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.named[name] && !l.lost[name]
}

// Retired reports whether the store's log has ended with the acknowledgement that it was rolled back.
func (s *Store) Retired() bool {
	l := s.log()
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lost[l.name]
}

// AcknowledgeLoss signs that an operator has accepted the loss of a log, or of its end. A log that was
// rolled back can never again agree with those who saw more of it, so it is retired, and this server goes
// on in a new one. No session may begin meanwhile. Calls must not overlap, and may be repeated.
func (s *Store) AcknowledgeLoss(name, reason string) error {
	loss := signed.Entry{Type: signed.TypeLoss, Server: name, Reason: reason}
	old := s.log()
	if name != old.name {
		if _, err := signed.First(signed.Dir(s.newServerLog(name).dir)); err == nil {
			if err := s.TakeOver(name, func(left *Store) error {
				if left.OfEarlierKey() {
					return nil
				}
				return left.log().add(loss)
			}); err != nil {
				return err
			}
		}
		return old.add(loss)
	}
	if err := old.add(loss); err != nil {
		return err
	} else if err := s.openServerLog(); err != nil {
		return err
	}
	old.mu.Lock()
	entries := append(slices.Clone(old.config), loss)
	old.notify() // Its followers go on with the new one.
	old.mu.Unlock()
	s.retiredMu.Lock()
	defer s.retiredMu.Unlock()
	s.retired = append(s.retired, old)
	return s.log().add(entries...)
}

// FreeRetired closes each retired log whose last session has ended, so that it can be taken over.
func (s *Store) FreeRetired() {
	s.retiredMu.Lock()
	defer s.retiredMu.Unlock()
	s.retired = slices.DeleteFunc(s.retired, func(l *serverLog) bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		for _, live := range l.open {
			if live {
				return false
			}
		}
		_ = l.log.Close() // All of it is synced.
		return true
	})
}
