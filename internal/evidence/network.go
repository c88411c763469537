package evidence

import (
	"cmp"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/statelock/statelock/internal/policy"
)

// A RequestLine is one line of network.jsonl.
type RequestLine struct {
	SchemaVersion string    `json:"schema_version"`
	Kind          string    `json:"kind"`
	RecordedAt    time.Time `json:"recorded_at"`
	Method        string    `json:"method"`
	URL           string    `json:"url"`
	ResourceType  string    `json:"resource_type"`
	PageURL       string    `json:"page_url"`
	TargetID      string    `json:"target_id"`
	Governed      bool      `json:"governed"`
	InitiatedBy   string    `json:"initiated_by"`
	Initiator     Initiator `json:"initiator"`
	Decision      string    `json:"decision"`
	Rule          Nullable  `json:"rule"`
	Reason        Nullable  `json:"reason"`
	PolicyID      Nullable  `json:"policy_id"`
	Sequence      *int      `json:"sequence"`

	Fields jsontext.Value `json:"fields,omitzero"`
	policy.Summary
	Remembered policy.Memory `json:"remembered,omitempty"`
	Person     string        `json:"person,omitzero"`
	Confirmed  bool          `json:"confirmed_by_person,omitzero"`
	// Number is set on a request that was stored before it left. Its answer in the journal names it.
	Number int `json:"request,omitzero"`
}

// Action returns the sequence of the action that caused the request, or 0.
func (r *RequestLine) Action() int { return valueOf(r.Sequence) }

// Parameters returns Fields: the text of each parameter that a rule read, or nil for one that was missing.
func (r *RequestLine) Parameters() map[string]any { return decoded[map[string]any](r.Fields) }

// An Initiator is what started a request.
type Initiator struct {
	InitiatedBy string   `json:"initiated_by"`
	Type        Nullable `json:"initiator_type"`
	Frames      []Frame  `json:"initiator_frames"`
}

func (e *encoder) request(r Request) RequestLine {
	e.spare(nil, r.Remembered)
	e.hideForNow(nil, r.Fields)
	by := cmp.Or(r.InitiatedBy, ByUnknown)
	line := RequestLine{
		SchemaVersion: schemaVersion, Kind: "request", RecordedAt: stamp(r.At),
		Method: e.text(r.Method), URL: e.text(r.URL), ResourceType: r.ResourceType,
		PageURL: e.text(r.PageURL), TargetID: r.TargetID, Governed: r.Governed, Person: r.Person, Confirmed: r.Confirmed,
		InitiatedBy: by, Initiator: Initiator{InitiatedBy: by, Type: Nullable(r.InitiatorType)},
		Decision: decision(!r.Blocked), Rule: Nullable(r.Rule), Reason: Nullable(e.text(r.Reason)), PolicyID: Nullable(r.PolicyID),
	}
	if r.Blocked {
		line.Kind = cmp.Or(r.Rule, line.Kind)
	}
	if len(r.Fields) > 0 {
		line.Fields = e.value(r.Fields)
	}
	line.Summary, line.Remembered = r.Summary, e.memory(r.Remembered)
	line.Names = slices.Clone(r.Summary.Names)
	for i, name := range line.Names {
		line.Names[i] = e.text(name)
	}
	if r.Sequence != 0 {
		line.Sequence = &r.Sequence
	}
	for _, f := range r.Frames {
		line.Initiator.Frames = append(line.Initiator.Frames, Frame{e.text(f.Function), f.Line, e.text(f.URL)})
	}
	return line
}

func (e *encoder) answer(a Answer) *Entry {
	entry := &Entry{Type: TypeAnswer, At: stamp(time.Now()), Request: a.Request, Status: a.Status, Error: a.Failure, Rejected: a.Rejected, RejectedCalls: a.RejectedCalls}
	read := []map[string]any{a.Fields}
	for _, v := range append([]policy.Verdict{*cmp.Or(a.Verdict, new(policy.Verdict))}, a.Shadow...) {
		read = append(read, compared(v))
	}
	// Most answers have nothing to hide, and must not end the hiding of a request's values.
	if slices.ContainsFunc(read, func(fields map[string]any) bool { return len(fields) > 0 }) {
		e.hideForNow(nil, read...)
	}
	if len(a.Fields) > 0 {
		entry.Fields = e.value(a.Fields)
	}
	entry.Verdict = e.verdict(a.Verdict, policy.Post)
	for _, v := range a.Shadow {
		entry.Shadow = append(entry.Shadow, e.verdict(&v, policy.Post))
	}
	return entry
}
