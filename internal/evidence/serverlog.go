package evidence

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/statelock/statelock/internal/evidence/signed"
	"github.com/statelock/statelock/internal/policy"
)

// A serverLog lists one server's sessions, so that removing one shows.
type serverLog struct {
	name, dir, scratch string

	mu  sync.Mutex // guards the fields below
	log *signed.Log
	// open holds the sessions without an end, and whether each is still being written.
	open map[string]bool
	// named holds the other servers' logs that this one has listed, in its folder and in others.
	named, peers map[string]bool
	// rolledBack holds the logs whose rollback it tells of, and lost those whose loss it has an acknowledgement of.
	rolledBack, lost map[string]bool
	// config holds its last entry of that type, if any.
	config []signed.Entry
	// changed is closed at the next entry.
	changed chan struct{}
}

// ServerOrigin returns the origin of a key's nth server log. Servers that share
// a folder and a key's name take the first that is free.
func ServerOrigin(keyName string, n int) string {
	if n == 1 {
		return keyName
	}
	return keyName + "/" + strconv.Itoa(n)
}

// logNumbers yields the numbers of the logs that this server may take, in the order to try them.
// A replica cannot see which are taken in other folders, so it gives a new log a random one.
func (s *Store) logNumbers(yield func(int) bool) {
	n := 1
	if s.opts.Replica {
		names, _ := ServerNames(signed.Dir(s.dir)) // Making a log reports a bad folder.
		for _, name := range names {
			if own, err := strconv.Atoi(strings.TrimPrefix(name, s.opts.Key.ID()+"-")); err == nil && !yield(own) {
				return
			}
		}
		n = 1e14 + rand.IntN(8e14)
	}
	for yield(n) {
		n++
	}
}

func (s *Store) newServerLog(name string) *serverLog {
	return &serverLog{
		name: name, dir: filepath.Join(s.dir, ServersDir, name), scratch: filepath.Join(s.dir, ".scratch", name), changed: make(chan struct{}),
		open: map[string]bool{}, named: map[string]bool{}, peers: map[string]bool{}, rolledBack: map[string]bool{}, lost: map[string]bool{},
	}
}

// openServerLog has the store write the first log that is free.
func (s *Store) openServerLog() error {
	if done, err := s.takeTurn(takeOverWait); err == nil {
		defer done()
	}
	for n := range s.logNumbers {
		l, origin := s.newServerLog(fmt.Sprintf("%s-%d", s.opts.Key.ID(), n)), ServerOrigin(s.opts.Key.Name(), n)
		var err error
		if _, missing := os.Lstat(l.dir); missing != nil && slices.Contains(s.opts.Taken, l.name) || s.anotherHas(origin, l) {
			continue
		} else if missing != nil {
			err = s.createServerLog(l, origin)
			// Another server that starts now may have made it first.
			if _, missing := os.Lstat(l.dir); err != nil && missing == nil {
				continue
			}
		} else {
			l.log, err = signed.Open(l.dir, s.opts.Key, func(_ int64, e signed.Entry) { l.track(e, false) })
		}
		if errors.Is(err, signed.ErrInUse) {
			continue
		} else if err != nil {
			return fmt.Errorf("cannot go on with the signed log in %s: %w; check it with `statelock verify`, and if it is damaged keep the folder and name a new one", l.dir, err)
		} else if l.lost[l.name] {
			_ = l.log.Close() // It is retired, and nothing was written.
			continue
		}
		_ = os.RemoveAll(l.scratch) // What stays only takes up room.
		others, err := s.otherServers(l)
		if err == nil {
			err = l.add(signed.Entry{Type: signed.TypeStarted, Others: others})
		}
		if err != nil {
			return errors.Join(writeError(err), l.log.Close())
		}
		s.server.Store(l)
		break
	}
	return nil
}

// anotherHas reports whether a log in the folder, other than l, has an origin. A witness follows only one log of each.
func (s *Store) anotherHas(origin string, l *serverLog) bool {
	others, _ := s.otherServers(l) // Making a log reports a bad folder.
	return slices.ContainsFunc(others, func(name string) bool {
		head, _, _ := signed.OwnCheckpoint(signed.Dir(filepath.Join(s.dir, ServersDir, name))) // Verification reports a damaged log.
		return head.Origin == origin
	})
}

