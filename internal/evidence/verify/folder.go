package verify

import (
	"maps"
	"path"
	"slices"

	"github.com/statelock/statelock/internal/evidence"
)

// folder checks an artifact folder, or only the sessions that v.Only names.
func (v *verifier) folder() error {
	ids := v.Only
	if ids == nil {
		var err error
		if ids, err = evidence.SessionIDs(v.root); err != nil {
			return err
		}
	}
	// Sessions come first: a server lists each before anything happens in it.
	v.Progress.Total.Store(int64(len(ids)))
	found := map[string]*session{}
	for _, id := range ids {
		found[id] = v.session(path.Join(evidence.SessionsDir, id), id)
		v.Progress.Sessions.Add(1)
	}
	if v.Proof != nil && len(ids) == 1 && v.concludeByProof(found[ids[0]]) {
		return nil
	}
	names, err := evidence.ServerNames(v.root)
	if err != nil {
		return err
	}
	if len(names) == 0 && v.report.Pinned {
		v.report.Faults = append(v.report.Faults, Fault{Path: evidence.ServersDir, Problem: "there is no server's log, so the key has signed nothing that lists these sessions"})
	}
	listed, whole := v.servers(names, func(id string) bool { return v.Only == nil || found[id] != nil })
	for id := range listed {
		if found[id] == nil && whole {
			found[id] = &session{missing: true}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(found)) {
		s, l := found[id], listed[id]
		if l != nil && (s.missing || l.removed() || l.ended && !s.closed && len(s.list) == 0) {
			// It may have begun, ended or been removed while the others were read.
			s = v.session(path.Join(evidence.SessionsDir, id), id)
		}
		if s.Unvouched = !whole && (l == nil || l.doubtful); !s.Unvouched && len(s.list) == 0 {
			v.compare(s, l, len(names) > 0)
		}
		v.conclude(s)
	}
	return nil
}

// compare holds a session against what the servers' logs say of it.
func (v *verifier) compare(s *session, l *listing, logged bool) {
	switch {
	case s.missing && l != nil && l.removed():
		s.Status = Removed
	case s.missing && l != nil && l.unsigned:
		s.add("", 0, "this unsigned session is missing")
	case s.missing:
		s.add("", 0, "the session is missing")
	case s.Status == Unsigned && logged && (l == nil || !l.unsigned):
		s.add("", 0, "it has no signed log, and is not among the sessions that the folder had before signing began")
	case s.Status == Unsigned && !logged && v.report.Pinned:
		s.add("", 0, "nothing in this folder is signed")
	case s.Status == Unsigned:
	case l == nil && s.unused && logged:
		// A crash came between the making of its folder and its entry.
	case l == nil || !l.started:
		s.add("", 0, "no server's log lists this session")
	case l.ended && !s.ends(l.size, l.root):
		s.add("", 0, "its log does not end at the checkpoint that the server's log has")
	case l.unwitnessed != "":
		s.unwitnessed = "the witness " + l.unwitnessed + " has not yet countersigned it"
	}
}
