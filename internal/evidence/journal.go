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

// The entries of journal.jsonl. They hold only redacted data, and belong to the
// background writer once they are queued.
type (
	headerEntry struct {
		Type      string    `json:"type"`
		Version   int       `json:"version"`
		At        time.Time `json:"at"`
		SessionID string    `json:"session_id"`
		AgentID   string    `json:"agent_id"`
		TenantID  string    `json:"tenant_id,omitzero"`
		// Signed tells a session whose log was removed from one that never had a log.
		Signed bool `json:"signed"`
	}

	intentEntry struct {
		Type       string         `json:"type"`
		Sequence   int            `json:"sequence"`
		At         time.Time      `json:"at"`
		Method     string         `json:"method"`
		Kind       string         `json:"action_kind"`
		Params     jsontext.Value `json:"params"`
		MessageID  int64          `json:"cdp_message_id,omitzero"`
		CDPSession string         `json:"cdp_session_id,omitzero"`
		State      *stateEntry    `json:"state,omitzero"`
		Remembered policy.Memory  `json:"remembered,omitempty"`
		Verdict    *verdictEntry  `json:"verdict"`

		AwaitsOutcome bool `json:"awaits_outcome,omitzero"`
	}

	outcomeEntry struct {
		Type     string        `json:"type"`
		Sequence int           `json:"sequence"`
		At       time.Time     `json:"at"`
		State    *stateEntry   `json:"state,omitzero"`
		Verdict  *verdictEntry `json:"verdict,omitzero"`
		Error    string        `json:"browser_error,omitzero"`
	}
)

type stateEntry struct {
	URL    string       `json:"url"`
	Title  string       `json:"title"`
	Target *targetEntry `json:"target_element,omitzero"`
	Text   *string      `json:"page_text,omitzero"`
	// SameText stands for the last page_text before it in the journal.
	SameText      bool              `json:"same_page_text,omitzero"`
	Truncated     bool              `json:"page_text_truncated,omitzero"`
	Unread        bool              `json:"page_text_unread,omitzero"`
	Fields        map[string]string `json:"extracted_fields,omitempty"`
	Accessibility jsontext.Value    `json:"accessibility_tree,omitzero"`
	Viewport      jsontext.Value    `json:"viewport,omitzero"`
	TargetID      string            `json:"target_id,omitzero"`
	FrameURL      string            `json:"frame_url,omitzero"`
	CaptureError  string            `json:"capture_error,omitzero"`
}

type targetEntry struct {
	TagName    string   `json:"tag_name"`
	ID         *string  `json:"id"`
	Text       string   `json:"text"`
	AriaLabel  *string  `json:"aria_label"`
	Role       *string  `json:"role"`
	Href       *string  `json:"href"`
	InputType  *string  `json:"input_type"`
	X          float64  `json:"x"`
	Y          float64  `json:"y"`
	Width      float64  `json:"width"`
	Height     float64  `json:"height"`
	Unresolved bool     `json:"unresolved"`
	Names      []string `json:"names,omitempty"`
}

type verdictEntry struct {
	Decision string                    `json:"decision"`
	Reason   string                    `json:"reason"`
	Phase    *string                   `json:"violation_type"`
	Rule     *string                   `json:"rule"`
	PolicyID *string                   `json:"policy_id"`
	Evidence map[string]jsontext.Value `json:"evidence"`
	Review   jsontext.Value            `json:"review,omitzero"`
}

func newHeader(id Identity, at time.Time) headerEntry {
	return headerEntry{"session", journalVersion, stamp(at), id.SessionID, id.AgentID, id.TenantID, true}
}

// stamp cuts t to microseconds, which is all that Python's datetime holds.
func stamp(t time.Time) time.Time {
	if t.IsZero() {
		t = time.Now()
	}
	return t.UTC().Truncate(time.Microsecond)
}

// orNull makes an empty string JSON's null.
func orNull(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}

const (
	allow = "allow"
	block = "block"
)

func decision(allowed bool) string {
	if allowed {
		return allow
	}
	return block
}
