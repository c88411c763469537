package verify

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/evidence/signed"
)

const maxLate = 10

// A session is what one session's folder says of itself.
type session struct {
	Session
	faults
	missing bool
	// server is the log in which it began.
	server string
	// withheld names the files that a bundle says it left out.
	withheld []string
	// closed is set when the log has its last entry.
	closed bool
	// unused is set when the log holds only what a session starts with.
	unused     bool
	checkpoint signed.Checkpoint
	// unwitnessed says which required witness has not seen it.
	unwitnessed string
}

// session checks the folder at dir. An empty id stands for the one that its log names.
func (v *verifier) session(dir, id string, withheld ...string) *session {
	s := &session{Session: Session{ID: id}, faults: faults{dir: dir, sessionID: id}, withheld: withheld}
	folder, _ := fs.Sub(v.root, dir)
	if info, err := fs.Stat(v.root, dir); err != nil || !info.IsDir() {
		s.add("", 0, "it is not a session's folder")
	} else if evidence.Unsigned(folder) {
		s.Status = Unsigned
	} else {
		v.signedSession(s, folder)
	}
	// This comes last, as retention may have moved the folder while it was read.
	if _, err := fs.Stat(v.root, dir); errors.Is(err, fs.ErrNotExist) {
		s.missing, s.list = true, nil
	}
	return s
}

func (v *verifier) signedSession(s *session, folder fs.FS) {
	running := signed.InUse(folder)
	r, err := v.reader(folder)
	if err != nil {
		s.addError(err)
		return
	}
	defer r.Close()
	c := newContents(folder, v.Progress)
	defer c.close()
	c.know(signed.LogFile)
	c.know(signed.CheckpointFile)
	var first, last signed.Entry
	// A file that a running session has just replaced is in its next checkpoint.
	for again := true; again; again = len(c.wrong) > 0 && r.Err() == nil && r.Advance() {
		for index, e := range r.Entries() {
			if last = e; index == 0 {
				first = e
			}
			s.visit(c, e)
		}
		c.flush()
		c.excuse(last)
	}
	if r.Err() != nil {
		// What an altered log says of the files means nothing.
		s.addError(r.Err())
		return
	}
	if s.ID == "" {
		s.ID, s.sessionID = first.SessionID, first.SessionID
	}
	if first.Type != signed.TypeSession || first.SessionID != s.ID || !strings.HasSuffix(r.Checkpoint.Origin, evidence.SessionOrigin("", s.ID)) {
		s.add("", 0, "it holds another log, that of "+r.Checkpoint.Origin)
		return
	}
	s.server, s.checkpoint, s.closed = first.Server, r.Checkpoint, last.Type == signed.TypeClosed
	s.unused = r.Checkpoint.Size <= int64(3+len(first.Policies))
	c.report(&s.faults)
	c.extras(func(file string, line int64) {
		if s.closed {
			s.add(file, line, "it was added after the session was signed")
		} else if file != signed.CheckpointFile+signed.NextSuffix {
			s.unused = false
			s.late(file)
		}
	})
	switch {
	case s.closed && s.Sealed.IsZero():
		s.Status = Whole
	case !s.closed && running:
		s.Status = Running
	default:
		s.Status = Interrupted
	}
}

func (s *session) visit(c *contents, e signed.Entry) {
	switch e.Type {
	case signed.TypeLine:
		c.line(e)
	case signed.TypeFile:
		if !evidence.IsPolicyCopy(e.File) || !slices.Contains(s.withheld, e.File) {
			c.file(e)
		}
		if path.Base(e.File) == evidence.RecordFile && e.Replaces == (signed.Sum{}) {
			s.Records++
		}
	case signed.TypeRecovered:
		s.Sealed = e.At
	}
	if !s.Sealed.IsZero() && e.File != "" {
		s.late(e.File)
	}
}

func (s *session) late(file string) {
	if len(s.Late) < maxLate && !slices.Contains(s.Late, file) {
		s.Late = append(s.Late, file)
	}
}

// ends reports whether the session's log stops at the checkpoint that another log has for it.
func (s *session) ends(size int64, root [32]byte) bool {
	return s.checkpoint.Size == size && s.checkpoint.Root == root
}
