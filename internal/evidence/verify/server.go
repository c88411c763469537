package verify

import (
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/evidence/signed"
)

// A listing is what the servers' logs say of one session.
type listing struct {
	started, ended, unsigned bool
	size                     int64
	// root is that of its end, and removedRoot that of its removal, which may be in another log.
	root, removedRoot tlog.Hash
	// unwitnessed names a required witness that has not seen the session's last entry.
	unwitnessed string
	// doubtful is set if a log that is damaged has an entry about it.
	doubtful bool
}

// servers reads every server's log. It reports whether all of them are whole.
func (v *verifier) servers(names []string, wanted func(id string) bool) (listed map[string]*listing, whole bool) {
	listed, whole = map[string]*listing{}, true
	// named holds the logs that others name, and whether each must be here.
	named, lost := map[string]bool{}, map[string]string{}
	for _, name := range names {
		f := &faults{dir: path.Join(evidence.ServersDir, name)}
		folder, _ := fs.Sub(v.root, f.dir)
		var mentioned []*listing
		visit := func(e signed.Entry, unwitnessed string) {
			for _, peer := range e.Peers {
				named[peer] = named[peer] || v.AllReplicas
			}
			for _, other := range e.Others {
				named[other] = true
			}
			if e.TellsOfLoss() {
				v.shortened[e.Server] = true
			}
			if e.Type == signed.TypeLoss {
				lost[e.Server] = e.Reason
			}
			if e.SessionID != "" && wanted(e.SessionID) {
				if listed[e.SessionID] == nil {
					listed[e.SessionID] = &listing{}
				}
				listed[e.SessionID].note(e, unwitnessed)
				mentioned = append(mentioned, listed[e.SessionID])
			}
		}
		// A log that is whole in itself still lists its sessions, though others have seen more of it.
		if !v.server(folder, f, true, visit) && !v.server(folder, f, false, visit) {
			whole = false
			for _, l := range mentioned {
				l.doubtful = true
			}
		}
		v.report.Faults = append(v.report.Faults, f.list...)
	}
	v.account(named, lost)
	return listed, whole
}

// account reports the logs that are named and not here, and the losses that were acknowledged.
func (v *verifier) account(named map[string]bool, lost map[string]string) {
	f := &faults{dir: evidence.ServersDir}
	for _, name := range slices.Sorted(maps.Keys(named)) {
		if _, acknowledged := lost[name]; acknowledged || has(v.root, path.Join(evidence.ServersDir, name)) {
			continue
		} else if named[name] {
			f.add(name, 0, "this server's log is missing")
		} else {
			v.report.Elsewhere = append(v.report.Elsewhere, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(lost)) {
		if v.report.Losses = append(v.report.Losses, Loss{name, lost[name]}); v.Strict {
			f.add(name, 0, "an operator has acknowledged a loss of this log")
		}
	}
	v.report.Faults = append(v.report.Faults, f.list...)
}

// removed allows for an id that has been used again since.
func (l *listing) removed() bool { return l.ended && l.root == l.removedRoot }

func (l *listing) note(e signed.Entry, unwitnessed string) {
	switch e.Type {
	case signed.TypeStart:
		*l = listing{started: true, removedRoot: l.removedRoot, doubtful: l.doubtful}
	case signed.TypeEnd:
		l.ended, l.size, l.root = true, e.Size, e.Root
	case signed.TypeRemoved:
		l.removedRoot = e.Root
	case signed.TypeUnsigned:
		l.unsigned = true
	}
	l.unwitnessed = unwitnessed
}

// server reads one log. With compare set, it must also agree with every other checkpoint of it that there is.
func (v *verifier) server(folder fs.FS, f *faults, compare bool, visit func(e signed.Entry, unwitnessed string)) (whole bool) {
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
	if !compare {
		clear(r.Expect)
	}
	// seen holds how many entries each required witness has countersigned.
	seen := make([]int64, len(v.Witnesses))
	server := Server{Origin: r.Checkpoint.Origin, Size: r.Checkpoint.Size, Checkpoint: string(r.Checkpoint.Note)}
	for i, w := range v.Witnesses {
		c := cosigned[w.File()]
		if at, ok := w.Signed(c); ok && c.Origin == server.Origin {
			server.Witnesses, seen[i] = append(server.Witnesses, Cosignature{w.Name(), c.Size, at}), c.Size
		} else if !v.countersigned(w, server.Origin) {
			f.add(w.File(), 0, fmt.Sprintf("the witness %s has not countersigned this log", w.Name()))
		}
	}
	for index, e := range r.Entries() {
		if index == 0 && (e.Type != signed.TypeServer || e.Server != path.Base(f.dir)) {
			f.add("", 0, "it holds another log, that of "+server.Origin)
			return false
		}
		unwitnessed := ""
		if i := slices.IndexFunc(seen, func(size int64) bool { return size <= index }); i >= 0 {
			unwitnessed = v.Witnesses[i].Name()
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

// countersigned reports whether a witness has signed any log in the folder under an origin.
// It follows only one of each, and the sessions of another key's are then unwitnessed.
func (v *verifier) countersigned(w *signed.Witness, origin string) bool {
	files, _ := fs.Glob(v.root, path.Join(evidence.ServersDir, "*", w.File())) // The pattern is well formed.
	return slices.ContainsFunc(files, func(name string) bool {
		note, _ := signed.ReadNote(v.root, name)
		c, _ := v.trust.Open(note) // Its own log reports a bad one.
		_, ok := w.Signed(c)
		return ok && c.Origin == origin
	})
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
