package verify

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/statelock/statelock/internal/evidence/signed"
)

// The kinds of thing that can be verified.
const (
	KindFolder  = "folder"
	KindSession = "session"
	KindBundle  = "bundle"
)

// A Status is the state of one session's evidence.
type Status string

// The statuses.
const (
	Whole       Status = "whole"       // It ended, and all of it is as signed.
	Running     Status = "running"     // A server is writing it. What is signed so far is whole.
	Interrupted Status = "interrupted" // It was cut off. What was signed is whole.
	RolledBack  Status = "rolled_back" // It was cut off in a log that was rolled back, so it may lack records.
	Unsigned    Status = "unsigned"    // It is older than signing, so nothing can be checked.
	Removed     Status = "removed"     // Retention removed it.
	Unwitnessed Status = "unwitnessed" // It is as signed, and a required witness has yet to countersign it.
	Altered     Status = "altered"     // It has a fault.
)

// A Report is the result of a verification.
type Report struct {
	OK   bool   `json:"ok"`
	Kind string `json:"kind"`
	// Keys lists the keys that were trusted. Unless Pinned, the evidence itself named them.
	Keys     []string  `json:"keys"`
	Pinned   bool      `json:"pinned"`
	Servers  []Server  `json:"servers"`
	Sessions []Session `json:"sessions"`
	// Losses are those that an operator has acknowledged. Elsewhere names other replicas' logs, which were not checked.
	Losses    []Loss   `json:"losses"`
	Elsewhere []string `json:"elsewhere"`
	Faults    []Fault  `json:"faults"`
	Files     int64    `json:"files"`
	Bytes     int64    `json:"bytes"`
}

// A Server is one server's log.
type Server struct {
	Origin     string        `json:"origin"`
	Size       int64         `json:"size"`
	Checkpoint string        `json:"checkpoint"`
	Witnesses  []Cosignature `json:"witnesses"`
}

// A Loss is a log that is missing or was rolled back, with what an operator said of it.
type Loss struct {
	Log    string `json:"log"`
	Reason string `json:"reason"`
}

// A Cosignature says how many of a log's entries a witness had seen, and when.
type Cosignature struct {
	Name string    `json:"name"`
	Size int64     `json:"size"`
	At   time.Time `json:"at"`
}

// A Session is the result for one session.
type Session struct {
	ID     string `json:"id"`
	Status Status `json:"status"`
	// Records counts the signed action records.
	Records int `json:"records"`
	// Late names the first few files that were not signed as they were written.
	// They are signed all the same if Sealed is set: a server did so after the crash.
	Late   []string  `json:"late,omitzero"`
	Sealed time.Time `json:"sealed_at,omitzero"`
	// Unvouched is set if the server's log that lists it, or should, is damaged.
	Unvouched bool `json:"-"`
}

// Note says what a reader should know of a session that is neither whole nor altered.
func (s Session) Note() string {
	late := strings.Join(s.Late, ", ")
	if len(s.Late) == maxLate {
		late += " and perhaps more"
	}
	cutOff := "interrupted: it was cut off, as by a crash; "
	if s.Status == RolledBack {
		cutOff = "rolled back: it may lack records, since it was cut off in a server's log that was rolled back; "
	}
	switch {
	case s.Status == Unsigned:
		return "unsigned: it was written before signing began, so nothing in it can be checked"
	case s.Status == Removed:
		return "removed by retention"
	case s.Status == Running:
		return "running: what is signed so far is whole"
	case s.Status != Interrupted && s.Status != RolledBack:
		return ""
	case late == "":
		return cutOff + "all that it holds is signed"
	case s.Sealed.IsZero():
		return cutOff + "not signed, wholly or in part: " + late
	}
	return cutOff + "signed only at " + s.Sealed.Format(time.RFC3339) + ", wholly or in part: " + late
}

// A Fault is a place where the evidence is not what was signed.
type Fault struct {
	// Path starts at the folder that was verified.
	Path      string `json:"path"`
	Line      int64  `json:"line,omitzero"`
	SessionID string `json:"session_id,omitzero"`
	Problem   string `json:"problem"`
}

func (f Fault) String() string {
	return (&signed.Fault{File: f.Path, Line: f.Line, Problem: f.Problem}).Error()
}

// maxFaults is the most that are listed for one folder. One change can shift all that follows it.
const maxFaults = 20

// maxQuoted bounds a fault's path and problem, which may quote a forged log.
const maxQuoted = 500

// faults collects the faults within one folder.
type faults struct {
	dir, sessionID string
	list           []Fault
}

func (f *faults) add(file string, line int64, problem string) {
	fault := Fault{fmt.Sprintf("%.*s", maxQuoted, path.Join(f.dir, file)), line, f.sessionID, fmt.Sprintf("%.*s", maxQuoted, problem)}
	if len(f.list) == maxFaults {
		fault = Fault{f.dir, 0, f.sessionID, "it has further faults"}
	}
	if len(f.list) <= maxFaults && !slices.Contains(f.list, fault) {
		f.list = append(f.list, fault)
	}
}

// addError takes an error of the signed package.
func (f *faults) addError(err error) {
	fault := signed.AsFault(err)
	f.add(fault.File, fault.Line, fault.Problem)
}