func (s *Store) createServerLog(l *serverLog, origin string) error {
	entries := []signed.Entry{{Type: signed.TypeServer, At: stamp(time.Now()), Server: l.name}}
	others, err := s.otherServers(l)
	if err != nil {
		return err
	}
	// Only a folder's first log vouches for older sessions. After that, an unsigned one was added.
	if len(others) == 0 {
		ids, err := SessionIDs(signed.Dir(s.dir))
		if err != nil {
			return err
		}
		for _, id := range ids {
			if Unsigned(signed.Dir(s.sessionDir(id))) {
				entries = append(entries, signed.Entry{Type: signed.TypeUnsigned, SessionID: id})
			}
		}
	}
	dir, err := scratchIn(l.scratch)
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if l.log, err = signed.Create(dir, origin, s.opts.Key, entries...); err != nil {
		return err
	}
	if err := l.log.Move(l.dir); err != nil {
		return errors.Join(err, l.log.Close())
	}
	return nil
}

func (s *Store) otherServers(l *serverLog) ([]string, error) {
	names, err := ServerNames(signed.Dir(s.dir))
	return slices.DeleteFunc(names, func(name string) bool { return name == l.name }), err
}

// logStart lists a session, and the logs that have appeared since this one last looked.
func (s *Store) logStart(l *serverLog, id Identity) error {
	others, err := s.otherServers(l)
	if err != nil {
		return err
	}
	l.mu.Lock()
	others = slices.DeleteFunc(others, func(name string) bool { return l.named[name] })
	l.mu.Unlock()
	if len(others) == 0 {
		others = nil // An empty list would be written.
	}
	return l.add(signed.Entry{Type: signed.TypeStart, SessionID: id.SessionID, AgentID: id.AgentID, TenantID: id.TenantID, Others: others})
}

func (l *serverLog) add(entries ...signed.Entry) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := range entries {
		entries[i].At = stamp(time.Now())
	}
	if err := l.log.Append(entries...); err != nil {
		return err
	}
	for _, e := range entries {
		l.track(e, true)
	}
	l.notify()
	return nil
}

// notify wakes those who follow the log. l.mu must be held.
func (l *serverLog) notify() {
	close(l.changed)
	l.changed = make(chan struct{})
}

func (l *serverLog) track(e signed.Entry, live bool) {
	for _, name := range e.Others {
		l.named[name] = true
	}
	for _, name := range e.Peers {
		l.peers[name] = true
	}
	switch e.Type {
	case signed.TypeConfig:
		l.config = []signed.Entry{e}
	case signed.TypeRollback:
		l.rolledBack[e.Server] = true
	case signed.TypeLoss:
		l.lost[e.Server] = true
	case signed.TypeStart:
		l.open[e.SessionID] = live
	case signed.TypeEnd:
		delete(l.open, e.SessionID)
	}
}

func (l *serverLog) end(sessionID string, last signed.Checkpoint) error {
	return l.add(signed.Entry{Type: signed.TypeEnd, SessionID: sessionID, Size: last.Size, Root: last.Root})
}

// abandon leaves a session that could not be ended to Recover.
func (l *serverLog) abandon(sessionID string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.open[sessionID] = false
}

func (l *serverLog) abandoned() (ids []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for id, live := range l.open {
		if !live {
			ids = append(ids, id)
		}
	}
	return ids
}

// A Head is the state of this server's log at one moment.
type Head struct {
	signed.Checkpoint
	// Name and Dir are the log's folder, and Length the bytes of it that the checkpoint covers.
	Name, Dir string
	Length    int64
	// Trust holds the key that signs it.
	Trust  *signed.Trust
	Prover *signed.Prover
	// Changed is closed once the log has grown.
	Changed <-chan struct{}
}

// Head returns the newest checkpoint of this server's log.
func (s *Store) Head() Head {
	l := s.log()
	l.mu.Lock()
	defer l.mu.Unlock()
	return Head{l.log.Checkpoint(), l.name, l.dir, l.log.Length(), l.log.Trust(), s.provers.Of(l.dir), l.changed}
}

// Configured records that policies and keys come into force, for a reason such
// as "start" or "reload". If it fails they must not be used. keys is nil when
// authentication is off. Only names and hashes are stored.
func (s *Store) Configured(reason string, policies []policy.File, keys *signed.Source) error {
	if err := s.log().add(signed.Entry{Type: signed.TypeConfig, Reason: reason, Policies: sources(policies), Keys: keys}); err != nil {
		return writeError(err)
	}
	return nil
}

// CountsChanged records what an operator did to the counts of limit and unique. The ids may be empty.
func (s *Store) CountsChanged(tenantID, agentID, what string) error {
	if err := s.log().add(signed.Entry{Type: signed.TypeCounts, TenantID: tenantID, AgentID: agentID, Reason: what}); err != nil {
		return writeError(err)
	}
	return nil
}
