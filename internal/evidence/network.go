package evidence

import (
	"cmp"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// A requestLine is one line of network.jsonl.
type requestLine struct {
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
	Initiator     initiator `json:"initiator"`
	Decision      string    `json:"decision"`
	Rule          *string   `json:"rule"`
	Reason        *string   `json:"reason"`
	PolicyID      *string   `json:"policy_id"`
	Sequence      *int      `json:"sequence"`

	Fields jsontext.Value `json:"fields,omitzero"`
}

type initiator struct {
	InitiatedBy string  `json:"initiated_by"`
	Type        *string `json:"initiator_type"`
	Frames      []Frame `json:"initiator_frames"`
}

func (e *encoder) request(r Request) requestLine {
	by := cmp.Or(r.InitiatedBy, ByUnknown)
	line := requestLine{
		SchemaVersion: schemaVersion, Kind: "request", RecordedAt: stamp(r.At),
		Method: e.text(r.Method), URL: e.text(r.URL), ResourceType: r.ResourceType,
		PageURL: e.text(r.PageURL), TargetID: r.TargetID, Governed: r.Governed,
		InitiatedBy: by, Initiator: initiator{InitiatedBy: by, Type: orNull(r.InitiatorType)},
		Decision: decision(!r.Blocked), Rule: orNull(r.Rule), Reason: orNull(e.text(r.Reason)), PolicyID: orNull(r.PolicyID),
	}
	if r.Blocked {
		line.Kind = cmp.Or(r.Rule, line.Kind)
	}
	if len(r.Fields) > 0 {
		line.Fields = e.value(r.Fields)
	}
	if r.Sequence != 0 {
		line.Sequence = &r.Sequence
	}
	for _, f := range r.Frames {
		line.Initiator.Frames = append(line.Initiator.Frames, Frame{e.text(f.Function), f.Line, e.text(f.URL)})
	}
	return line
}
