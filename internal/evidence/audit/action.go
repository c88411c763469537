// Package audit reads evidence for people: it lists and searches sessions, turns
// one into a timeline, and exports them. It reads only the evidence, so it works
// on a copy of a folder as well. Start at [NewFolder]. A [Cluster] adds the sessions
// of other replicas.
package audit

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/policy"
)

var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

const block = "block"

// An action is a journal's intent or outcome.
type action struct {
	Type          string         `json:"type"`
	Sequence      int            `json:"sequence"`
	At            time.Time      `json:"at"`
	Method        string         `json:"method"`
	Kind          string         `json:"action_kind"`
	Params        jsontext.Value `json:"params"`
	State         *state         `json:"state"`
	Remembered    policy.Memory  `json:"remembered"`
	Verdict       *Verdict       `json:"verdict"`
	AwaitsOutcome bool           `json:"awaits_outcome"`
	Error         string         `json:"browser_error"`
}

// stoppers says what is behind each rule that stops a session from outside.
var stoppers = map[string]string{"ended_by_reviewer": "A reviewer", "key_revoked": "A revoked key"}

// ending returns Stopped or CutOff for the record of such an end. It goes by
// the verdict too, since an agent can send a command of any name.
func (a *action) ending() string {
	switch {
	case a.Verdict == nil:
	case a.Method == "Statelock.cutOff" && !a.Verdict.blocks():
		return CutOff
	case a.Method == "Statelock.endSession" && stoppers[a.Verdict.Rule] != "":
		return Stopped
	}
	return ""
}

type state struct {
	URL    string         `json:"url"`
	Title  string         `json:"title"`
	Target *Target        `json:"target_element"`
	Fields map[string]any `json:"extracted_fields"`
	// FrameURL is where the journal has that of the target.
	FrameURL string `json:"frame_url"`
}

// A Target is the element that was acted on.
type Target struct {
	TagName   string `json:"tag_name"`
	ID        string `json:"id,omitzero"`
	Text      string `json:"text,omitzero"`
	AriaLabel string `json:"aria_label,omitzero"`
	// FrameURL is set for an element in an iframe, to which its box is relative.
	FrameURL string `json:"frame_url,omitzero"`
	Box
}

// A Box is a rectangle in CSS pixels.
type Box struct {
	X      float64 `json:"x"`
	Y      float64 `json:"y"`
	Width  float64 `json:"width"`
	Height float64 `json:"height"`
}

// A Verdict is a decision as the evidence has it.
type Verdict struct {
	Decision string `json:"decision"`
	Reason   string `json:"reason"`
	Rule     string `json:"rule,omitzero"`
	PolicyID string `json:"policy_id,omitzero"`
	Evidence struct {
		// Fields holds the values that the rule compared.
		Fields map[string]any `json:"fields,omitempty"`
		Shadow []Verdict      `json:"shadow,omitempty"`
	} `json:"evidence,omitempty"`
	Review *Review `json:"review,omitzero"`
}

func (v *Verdict) blocks() bool { return v != nil && v.Decision == block }

// A Review is what people decided of an action.
type Review struct {
	Status     string    `json:"status"`
	ReviewerID string    `json:"reviewer_id,omitzero"`
	Comment    string    `json:"comment,omitzero"`
	DecidedAt  time.Time `json:"decided_at,omitzero"`
	Votes      []struct {
		ReviewerID string    `json:"reviewer_id"`
		Decision   string    `json:"decision"`
		Comment    string    `json:"comment"`
		At         time.Time `json:"at"`
	} `json:"votes"`
	// Failures holds the rules that asked for the review.
	Failures []Verdict `json:"failures"`
}

// A Request is a line of network.jsonl.
type Request struct {
	At          time.Time `json:"recorded_at"`
	Method      string    `json:"method"`
	URL         string    `json:"url"`
	InitiatedBy string    `json:"initiated_by"`
	Decision    string    `json:"decision"`
	Rule        string    `json:"rule,omitzero"`
	Reason      string    `json:"reason,omitzero"`
	Sequence    int       `json:"sequence,omitzero"`
	// Fields holds the parameters that request rules read.
	Fields map[string]any `json:"fields,omitempty"`
}

// eachLine visits the whole lines of a file of JSON lines. It counts those that it cannot read.
func eachLine[T any](dir fs.FS, name string, visit func(*T)) (unread int, err error) {
	file, err := dir.Open(name)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	for reader := bufio.NewReaderSize(file, 64<<10); ; {
		line, err := reader.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return unread, nil
		} else if err != nil {
			return unread, err
		}
		if value := new(T); json.Unmarshal(line, value, lenient) == nil {
			visit(value)
		} else {
			unread++
		}
	}
}

// A record is a context.json.
type record struct {
	Verdict     *Verdict `json:"verdict"`
	PostVerdict *Verdict `json:"post_verdict"`
	Review      *Review  `json:"review"`
	Context     struct {
		action
		AgentID    string    `json:"agent_id"`
		TenantID   string    `json:"tenant_id"`
		CapturedAt time.Time `json:"captured_at"`
		Before     *state    `json:"browser_state"`
		After      *state    `json:"post_browser_state"`
	} `json:"context"`
}

func readRecord(dir fs.FS, folder string) (*record, error) {
	data, err := fs.ReadFile(dir, path.Join(folder, evidence.RecordFile))
	if err != nil {
		return nil, err
	}
	r := new(record)
	return r, json.Unmarshal(data, r, lenient)
}

// eachAction visits a session's intents and outcomes in order. It takes them from
// the action folders if there is no journal, as with statelock-ai's evidence.
func eachAction(dir fs.FS, visit func(*action)) (unread int, err error) {
	if unread, err = eachLine(dir, evidence.JournalFile, visit); !errors.Is(err, fs.ErrNotExist) {
		return unread, err
	}
	folders, err := fs.Glob(dir, "action-*")
	slices.SortStableFunc(folders, func(a, b string) int { return len(a) - len(b) })
	for _, folder := range folders {
		r, err := readRecord(dir, folder)
		if err != nil {
			unread++
			continue
		}
		a := r.Context.action
		if a.Type, a.At, a.State, a.Verdict = "intent", r.Context.CapturedAt, r.Context.Before, r.Verdict; a.Verdict != nil {
			a.Verdict.Review = r.Review
		}
		visit(&a)
		if r.PostVerdict != nil {
			visit(&action{Type: "outcome", Sequence: a.Sequence, At: a.At, State: r.Context.After, Verdict: r.PostVerdict})
		}
	}
	return unread, err
}
