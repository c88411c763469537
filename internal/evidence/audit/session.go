package audit

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/evidence/signed"
	"github.com/statelock/statelock/internal/policy/jsontree"
	"github.com/statelock/statelock/internal/store"
)

// The outcomes of a session. One that ended with a block is Blocked.
const (
	Completed   = store.Completed
	Running     = store.Running
	Interrupted = store.Interrupted
	Stopped     = store.Stopped
	CutOff      = store.CutOff
	Removed     = store.Removed
	Missing     = store.Missing
)

const maxTaskDepth = 100

const unreadable = "A part of the evidence cannot be read."

// A Header says whose a session is, and when it began.
type Header struct {
	ID        string    `json:"session_id"`
	AgentID   string    `json:"agent_id"`
	TenantID  string    `json:"tenant_id"`
	StartedAt time.Time `json:"started_at"`
}

// A Summary is a session in a list. Its counts are of steps.
type Summary struct {
	Header
	EndedAt time.Time `json:"ended_at,omitzero"`
	Outcome string    `json:"outcome"`
	Steps   int       `json:"step_count"`
	Blocks  int       `json:"blocked"`
	// Unconfirmed counts the steps that were sent and never confirmed.
	Unconfirmed int `json:"unconfirmed"`
	// Shadow counts those that a policy with mode: shadow would have blocked.
	Shadow   int `json:"shadow"`
	Reviewed int `json:"reviewed"`
	// StoppedWrites counts requests, not steps: the writes that were not sent, for whatever reason.
	StoppedWrites int `json:"stopped_writes"`
	// Rules lists those that blocked, would have, or asked for a review.
	Rules []string `json:"rules"`
	// Problem says what part of the evidence could not be read.
	Problem string `json:"problem,omitzero"`
	// Elsewhere is set while the replica that has its evidence has not summarized it. Its counts may then be too low.
	Elsewhere bool `json:"elsewhere,omitzero"`
	// Matches holds the first values that a search found, as "name: value".
	Matches []string `json:"matches,omitzero"`

	// MatchStep is the number, from 1, of the first step that has one of them.
	MatchStep int `json:"match_step,omitzero"`
	// WaitsTo describes the action that waits for a reviewer. Only a server knows it.
	WaitsTo string `json:"waits_to,omitzero"`

	values []value
}

// A Session is a summary with its timeline.
type Session struct {
	Summary
	Policies []signed.Source `json:"policies"`
	// Task is what Dispatcher gave the session, if anything.
	Task       jsontext.Value `json:"task,omitzero"`
	Dispatcher string         `json:"dispatcher_id,omitzero"`
	// Requests holds those that no step caused, such as the agent's page loads.
	Requests     []Request `json:"requests"`
	MoreRequests int       `json:"more_requests,omitzero"`
	Timeline     []*Step   `json:"steps"`

	dir    signed.Dir
	result Result
	// steps says which each part of the evidence belongs to.
	steps map[place]*Step
}

// readHeader is for a session that no server's log lists.
func readHeader(dir signed.Dir, id string) Header {
	h, err := evidence.ReadHeader(string(dir))
	if err != nil {
		// Nobody is shown what may be another tenant's.
		return Header{ID: id}
	}
	return Header{ID: id, AgentID: h.AgentID, TenantID: cmp.Or(h.TenantID, "default"), StartedAt: h.At}
}

// ending reads how a session ended from the last entry of its log.
func ending(dir signed.Dir) (outcome string, at time.Time) {
	if evidence.Unsigned(dir) {
		return Completed, at
	}
	// This is asked first, since a session may end at any moment.
	running := signed.InUse(dir)
	var last signed.Entry
	if file, err := os.Open(filepath.Join(string(dir), signed.LogFile)); err == nil {
		defer file.Close()
		_, _ = file.Seek(-256, io.SeekEnd) // A shorter file is read from its start.
		tail, _ := io.ReadAll(io.LimitReader(file, 256))
		tail = bytes.TrimSpace(tail)
		_ = json.Unmarshal(tail[bytes.LastIndexByte(tail, '\n')+1:], &last)
	}
	switch {
	case last.Type == signed.TypeClosed && last.Reason == "":
		return Completed, last.At
	case last.Type != signed.TypeClosed && running:
		return Running, at
	}
	return Interrupted, at
}

