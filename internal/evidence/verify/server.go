package verify

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/evidence/signed"
)

// A listing is what the servers' logs say of one session.
type listing struct {
	started, ended, removed, unsigned bool
	size                              int64
	root                              tlog.Hash
	// unwitnessed names a required witness that has not seen the session's last entry.
	unwitnessed string
}

// servers reads every server's log. It reports whether all of them are whole.
func (v *verifier) servers(names []string, wanted func(id string) bool) (listed map[string]*listing, whole bool) {
	listed, whole = map[string]*listing{}, true
	for _, name := range names {
		f := &faults{dir: path.Join(evidence.ServersDir, name)}
		folder, _ := fs.Sub(v.root, f.dir)
		whole = v.server(folder, f, func(e signed.Entry, unwitnessed string) {
			for _, other := range e.Others {
				if _, err := fs.Stat(v.root, path.Join(evidence.ServersDir, other)); err != nil {
					f.add(path.Join("..", other), 0, "this server's log is missing")
				}
			}
			if e.SessionID != "" && wanted(e.SessionID) {
				if listed[e.SessionID] == nil {
					listed[e.SessionID] = &listing{}
				}
				listed[e.SessionID].note(e, unwitnessed)
			}
		}) && whole
		v.report.Faults = append(v.report.Faults, f.list...)
	}
	return listed, whole
}

func (l *listing) note(e signed.Entry, unwitnessed string) {
	switch e.Type {
	case signed.TypeStart:
		*l = listing{started: true}
	case signed.TypeEnd:
		l.ended, l.size, l.root = true, e.Size, e.Root
	case signed.TypeRemoved:
		// The id may have been used again since, on another server.
		l.removed = l.root == e.Root
	case signed.TypeUnsigned:
		l.unsigned = true
	}
	l.unwitnessed = unwitnessed
}

func (v *verifier) server(folder fs.FS, f *faults, visit func(e signed.Entry, unwitnessed string)) (whole bool) {
	// These are read first, so that a running server cannot have put them ahead of the checkpoint.
	cosigned := v.cosigned(folder, f)
	r, err := v.reader(folder)
	if err != nil {
		f.addError(err)
		return false
	}
	defer r.Close()
	for name, c := range cosigned {
		r.Expect[name] = c
	}
	server := Server{Origin: r.Checkpoint.Origin, Size: r.Checkpoint.Size, Checkpoint: string(r.Checkpoint.Note)}
	for _, w := range v.Witnesses {
		c := cosigned[w.File()]
		if at, ok := w.Signed(c); ok && c.Origin == server.Origin {
			server.Witnesses = append(server.Witnesses, Cosignature{w.Name(), c.Size, at})
		} else {
			f.add(w.File(), 0, fmt.Sprintf("the witness %s has not countersigned this log", w.Name()))
		}
	}
	for index, e := range r.Entries() {
		if index == 0 && (e.Type != signed.TypeServer || e.Server != path.Base(f.dir)) {
			f.add("", 0, "it holds another log, that of "+server.Origin)
			return false
		}
		unwitnessed := ""
		if i := slices.IndexFunc(server.Witnesses, func(c Cosignature) bool { return c.Size <= index }); i >= 0 {
			unwitnessed = server.Witnesses[i].Name
		}
		visit(e, unwitnessed)
	}
	if r.Err() != nil {
		f.addError(r.Err())
		return false
	}
	v.report.Servers = append(v.report.Servers, server)
	return true
}

// cosigned reads the countersigned checkpoints in a server's folder, and refuses files that have no place there.
func (v *verifier) cosigned(folder fs.FS, f *faults) map[string]signed.Checkpoint {
	found := map[string]signed.Checkpoint{}
	entries, _ := fs.ReadDir(folder, ".") // Reading the log reports a bad folder.
	for _, entry := range entries {
		switch name := entry.Name(); {
		case strings.HasPrefix(name, signed.LogFile), strings.TrimSuffix(name, signed.NextSuffix) == signed.CheckpointFile, evidence.Litter(entry):
		case strings.HasPrefix(name, signed.CosignedPrefix) && strings.HasSuffix(name, signed.NextSuffix):
		case strings.HasPrefix(name, signed.CosignedPrefix):
			data, err := signed.ReadNote(folder, name)
			if err == nil {
				found[name], err = v.trust.Open(data)
			}
			if err != nil {
				f.add(name, 0, err.Error())
			}
		default:
			f.add(name, 0, "it is no part of a server's log")
		}
	}
	return found
}
