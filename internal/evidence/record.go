package evidence

import (
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/statelock/statelock/internal/policy"
)

// schemaVersion is the version of context.json and network.jsonl. Existing
// tools read them, so members may be added but not renamed or removed; one that
// was not captured is null.
const schemaVersion = "4"

// A record is a context.json: an intent and its outcome, side by side.
type record struct {
	SchemaVersion string         `json:"schema_version"`
	Verdict       *verdictEntry  `json:"verdict"`
	PostVerdict   *verdictEntry  `json:"post_verdict"`
	Violation     *violation     `json:"policy_violation"`
	PostViolation *violation     `json:"post_policy_violation"`
	Review        jsontext.Value `json:"review"`
	Context       recordContext  `json:"context"`
}

type recordContext struct {
	SessionID    string         `json:"session_id"`
	AgentID      string         `json:"agent_id"`
	TenantID     *string        `json:"tenant_id"`
	Sequence     int            `json:"sequence"`
	Method       string         `json:"method"`
	Kind         string         `json:"action_kind"`
	Params       jsontext.Value `json:"params"`
	MessageID    *int64         `json:"cdp_message_id"`
	CDPSession   *string        `json:"cdp_session_id"`
	CapturedAt   time.Time      `json:"captured_at"`
	FinishedAt   *time.Time     `json:"finished_at"`
	BrowserError *string        `json:"browser_error"`
	Remembered   policy.Memory  `json:"remembered"`
	State        *recordState   `json:"browser_state"`
	PostState    *recordState   `json:"post_browser_state"`
}

type recordState struct {
	URL             *string           `json:"url"`
	Title           *string           `json:"title"`
	Target          *recordTarget     `json:"target_element"`
	Fields          map[string]string `json:"extracted_fields"`
	Screenshot      *string           `json:"screenshot_file"`
	CaptureError    *string           `json:"capture_error"`
	TargetID        *string           `json:"target_id"`
	TargetType      *string           `json:"target_type"`
	TargetSelection *string           `json:"target_selection"`
	Viewport        jsontext.Value    `json:"viewport"`
	Accessibility   jsontext.Value    `json:"accessibility_tree"`
	DOMSnapshot     jsontext.Value    `json:"dom_snapshot"`
	Truncated       bool              `json:"page_text_truncated"`
	Unread          []string          `json:"page_text_unread"`
	Text            *string           `json:"page_text"`
}

type recordTarget struct {
	targetEntry
	Source       *string `json:"source"`
	Autocomplete *string `json:"autocomplete"`
	ClassName    *string `json:"class_name"`
	FrameURL     *string `json:"frame_url"`
}

type violation struct {
	Phase    *string `json:"violation_type"`
	Rule     *string `json:"rule"`
	Reason   string  `json:"reason"`
	PolicyID *string `json:"policy_id"`
}

// targetSources says how each kind of input finds its target.
var targetSources = map[string]string{
	KindMouse: "pointer", KindTouch: "pointer", KindDrag: "pointer",
	KindKeyboard: "focus", KindText: "focus",
}

func newRecord(id Identity, i *intentEntry) *record {
	r := &record{
		SchemaVersion: schemaVersion, Verdict: i.Verdict, Violation: violationOf(i.Verdict),
		Context: recordContext{
			SessionID: id.SessionID, AgentID: id.AgentID, TenantID: orNull(id.TenantID),
			Sequence: i.Sequence, Method: i.Method, Kind: i.Kind, Params: i.Params,
			CDPSession: orNull(i.CDPSession), CapturedAt: i.At, Remembered: i.Remembered,
			// Readers look inside browser_state without checking it for null.
			State: &recordState{},
		},
	}
	if i.Verdict != nil {
		r.Review = i.Verdict.Review
	}
	if i.MessageID != 0 {
		r.Context.MessageID = &i.MessageID
	}
	if i.State != nil {
		r.Context.State = newRecordState(i.State, i.Kind)
	}
	return r
}

func newRecordState(s *stateEntry, kind string) *recordState {
	state := &recordState{
		URL: &s.URL, Title: &s.Title, Fields: s.Fields, CaptureError: orNull(s.CaptureError),
		TargetID: orNull(s.TargetID), TargetType: new("page"), TargetSelection: new("action_session"),
		Viewport: s.Viewport, Accessibility: s.Accessibility, Truncated: s.Truncated, Text: s.Text,
	}
	if s.Target != nil {
		state.Target = &recordTarget{targetEntry: *s.Target, Source: orNull(targetSources[kind]), FrameURL: orNull(s.FrameURL)}
	}
	if s.Unread {
		state.Unread = []string{"a visible part of the page"}
	}
	return state
}

func violationOf(v *verdictEntry) *violation {
	if v == nil || v.Decision == allow {
		return nil
	}
	return &violation{v.Phase, v.Rule, v.Reason, v.PolicyID}
}

func (r *record) finish(o *outcomeEntry) {
	r.PostVerdict, r.PostViolation = o.Verdict, violationOf(o.Verdict)
	r.Context.FinishedAt, r.Context.BrowserError = &o.At, orNull(o.Error)
	if o.State == nil {
		return
	}
	state := newRecordState(o.State, r.Context.Kind)
	if r.Context.PostState != nil {
		state.Screenshot = r.Context.PostState.Screenshot
	}
	r.Context.PostState = state
}

// attach names a screenshot in its state, and reports whether it is the first.
func (r *record) attach(which Shot) bool {
	if which == Reviewed {
		return true // The review names it.
	}
	state := &r.Context.State
	if which == After {
		state = &r.Context.PostState
	}
	if *state == nil {
		*state = &recordState{}
	}
	if (*state).Screenshot != nil {
		return false
	}
	(*state).Screenshot = new(which.file())
	return true
}

func (r *record) screenshots() (files []string) {
	for _, state := range []*recordState{r.Context.State, r.Context.PostState} {
		if state != nil && state.Screenshot != nil {
			files = append(files, *state.Screenshot)
		}
	}
	return files
}

// summarize repeats the main facts under each verdict's evidence.context, for
// tools that read a verdict alone.
func (r *record) summarize() error {
	c := &r.Context
	for verdict, state := range map[*verdictEntry]*recordState{r.Verdict: c.State, r.PostVerdict: c.PostState} {
		if verdict == nil || state == nil {
			continue
		}
		summary, err := json.Marshal(struct {
			SessionID     string            `json:"session_id"`
			AgentID       string            `json:"agent_id"`
			Sequence      int               `json:"sequence"`
			Method        string            `json:"method"`
			Kind          string            `json:"action_kind"`
			Params        jsontext.Value    `json:"params"`
			URL           *string           `json:"browser_url"`
			Title         *string           `json:"browser_title"`
			Target        *recordTarget     `json:"target_element"`
			Fields        map[string]string `json:"extracted_fields"`
			HasScreenshot bool              `json:"has_screenshot"`
			CaptureError  *string           `json:"capture_error"`
		}{
			c.SessionID, c.AgentID, c.Sequence, c.Method, c.Kind, c.Params,
			state.URL, state.Title, state.Target, state.Fields, state.Screenshot != nil, state.CaptureError,
		}, lenient)
		if err != nil {
			return err
		}
		if verdict.Evidence == nil {
			verdict.Evidence = map[string]jsontext.Value{}
		}
		verdict.Evidence["context"] = summary
	}
	return nil
}
