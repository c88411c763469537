package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/evidence/signed"
	"github.com/statelock/statelock/internal/evidence/verify"
)

// ErrNotFound reports that there is no such session, or that it is another tenant's.
var ErrNotFound = errors.New("no such session")

// maxSummaries bounds the cache of ended sessions.
const maxSummaries = 50_000

// A Folder is an artifact folder. It is safe for concurrent use.
type Folder struct {
	dir string

	mu sync.Mutex // guards the fields below
	// logs follows each server's log, so that no entry is read twice.
	logs      map[string]*signed.Reader
	sessions  map[string]*listing
	summaries map[Header]Summary
}

// A listing is what the servers' logs say of a session.
type listing struct {
	Header
	removed bool
	// server, end and index give the entry of its last checkpoint, if there is one.
	server, end string
	index       int64
}

// NewFolder returns the folder at dir. It reads nothing yet.
func NewFolder(dir string) *Folder {
	return &Folder{dir: dir, logs: map[string]*signed.Reader{}, sessions: map[string]*listing{}, summaries: map[Header]Summary{}}
}

// Close frees the files that the folder keeps open.
func (f *Folder) Close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, r := range f.logs {
		r.Close()
	}
	clear(f.logs)
}

func (f *Folder) sessionDir(id string) signed.Dir {
	return signed.Dir(filepath.Join(f.dir, evidence.SessionsDir, id))
}

func (f *Folder) serverDir(name string) signed.Dir {
	return signed.Dir(filepath.Join(f.dir, evidence.ServersDir, name))
}

// follow reads what the servers' logs have gained. Reporting a damaged one is left to verification. f.mu must be held.
func (f *Folder) follow() {
	names, _ := evidence.ServerNames(signed.Dir(f.dir))
	for _, name := range names {
		r := f.logs[name]
		if r == nil {
			first, _ := signed.First(f.serverDir(name))
			trust, err := signed.NewTrust(first.Key)
			if err == nil {
				r, err = signed.NewReader(f.serverDir(name), trust)
			}
			if err != nil {
				continue
			}
			f.logs[name] = r
		} else if !r.Advance() {
			continue
		}
		for index, e := range r.Entries() {
			switch l := f.sessions[e.SessionID]; {
			case e.Type == signed.TypeStart && evidence.ValidID(e.SessionID):
				f.sessions[e.SessionID] = &listing{Header: Header{e.SessionID, e.AgentID, e.TenantID, e.At}}
			case e.Type == signed.TypeEnd && l != nil:
				l.server, l.end, l.index = name, string(r.Line()), index
			case e.Type == signed.TypeRemoved && l != nil:
				l.removed = true
			}
		}
		if r.Err() != nil {
			r.Close()
			delete(f.logs, name)
		}
	}
}

// adopt lists a session that has a folder and no entry. f.mu must be held.
func (f *Folder) adopt(id string) {
	if f.sessions[id] == nil && evidence.ValidID(id) && exists(f.sessionDir(id)) {
		f.sessions[id] = &listing{Header: readHeader(f.sessionDir(id), id)}
	}
}

func exists(dir signed.Dir) bool {
	_, err := os.Stat(string(dir))
	return err == nil
}

// find takes an empty tenant for any.
func (f *Folder) find(tenant, id string) (listing, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.follow()
	f.adopt(id)
	if l := f.sessions[id]; l != nil && (tenant == "" || l.TenantID == tenant) {
		return *l, nil
	}
	return listing{}, fmt.Errorf("%w: %.140q", ErrNotFound, id)
}

// Session reads one of a tenant's sessions. An empty tenant stands for any.
func (f *Folder) Session(tenant, id string) (*Session, error) {
	l, err := f.find(tenant, id)
	if err != nil {
		return nil, err
	}
	return f.read(l), nil
}

func (f *Folder) read(l listing) *Session {
	if exists(f.sessionDir(l.ID)) {
		return readSession(f.sessionDir(l.ID), l.Header)
	} else if l.removed {
		return &Session{Summary: Summary{Header: l.Header, Outcome: Removed}}
	}
	return &Session{Summary: Summary{Header: l.Header, Outcome: Missing}}
}

func (f *Folder) summary(l listing) Summary {
	s, cached := f.remembered(l.Header)
	if cached && exists(f.sessionDir(l.ID)) {
		return s
	}
	s = f.read(l).Summary
	if slices.Contains([]string{Completed, Blocked, Stopped, CutOff}, s.Outcome) || s.Outcome == Interrupted && l.end != "" {
		f.remember(s)
	}
	return s
}

func (f *Folder) remembered(h Header) (Summary, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	s, ok := f.summaries[h]
	return s, ok
}

// remember keeps the summary of a session that has ended.
func (f *Folder) remember(s Summary) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for other := range f.summaries {
		if len(f.summaries) < maxSummaries {
			break
		}
		delete(f.summaries, other)
	}
	f.summaries[s.Header] = s
}

// choose returns the sessions whose headers a filter admits.
func (f *Folder) choose(filter Filter) (chosen []listing, err error) {
	ids, err := evidence.SessionIDs(signed.Dir(f.dir))
	if err != nil {
		return nil, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.follow()
	for _, id := range ids {
		f.adopt(id)
	}
	for _, l := range f.sessions {
		if filter.admits(l.Header) {
			chosen = append(chosen, *l)
		}
	}
	return chosen, nil
}

func latestFirst(a, b listing) int {
	return cmp.Or(b.StartedAt.Compare(a.StartedAt), strings.Compare(a.ID, b.ID))
}

// Sessions yields the sessions that a filter chooses, the latest first. It stops when ctx ends.
func (f *Folder) Sessions(ctx context.Context, filter Filter) (iter.Seq[Summary], error) {
	chosen, err := f.choose(filter)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(chosen, latestFirst)
	return func(yield func(Summary) bool) {
		for _, l := range chosen {
			if s := f.summary(l); ctx.Err() != nil || filter.matches(&s) && !yield(s) {
				return
			}
		}
	}, nil
}

// Open opens a file of one of a tenant's sessions. No link leads it out of the session's folder.
func (f *Folder) Open(tenant, id, name string) (*os.File, error) {
	if _, err := f.find(tenant, id); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(string(f.sessionDir(id)))
	if err != nil {
		return nil, err
	}
	defer root.Close()
	if info, err := root.Lstat(name); !fs.ValidPath(name) || err != nil || !info.Mode().IsRegular() {
		return nil, fs.ErrNotExist
	}
	return root.Open(name)
}

// Verify checks some of a tenant's sessions, with the keys that the folder names.
func (f *Folder) Verify(tenant string, ids ...string) (*verify.Report, error) {
	for _, id := range ids {
		if _, err := f.find(tenant, id); err != nil {
			return nil, err
		}
	}
	return verify.Path(f.dir, verify.Options{Only: ids})
}
