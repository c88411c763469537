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

// A Folder is an artifact folder. It is safe for concurrent use.
type Folder struct {
	dir     string
	provers *signed.Provers
	// proof, if set, is of the last entry about the folder's only session.
	proof *signed.Proof

	mu sync.Mutex // guards the fields below
	// logs follows each server's log, so that no entry is read twice. If it is nil, there are no other sessions than those listed.
	logs     map[string]*signed.Reader
	sessions map[string]*listing
}

// A listing is what the servers' logs say of a session.
type listing struct {
	Header
	removed bool
	// server and index give the last entry about it. end is the line of that entry, if it holds the last checkpoint.
	server, end string
	index       int64
}

func (l *listing) note(server string, index int64, e signed.Entry, line []byte) {
	switch e.Type {
	case signed.TypeStart:
		// The removal of an earlier key's session is in another log, which may be read first.
		*l = listing{Header: Header{e.SessionID, e.AgentID, e.TenantID, e.At}, removed: l.removed && l.server != server}
	case signed.TypeEnd:
		l.end = string(line)
	case signed.TypeRemoved:
		l.end, l.removed = "", true
	}
	l.ID, l.server, l.index = e.SessionID, server, index
}

// NewFolder returns the folder at dir. It reads nothing yet.
func NewFolder(dir string) *Folder {
	return &Folder{dir: dir, provers: &signed.Provers{}, logs: map[string]*signed.Reader{}, sessions: map[string]*listing{}}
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

// logOf names the server's log in which a session began, if its folder says.
func (f *Folder) logOf(id string) string {
	first, _ := signed.First(f.sessionDir(id))
	return first.Server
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
			if e.Type != signed.TypeUnsigned && evidence.ValidID(e.SessionID) {
				f.sessions[e.SessionID] = cmp.Or(f.sessions[e.SessionID], &listing{})
				f.sessions[e.SessionID].note(name, index, e, r.Line())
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
	if f.logs != nil {
		f.follow()
		f.adopt(id)
	}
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
			if s := f.read(l).Summary; ctx.Err() != nil || filter.matches(&s) && !yield(s) {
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
	return verify.Path(f.dir, verify.Options{Only: ids, Proof: f.proof})
}
