package evidence

import (
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/statelock/statelock/internal/policy"
)

// journalVersion changes whenever a reader of the old format would misread the new.
const journalVersion = 1

// lenient stores what a page or an agent sent, however odd: a broken character
// in a page must not cost its action the record. Redaction can also make two
// names equal.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true), json.Deterministic(true))

func marshalLine(v any) ([]byte, error) {
	line, err := json.Marshal(v, lenient)
	return append(line, '\n'), err
}

// The types of a journal's lines.
const (
	typeHeader  = "session"
	TypeIntent  = "intent"
	TypeOutcome = "outcome"
	TypeAnswer  = "answer"
	TypeTask    = "task"
)

// A Header is the first line of journal.jsonl.
type Header struct {
	Type      string    `json:"type"`
	Version   int       `json:"version"`
	At        time.Time `json:"at"`
	SessionID string    `json:"session_id"`
	AgentID   string    `json:"agent_id"`
	TenantID  string    `json:"tenant_id,omitzero"`
	// Signed tells a session whose log was removed from one that never had a log.
	Signed bool `json:"signed"`
}

// An Entry is any later line: the task, an action's intent, its outcome, or the answer to a request. It holds only
// redacted data, and belongs to the background writer once it is queued.
type Entry struct {
	Type     string    `json:"type"`
	Sequence int       `json:"sequence,omitzero"`
	At       time.Time `json:"at"`
	// Command is set in an intent, and only there.
	*Command
	State         *EntryState   `json:"state,omitzero"`
	Remembered    policy.Memory `json:"remembered,omitempty"`
	Verdict       *Verdict      `json:"verdict,omitzero"`
	AwaitsOutcome bool          `json:"awaits_outcome,omitzero"`
	Error         string        `json:"browser_error,omitzero"`
	Unknown       string        `json:"outcome_unknown,omitzero"`
	// Request and Status are set in an answer, which has an Error in place of Status if none came.
	Request int `json:"request,omitzero"`
	Status  int `json:"status,omitzero"`
	// These are set in one that a policy judged, as in an [Answer].
	Fields        jsontext.Value `json:"fields,omitzero"`
	Rejected      bool           `json:"rejected,omitzero"`
	RejectedCalls []int          `json:"rejected_calls,omitempty"`
	Shadow        []*Verdict     `json:"shadow,omitempty"`

	Task       jsontext.Value `json:"task,omitzero"`
	Dispatcher string         `json:"dispatcher_id,omitzero"`
}

// Values returns the Fields of an answer.
func (e *Entry) Values() map[string]any { return decoded[map[string]any](e.Fields) }

// A Command is what an intent was for.
type Command struct {
	Method     string         `json:"method"`
	Kind       string         `json:"action_kind"`
	Params     jsontext.Value `json:"params"`
	MessageID  int64          `json:"cdp_message_id,omitzero"`
	CDPSession string         `json:"cdp_session_id,omitzero"`
	Person     string         `json:"person,omitzero"`
}

// An EntryState is a [State] as the journal stores it.
type EntryState struct {
	URL    string  `json:"url"`
	Title  string  `json:"title"`
	Target *Target `json:"target_element,omitzero"`
	Text   *string `json:"page_text,omitzero"`
	// SameText stands for the last page_text before it in the journal. [Entries] fills that in.
	SameText      bool              `json:"same_page_text,omitzero"`
	Truncated     bool              `json:"page_text_truncated,omitzero"`
	Unread        bool              `json:"page_text_unread,omitzero"`
	Fields        map[string]string `json:"extracted_fields,omitempty"`
	Accessibility jsontext.Value    `json:"accessibility_tree,omitzero"`
	Viewport      jsontext.Value    `json:"viewport,omitzero"`
	TargetID      string            `json:"target_id,omitzero"`
	FrameURL      string            `json:"frame_url,omitzero"`
	Unguarded     bool              `json:"unguarded,omitzero"`
	ScreenshotAge int64             `json:"screenshot_age_ms,omitzero"`
	CaptureError  string            `json:"capture_error,omitzero"`
}

// A Target is a [policy.Target] as it is stored.
type Target struct {
	TagName    string   `json:"tag_name"`
	ID         Nullable `json:"id"`
	Text       string   `json:"text"`
	AriaLabel  Nullable `json:"aria_label"`
	Role       Nullable `json:"role"`
	Href       Nullable `json:"href"`
	InputType  Nullable `json:"input_type"`
	X          float64  `json:"x"`
	Y          float64  `json:"y"`
	Width      float64  `json:"width"`
	Height     float64  `json:"height"`
	Unresolved bool     `json:"unresolved"`
	Names      []string `json:"names,omitempty"`
	Label      string   `json:"label,omitempty"`

	Selectors map[string]policy.Match `json:"selectors,omitempty"`
}

// Observed returns the target as rules take it.
func (t *Target) Observed() *policy.Target {
	return &policy.Target{
		TagName: t.TagName, ID: string(t.ID), Text: t.Text,
		AriaLabel: string(t.AriaLabel), Role: string(t.Role), Href: string(t.Href), InputType: string(t.InputType),
		X: t.X, Y: t.Y, Width: t.Width, Height: t.Height, Unresolved: t.Unresolved, Names: t.Names, Selectors: t.Selectors,
	}
}

// A Verdict is a [policy.Verdict] as it is stored. Evidence and Review stay
// JSON, so that a record that is read and written again keeps their bytes.
type Verdict struct {
	Decision string                    `json:"decision"`
	Reason   string                    `json:"reason"`
	Phase    Nullable                  `json:"violation_type"`
	Rule     Nullable                  `json:"rule"`
	PolicyID Nullable                  `json:"policy_id"`
	Evidence map[string]jsontext.Value `json:"evidence"`
	Review   jsontext.Value            `json:"review,omitzero"`
}

// Blocks reports whether there is a verdict, and it does not allow.
func (v *Verdict) Blocks() bool { return v != nil && v.Decision != Allow }

// Fields returns the values that the rule compared.
func (v *Verdict) Fields() map[string]any { return decoded[map[string]any](v.Evidence["fields"]) }

// Shadow returns what policies with mode: shadow would have blocked.
func (v *Verdict) Shadow() []Verdict { return decoded[[]Verdict](v.Evidence["shadow"]) }

// Reviewed returns what people decided, or nil if nobody was asked.
func (v *Verdict) Reviewed() *policy.Review { return decoded[*policy.Review](v.Review) }

// A Nullable is a text that is stored as null when it is empty.
type Nullable string

// MarshalJSONTo implements [json.MarshalerTo].
func (n Nullable) MarshalJSONTo(out *jsontext.Encoder) error {
	if n == "" {
		return out.WriteToken(jsontext.Null)
	}
	return out.WriteToken(jsontext.String(string(n)))
}

func newHeader(id Identity, at time.Time) Header {
	return Header{typeHeader, journalVersion, stamp(at), id.SessionID, id.AgentID, id.TenantID, true}
}

// stamp cuts t to microseconds, which is all that Python's datetime holds.
func stamp(t time.Time) time.Time {
	if t.IsZero() {
		t = time.Now()
	}
	return t.UTC().Truncate(time.Microsecond)
}

// The decisions, as a stored verdict or request spells them.
const (
	Allow = "allow"
	Block = "block"
)

func decision(allowed bool) string {
	if allowed {
		return Allow
	}
	return Block
}
