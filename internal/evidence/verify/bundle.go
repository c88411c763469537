package verify

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/evidence/signed"
)

// bundle checks an export: its own log, which lists its sessions and files, and each session.
func (v *verifier) bundle() error {
	f := &faults{dir: "."}
	defer func() { v.report.Faults = append(v.report.Faults, f.list...) }()
	r, err := v.reader(v.root)
	if err != nil {
		f.addError(err)
		return nil
	}
	defer r.Close()
	c := newContents(v.root, v.Progress)
	var sessions []signed.Entry
	for _, e := range r.Entries() {
		switch e.Type {
		case signed.TypeFile:
			c.file(e)
		case signed.TypeEnd, signed.TypeUnsigned:
			sessions = append(sessions, e)
		case signed.TypeRollback:
			v.shortened[e.Server] = true
		}
	}
	if r.Err() != nil {
		f.addError(r.Err())
		return nil
	}
	c.flush()
	c.report(f)
	c.know(signed.LogFile)
	c.know(signed.CheckpointFile)
	c.skip = map[string]bool{}
	v.Progress.Total.Store(int64(len(sessions)))
	for _, e := range sessions {
		dir := path.Join(evidence.SessionsDir, e.SessionID)
		// The bundle's own log has the files of an unsigned session.
		c.skip[dir] = e.Type == signed.TypeEnd
		s := v.session(dir, e.SessionID, e.Withheld...)
		switch {
		case len(s.list) > 0:
		case s.missing:
			s.add("", 0, "the session is missing")
		case !s.ends(e.Size, e.Root):
			s.add("", 0, "its log does not end at the checkpoint that was exported")
		case e.Type == signed.TypeEnd:
			v.proofs(s, e.Proofs)
		}
		v.conclude(s)
		v.Progress.Sessions.Add(1)
	}
	c.extras(func(file string, _ int64) { f.add(file, 0, "it was added after the export") })
	return nil
}

// proofs checks that a server's log holds the session's last checkpoint, as every required witness saw it.
func (v *verifier) proofs(s *session, proofs []signed.Proof) {
	var proven []signed.Checkpoint
	for _, p := range proofs {
		e, c, ok := v.prove(p)
		if !ok || e.Type != signed.TypeEnd || e.SessionID != s.ID || !s.ends(e.Size, e.Root) {
			s.add("", 0, "the proof that a server's log holds it is wrong")
			return
		}
		proven = append(proven, c)
	}
	if len(proven) == 0 {
		s.add("", 0, "nothing proves that a server's log holds it")
	}
	for _, w := range v.Witnesses {
		if !slices.ContainsFunc(proven, func(c signed.Checkpoint) bool { _, ok := w.Signed(c); return ok }) {
			s.unwitnessed = "the witness " + w.Name() + " had not countersigned it when it was exported"
		}
	}
}

// isBundle tells a bundle from an artifact folder, which has no log at its top.
func isBundle(root fs.FS) bool {
	note, _ := signed.ReadNote(root, signed.CheckpointFile)
	origin, _, _ := strings.Cut(string(note), "\n")
	first, _ := signed.First(root)
	return strings.HasSuffix(origin, "/bundle") || first.Type == signed.TypeBundle
}

// unwrapped returns the bundle that is root's only folder, as after it was unpacked and zipped again, or else root.
func unwrapped(root fs.FS) fs.FS {
	entries, _ := fs.ReadDir(root, ".")
	entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return evidence.Litter(e) || e.Name() == "__MACOSX" })
	if len(entries) == 1 {
		if inner, err := fs.Sub(root, entries[0].Name()); err == nil && isBundle(inner) {
			return inner
		}
	}
	return root
}
