package evidence

import (
	"cmp"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/statelock/statelock/internal/policy"
)

// schemaVersion is the version of context.json and network.jsonl. Existing
// tools read them, so members may be added but not renamed or removed; one that
// was not captured is null.
const schemaVersion = "4"

// A Record is a context.json: an intent and its outcome, side by side.
type Record struct {
	SchemaVersion string         `json:"schema_version"`
	Verdict       *Verdict       `json:"verdict"`
	PostVerdict   *Verdict       `json:"post_verdict"`
	Violation     *Violation     `json:"policy_violation"`
	PostViolation *Violation     `json:"post_policy_violation"`
	Review        jsontext.Value `json:"review"`
	Context       RecordContext  `json:"context"`
}

// A RecordContext is what a record's verdicts were given on.
type RecordContext struct {
	SessionID    string         `json:"session_id"`
	AgentID      string         `json:"agent_id"`
	TenantID     Nullable       `json:"tenant_id"`
	Sequence     int            `json:"sequence"`
	Method       string         `json:"method"`
	Kind         string         `json:"action_kind"`
	Params       jsontext.Value `json:"params"`
	MessageID    *int64         `json:"cdp_message_id"`
	CDPSession   Nullable       `json:"cdp_session_id"`
	Person       string         `json:"person,omitzero"`
	CapturedAt   time.Time      `json:"captured_at"`
	FinishedAt   *time.Time     `json:"finished_at"`
	BrowserError Nullable       `json:"browser_error"`
	Unknown      string         `json:"outcome_unknown,omitzero"`
	Remembered   policy.Memory  `json:"remembered"`
	State        *RecordState   `json:"browser_state"`
	PostState    *RecordState   `json:"post_browser_state"`
}

// A RecordState is a [State] as a record stores it.
type RecordState struct {
	URL             *string           `json:"url"`
	Title           *string           `json:"title"`
	Target          *RecordTarget     `json:"target_element"`
	Fields          map[string]string `json:"extracted_fields"`
	Screenshot      Nullable          `json:"screenshot_file"`
	ScreenshotAge   int64             `json:"screenshot_age_ms,omitzero"`
	CaptureError    Nullable          `json:"capture_error"`
	TargetID        Nullable          `json:"target_id"`
	TargetType      Nullable          `json:"target_type"`
	TargetSelection Nullable          `json:"target_selection"`
	Viewport        jsontext.Value    `json:"viewport"`
	Accessibility   jsontext.Value    `json:"accessibility_tree"`
	DOMSnapshot     jsontext.Value    `json:"dom_snapshot"`
	Truncated       bool              `json:"page_text_truncated"`
	Unguarded       bool              `json:"unguarded,omitzero"`
	Unread          []string          `json:"page_text_unread"`
	Text            *string           `json:"page_text"`
}

// Address returns the page's URL, or "" if the page was not read.
func (s *RecordState) Address() string {
	if s == nil || s.URL == nil {
		return ""
	}
	return *s.URL
}

// A RecordTarget is a target with the members that only a record has.
type RecordTarget struct {
	Target
	Source       Nullable `json:"source"`
	Autocomplete Nullable `json:"autocomplete"`
	ClassName    Nullable `json:"class_name"`
	FrameURL     Nullable `json:"frame_url"`
}

// A Violation repeats a verdict that blocks.
type Violation struct {
	Phase    Nullable `json:"violation_type"`
	Rule     Nullable `json:"rule"`
	Reason   string   `json:"reason"`
	PolicyID Nullable `json:"policy_id"`
}

// targetSources says how each kind of input finds its target.
var targetSources = map[string]string{
	KindMouse: "pointer", KindTouch: "pointer", KindDrag: "pointer",
	KindKeyboard: "focus", KindText: "focus",
}