func readSession(dir signed.Dir, h Header) *Session {
	s := &Session{Summary: Summary{Header: h}, dir: dir, steps: map[place]*Step{}}
	s.Outcome, s.EndedAt = ending(dir)
	first, _ := signed.First(dir)
	b := builder{bySequence: map[int]*Step{}, answers: map[int]*evidence.Entry{}}
	at := place{evidence.JournalFile, 1} // That is the header.
	answers := map[int]place{}
	for entry, err := range evidence.Entries(string(dir)) {
		if at.line++; err != nil {
			s.Problem = unreadable
			continue
		}
		b.add(entry)
		step := b.bySequence[entry.Sequence]
		s.steps[at], s.steps[place{file: evidence.ActionDir(entry.Sequence)}], answers[entry.Request] = step, step, at
	}

	rules, values, uncaused := map[string]bool{}, searchable{}, &Step{}
	numbers := map[*Step]int{}
	t := numbering{rest: b.steps, numbers: numbers}
	s.Task, s.Dispatcher = b.task.Task, b.task.Dispatcher
	task, _ := jsontree.Parse(s.Task, maxTaskDepth) // Without one there is nothing to find.
	for name, n := range task.Walk("task") {
		if n.Single() {
			values.add(name, n.Text, 0)
		} else if n != task {
			// A map may have its invoices' numbers for keys.
			for _, key := range n.Keys {
				values.add(name, key, 0)
			}
		}
	}
	at = place{file: evidence.NetworkFile}
	for line, err := range evidence.Requests(string(dir)) {
		if at.line++; err != nil {
			s.Problem = unreadable
			continue
		}
		r := showRequest(line, b.answers[line.Number], s.Outcome == Running)
		if r.Decision == evidence.Block && evidence.IsWrite(r.Method) {
			s.StoppedWrites++
		}
		step := cmp.Or(t.stepOf(r, b.bySequence[r.Sequence]), uncaused)
		if s.steps[at] = step; line.Number != 0 {
			s.steps[answers[line.Number]] = step
		}
		if (evidence.Request{Method: r.Method, ResourceType: line.ResourceType}).Matters() {
			values.add("url", r.URL, numbers[step])
		}
		step.addRequest(r)
		step.hear(line, r)
		s.result.add(line, r)
		rules[r.Rule] = true
		for name, text := range r.Fields {
			values.add(name, fmt.Sprint(text), numbers[step])
		}
	}
	s.Requests, s.MoreRequests = uncaused.Requests, uncaused.MoreRequests
	t.advance(func(*Step) bool { return true })
	s.Policies, s.Timeline, s.Steps = first.Policies, t.steps, len(t.steps)

	for _, step := range t.steps {
		step.Result = step.result(s.Outcome == Running, s.Outcome == Interrupted && step == b.input)
		s.count(step)
		for _, v := range step.Verdicts() {
			rules[v.Rule] = true
		}
		values.addStep(step, numbers[step])
	}
	delete(rules, "")
	s.Rules = slices.Sorted(maps.Keys(rules))
	s.values = values.values()
	if s.Outcome == Completed && b.ended != "" {
		s.Outcome = b.ended
	} else if s.Outcome == Completed && s.Blocks > 0 {
		s.Outcome = Blocked
	}
	return s
}

func (s *Summary) count(step *Step) {
	if step.Result == Blocked || step.Result == Failed {
		s.Blocks++
	}
	if step.Unconfirmed() {
		s.Unconfirmed++
	}
	if len(step.Shadow) > 0 {
		s.Shadow++
	}
	if step.Review.Decided() {
		s.Reviewed++
	}
}

// Page keeps at most limit steps, from an index on, and finds their screenshots.
func (s *Session) Page(from, limit int) {
	s.Timeline = s.Timeline[min(from, len(s.Timeline)):]
	s.Timeline = s.Timeline[:min(limit, len(s.Timeline))]
	for _, step := range s.Timeline {
		step.findScreenshots(s.dir)
	}
}
