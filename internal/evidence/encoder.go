package evidence

import (
	"cmp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/statelock/statelock/internal/policy"
)

// An encoder turns what a session reports into redacted entries that share no
// changeable memory with it.
type encoder struct {
	redactor
	// Most actions see the same page text as the one before, and it can be
	// large, so the last one is kept in both forms, with the redactor's version.
	rawText   string
	cleanText *string
	cleanedBy int
	// journaled is the last page text that the journal holds in full.
	journaled *string
	// unredacted names the fields with redact: false.
	unredacted []string
	// task is the session's, as it is stored.
	task jsontext.Value
}

// text returns s redacted, and within its bound.
func (e *encoder) text(s string) string { return cutText(e.redactor.text(s), maxTextBytes) }

// json returns v redacted, and within its bound.
func (e *encoder) json(v jsontext.Value) jsontext.Value { return cutJSON(e.redactor.json(v)) }

func (e *encoder) intent(i Intent) *Entry {
	e.spare(i.State, i.Remembered)
	e.hideForNow(i.State, i.Verdict.Parameters, compared(i.Verdict))
	params := i.Params
	if len(params) == 0 {
		params = jsontext.Value("{}")
	}
	if i.Password {
		params = maskTyping(params)
	}
	entry := &Entry{
		Type: TypeIntent, Sequence: i.Sequence, At: stamp(i.At),
		Command:    &Command{Method: e.text(i.Method), Kind: i.Kind, Params: e.json(params), MessageID: i.MessageID, CDPSession: e.text(i.CDPSession), Person: i.Person},
		State:      e.state(i.State, i.Password),
		Verdict:    e.verdict(&i.Verdict, policy.Pre),
		Remembered: e.memory(i.Remembered), AwaitsOutcome: i.AwaitsOutcome,
	}
	return entry
}

// compared returns the fields that the rule behind a block has read.
func compared(v policy.Verdict) map[string]any {
	fields, _ := v.Evidence["fields"].(map[string]any)
	return fields
}

func (e *encoder) memory(m policy.Memory) policy.Memory {
	clean := policy.Memory{}
	for name, r := range m {
		r.Value, r.URL, r.Problem, r.CapturedAt = e.text(r.Value), e.text(r.URL), e.text(r.Problem), stamp(r.CapturedAt)
		if r.Sequence != nil {
			r.Sequence = new(*r.Sequence)
		}
		// A key is a page's text.
		if field, key, keyed := strings.Cut(name, "["); keyed {
			name = field + "[" + e.text(key)
		}
		clean[name] = r
	}
	return clean
}

func (e *encoder) outcome(o Outcome) *Entry {
	e.spare(o.State, nil)
	e.hideForNow(o.State)
	return &Entry{
		Type: TypeOutcome, Sequence: o.Sequence, At: stamp(o.At),
		State: e.state(o.State, false), Verdict: e.verdict(o.Verdict, policy.Post), Error: e.text(o.Error), Unknown: e.text(o.Unknown),
	}
}

func (e *encoder) state(s *State, password bool) *EntryState {
	if s == nil {
		return nil
	}
	password = password || s.Target != nil && s.Target.InputType == "password"
	entry := &EntryState{
		URL: e.text(s.URL), Title: e.text(s.Title), FrameURL: e.text(s.FrameURL), Target: e.target(s.Target), Unguarded: s.Unguarded,
		Fields:   make(map[string]string, len(s.Fields)),
		Viewport: e.json(s.Viewport), TargetID: s.TargetID, CaptureError: e.text(s.CaptureError), ScreenshotAge: s.ScreenshotAge.Milliseconds(),
	}
	// An input's text and its accessibility node can both hold its value.
	if !password {
		entry.Accessibility = e.json(s.Accessibility)
	} else if entry.Target != nil {
		entry.Target.Text = ""
	}
	for name, value := range s.Fields {
		entry.Fields[e.text(name)] = e.text(value)
	}
	if s.Text != nil {
		if e.cleanText == nil || s.Text.Value != e.rawText || e.cleanedBy != e.version() {
			// The page's reader has a bound of its own.
			e.rawText, e.cleanedBy, e.cleanText = s.Text.Value, e.version(), new(e.redactor.text(s.Text.Value))
		}
		entry.Text, entry.Truncated, entry.Unread = e.cleanText, s.Text.Truncated, s.Text.Unread
	}
	return entry
}

// abridge returns s as the journal's next entry stores it.
func (e *encoder) abridge(s *EntryState) *EntryState {
	if s == nil || s.Text == nil {
		return s
	}
	if e.journaled == nil || *e.journaled != *s.Text {
		e.journaled = s.Text
		return s
	}
	s.Text = e.journaled // so that queued entries hold one copy
	short := *s
	short.Text, short.SameText = nil, true
	return &short
}

func (e *encoder) target(t *policy.Target) *Target {
	if t == nil {
		return nil
	}
	entry := &Target{
		TagName: e.text(t.TagName), ID: Nullable(e.text(t.ID)), Text: e.text(t.Text),
		AriaLabel: Nullable(e.text(t.AriaLabel)), Role: Nullable(e.text(t.Role)), Href: Nullable(e.text(t.Href)),
		InputType: Nullable(t.InputType), Label: e.text(t.Label),
		X: t.X, Y: t.Y, Width: t.Width, Height: t.Height, Unresolved: t.Unresolved, Selectors: t.Selectors,
	}
	for _, name := range t.Names {
		entry.Names = append(entry.Names, e.text(name))
	}
	entry.Names = cutTexts(entry.Names)
	return entry
}

func (e *encoder) verdict(v *policy.Verdict, phase policy.Phase) *Verdict {
	if v == nil {
		return nil
	}
	entry := &Verdict{
		Decision: decision(v.Allowed), Reason: e.text(v.Reason), Rule: Nullable(v.Rule), PolicyID: Nullable(v.PolicyID),
		Evidence: make(map[string]jsontext.Value, len(v.Evidence)), Review: e.review(v.Review),
	}
	if !v.Allowed {
		entry.Phase = Nullable(cmp.Or(v.Phase, phase))
	}
	for name, value := range v.Evidence {
		entry.Evidence[e.name(name)] = e.value(value)
	}
	return entry
}

// value returns any Go value as redacted JSON.
func (e *encoder) value(v any) jsontext.Value {
	data, err := json.Marshal(v, lenient)
	if err != nil {
		return unreadable
	}
	return e.json(data)
}