func newRecord(id Identity, i *Entry) *Record {
	r := &Record{
		SchemaVersion: schemaVersion, Verdict: i.Verdict, Violation: violationOf(i.Verdict),
		Context: RecordContext{
			SessionID: id.SessionID, AgentID: id.AgentID, TenantID: Nullable(id.TenantID),
			Sequence: i.Sequence, Method: i.Method, Kind: i.Kind, Params: i.Params,
			CDPSession: Nullable(i.CDPSession), Person: i.Person, CapturedAt: i.At, Remembered: i.Remembered,
			// Readers look inside browser_state without checking it for null.
			State: &RecordState{},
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

func newRecordState(s *EntryState, kind string) *RecordState {
	state := &RecordState{
		URL: &s.URL, Title: &s.Title, Fields: s.Fields, CaptureError: Nullable(s.CaptureError), ScreenshotAge: s.ScreenshotAge,
		TargetID: Nullable(s.TargetID), TargetType: "page", TargetSelection: "action_session",
		Viewport: s.Viewport, Accessibility: s.Accessibility, Truncated: s.Truncated, Text: s.Text, Unguarded: s.Unguarded,
	}
	if s.Target != nil {
		state.Target = &RecordTarget{Target: *s.Target, Source: Nullable(targetSources[kind]), FrameURL: Nullable(s.FrameURL)}
	}
	if s.Unread {
		state.Unread = []string{"a visible part of the page"}
	}
	return state
}

func violationOf(v *Verdict) *Violation {
	if !v.Blocks() {
		return nil
	}
	return &Violation{v.Phase, v.Rule, v.Reason, v.PolicyID}
}

func (r *Record) finish(o *Entry) {
	r.PostVerdict, r.PostViolation = o.Verdict, violationOf(o.Verdict)
	r.Context.FinishedAt, r.Context.BrowserError, r.Context.Unknown = &o.At, Nullable(o.Error), o.Unknown
	if o.State == nil {
		return
	}
	state := newRecordState(o.State, r.Context.Kind)
	if r.Context.PostState != nil {
		state.Screenshot = r.Context.PostState.Screenshot
	}
	r.Context.PostState = state
}

// yieldEntries undoes newRecord and, if there is a post-verdict, finish. It reports whether to go on.
func (r *Record) yieldEntries(yield func(*Entry, error) bool) bool {
	c := &r.Context
	r.Verdict.Review = r.Review
	intent := &Entry{
		Type: TypeIntent, Sequence: c.Sequence, At: c.CapturedAt, State: c.State.entryState(), Remembered: c.Remembered, Verdict: r.Verdict,
		Command: &Command{Method: c.Method, Kind: c.Kind, Params: c.Params, MessageID: valueOf(c.MessageID), CDPSession: string(c.CDPSession)},
	}
	outcome := &Entry{
		Type: TypeOutcome, Sequence: c.Sequence, At: cmp.Or(valueOf(c.FinishedAt), c.CapturedAt),
		State: c.PostState.entryState(), Verdict: r.PostVerdict, Error: string(c.BrowserError),
	}
	return yield(intent, nil) && (r.PostVerdict == nil || yield(outcome, nil))
}

func (s *RecordState) entryState() *EntryState {
	if s == nil {
		return nil
	}
	state := &EntryState{
		URL: valueOf(s.URL), Title: valueOf(s.Title), Fields: s.Fields, CaptureError: string(s.CaptureError), TargetID: string(s.TargetID),
		Viewport: s.Viewport, Accessibility: s.Accessibility, Text: s.Text, Truncated: s.Truncated, Unread: len(s.Unread) > 0,
		Unguarded: s.Unguarded, ScreenshotAge: s.ScreenshotAge,
	}
	if s.Target != nil {
		state.Target, state.FrameURL = &s.Target.Target, string(s.Target.FrameURL)
	}
	return state
}

// valueOf takes null for the zero value.
func valueOf[T any](p *T) T { return *cmp.Or(p, new(T)) }

// attach names a screenshot in its state, and reports whether it is the first.
func (r *Record) attach(which Shot) bool {
	if which == Reviewed {
		return true // The review names it.
	}
	state := &r.Context.State
	if which == After {
		state = &r.Context.PostState
	}
	if *state == nil {
		*state = &RecordState{}
	}
	if (*state).Screenshot != "" {
		return false
	}
	(*state).Screenshot = Nullable(which.file())
	return true
}

func (r *Record) screenshots() (files []string) {
	for _, state := range []*RecordState{r.Context.State, r.Context.PostState} {
		if state != nil && state.Screenshot != "" {
			files = append(files, string(state.Screenshot))
		}
	}
	return files
}

// summarize repeats the main facts under each verdict's evidence.context, for
// tools that read a verdict alone.
func (r *Record) summarize() error {
	c := &r.Context
	for verdict, state := range map[*Verdict]*RecordState{r.Verdict: c.State, r.PostVerdict: c.PostState} {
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
			Target        *RecordTarget     `json:"target_element"`
			Fields        map[string]string `json:"extracted_fields"`
			HasScreenshot bool              `json:"has_screenshot"`
			CaptureError  Nullable          `json:"capture_error"`
		}{
			c.SessionID, c.AgentID, c.Sequence, c.Method, c.Kind, c.Params,
			state.URL, state.Title, state.Target, state.Fields, state.Screenshot != "", state.CaptureError,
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
