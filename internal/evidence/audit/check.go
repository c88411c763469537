package audit

import (
	"path"
	"slices"
	"strings"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/evidence/verify"
)

// Unchecked stands for the status of evidence that could not be verified.
const Unchecked = "unchecked"

// A Check is what verification found of one session.
type Check struct {
	// Status is a [verify.Status], or Unchecked.
	Status string `json:"evidence"`
	// Altered lists the faults that lie in a step's own records and pictures, by the step's number from 1.
	Altered map[int][]string `json:"altered_steps"`
}

// ofStep is the status of a step. One of an altered session is in doubt even where its own records stand.
func (c Check) ofStep(number int) string {
	if c.Status == string(verify.Altered) && c.Altered[number] == nil {
		return "session_altered"
	}
	return c.Status
}

// lack says why the evidence may not show all that a session did, if there is a reason.
func (s *Session) lack(c Check) string {
	switch {
	case s.Outcome == Removed, s.Outcome == Missing:
		return "The evidence is gone, so nothing shows what the session did."
	case s.Problem != "":
		return s.Problem
	case c.Status == string(verify.RolledBack):
		return "The evidence was rolled back, so the session may have done more than it shows."
	case c.Status == string(verify.Altered):
		return "The evidence fails verification, so the session may have done more than it shows."
	case c.Status == Unchecked:
		return "The evidence could not be verified."
	}
	return ""
}

// A place is a line of one of a session's files, or with no line an action's folder.
type place struct {
	file string
	line int64
}

// Check puts a report's faults down to the steps of one of its sessions.
func (f *Folder) Check(report *verify.Report, id string) Check {
	c := Check{Status: Unchecked, Altered: map[int][]string{}}
	if i := slices.IndexFunc(report.Sessions, func(s verify.Session) bool { return s.ID == id }); i >= 0 {
		if c.Status = string(report.Sessions[i].Status); report.Sessions[i].Unvouched {
			c.Status = string(verify.Altered)
		}
	}
	var s *Session
	for _, fault := range report.Faults {
		name, own := strings.CutPrefix(fault.Path, path.Join(evidence.SessionsDir, id)+"/")
		if !own {
			continue
		} else if s == nil {
			s = readSession(f.sessionDir(id), Header{ID: id})
		}
		at := place{name, fault.Line}
		if folder, _, inAction := strings.Cut(name, "/"); inAction || fault.Line == 0 {
			at = place{file: folder}
		}
		if i := slices.Index(s.Timeline, s.steps[at]); i >= 0 {
			fault.Path = name
			c.Altered[i+1] = append(c.Altered[i+1], fault.String())
		}
	}
	return c
}
