package audit

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/evidence/scrub"
	"github.com/statelock/statelock/internal/input"
	"github.com/statelock/statelock/internal/policy"
)

// maxRequests is the most allowed requests that a step lists.
const maxRequests = 50

// A Step is what a person would call one action: a click, with its move, press and release, or a run of typing.
type Step struct {
	Sequences []int     `json:"sequences"`
	At        time.Time `json:"at"`
	Summary   string    `json:"summary"`
	Result    string    `json:"result"`
	// Unknown says why the result is, where the session could record that.
	Unknown string `json:"outcome_unknown,omitzero"`
	// Method and Params are those of its last CDP command.
	Method string         `json:"method"`
	Params jsontext.Value `json:"params,omitzero"`

	URL    string  `json:"url"`
	Title  string  `json:"title"`
	Target *Target `json:"target,omitzero"`
	// Unguarded is set if the agent could have changed the page unnoticed. Only an answer of the site's then confirms the step.
	Unguarded bool `json:"unguarded,omitzero"`
	// Person is who had control, if the agent did not.
	Person string `json:"person,omitzero"`
	// Typed is the text that it typed, unless that is Hidden from the record.
	Typed  string `json:"typed,omitzero"`
	Hidden bool   `json:"typed_hidden,omitzero"`
	// Outline is where to mark the target in the screenshot.
	Outline     *Box              `json:"outline,omitzero"`
	Fields      map[string]string `json:"fields"`
	FieldsAfter map[string]string `json:"fields_after,omitzero"`
	Remembered  policy.Memory     `json:"remembered"`

	Verdict     *Verdict `json:"verdict,omitzero"`
	PostVerdict *Verdict `json:"post_verdict,omitzero"`
	// Shadow holds what policies with mode: shadow would have blocked.
	Shadow []Verdict `json:"shadow"`
	Review *Review   `json:"review,omitzero"`

	Requests     []Request `json:"requests"`
	MoreRequests int       `json:"more_requests,omitzero"`
	// Screenshots holds the files that there are of "before", "review" and "after".
	Screenshots map[string]string `json:"screenshots"`
	// ScreenshotAge is how many milliseconds before the step its "before" was begun, if it was not taken for it.
	ScreenshotAge int64 `json:"screenshot_age_ms,omitzero"`

	gesture     gesture
	keys        string
	awaits, end bool
	// refused is set if it came to nothing because its request was refused.
	refused bool
	// answered is the result that the answers to its operations give it, if any.
	answered string
	// lost is set if an operation of its own, or a request that a rule read, got no answer.
	lost bool
	// missed holds its operations that were refused or turned down, and not confirmed since.
	missed []string
	// judged is when its post-conditions were.
	judged time.Time
}

// Unconfirmed reports whether the page got the step, and it is not known to have had the intended effect.
func (s *Step) Unconfirmed() bool { return s.Result == Failed || s.Result == Unknown }

// A gesture is what one input is part of. A move may become part of any.
type gesture string

const (
	move   gesture = "Move to"
	click  gesture = "Click"
	tap    gesture = "Tap"
	scroll gesture = "Scroll"
	drag   gesture = "Drag"
	typing gesture = "Type into"
	enter  gesture = "Press Enter in"
)

var takeoverSteps = map[string]string{
	evidence.MethodHelp: "The agent asks for help", evidence.MethodNoHelp: "Nobody helps", evidence.MethodTakeOver: "A person takes control",
	evidence.MethodDialog: "A person answers a dialog", evidence.MethodHandBack: "A person hands back",
}

// stoppers says what is behind each rule that stops a session from outside.
var stoppers = map[string]string{"ended_by_reviewer": "A reviewer", "key_revoked": "A revoked key"}

// endingOf returns Stopped or CutOff for the record of such an end. It goes by
// the verdict too, since an agent can send a command of any name.
func endingOf(a *evidence.Entry) string {
	switch {
	case a.Verdict == nil:
	case a.Method == "Statelock.cutOff" && !a.Verdict.Blocks():
		return CutOff
	case a.Method == "Statelock.endSession" && stoppers[string(a.Verdict.Rule)] != "":
		return Stopped
	}
	return ""
}

// gestureOf returns "" for what is no input. ends is set on a gesture's last event.
func gestureOf(a *evidence.Entry, p evidence.Params) (g gesture, ends bool) {
	e := input.Recorded(a.Method, a.Params)
	switch {
	case p.Type == "mouseMoved":
		return move, false
	case p.Type == "mouseWheel", strings.HasSuffix(a.Method, "ScrollGesture"):
		return scroll, false
	case a.Kind == evidence.KindMouse:
		return click, e.Commit
	case a.Kind == evidence.KindTouch:
		return tap, e.Part != input.Down && p.Type != "touchMove"
	case a.Kind == evidence.KindDrag:
		return drag, e.Commit
	case a.Kind == evidence.KindKeyboard && e.Key == "Enter":
		return enter, e.Commit
	case a.Kind == evidence.KindKeyboard, a.Kind == evidence.KindText:
		return typing, false
	}
	return "", true
}

// takes reports whether an input goes on with the step.
func (s *Step) takes(g gesture, a *evidence.Entry, p evidence.Params) bool {
	switch {
	case s.end, s.Person != a.Person:
		return false
	case s.gesture == move, s.gesture == click && g == move:
		return true
	case g == typing && s.gesture == typing && p.Type != "keyUp" && s.Target != nil && a.State != nil && a.State.Target != nil:
		return s.Target.Box == boxOf(a.State.Target) && s.URL == a.State.URL
	}
	return s.gesture == g
}

func (s *Step) add(g gesture, a *evidence.Entry, p evidence.Params) {
	first := len(s.Sequences) == 0 || s.gesture == move
	s.Sequences, s.Method, s.Params = append(s.Sequences, a.Sequence), a.Method, a.Params
	s.awaits, s.Remembered = s.awaits || a.AwaitsOutcome, a.Remembered
	if first {
		s.At, s.gesture, s.Person = a.At, g, a.Person
	}
	// The page may have moved on by the time that a key is let go.
	if st := a.State; st != nil && (first || a.Verdict.Blocks()) {
		s.URL, s.Title, s.Target, s.Fields, s.Outline = st.URL, st.Title, showTarget(st), st.Fields, outline(st, p)
		s.Unguarded, s.ScreenshotAge = st.Unguarded, max(s.ScreenshotAge, st.ScreenshotAge)
	}
	if v := a.Verdict; v != nil {
		review := showReview(v.Reviewed())
		if first || v.Blocks() || review != nil {
			s.Verdict = showVerdict(v)
		}
		s.Review, s.end = cmp.Or(review, s.Review), v.Blocks()
		s.addShadow(v)
	}
	s.noteTyping(a, p)
	s.Summary = s.summary(a, p)
}

// outline falls back on the pointer for a target in an iframe, whose box is not in the screenshot's coordinates.
func outline(st *evidence.EntryState, p evidence.Params) *Box {
	const reach = 12
	if st.Target != nil && st.FrameURL == "" {
		return new(boxOf(st.Target))
	} else if p.X != 0 || p.Y != 0 {
		return &Box{p.X - reach, p.Y - reach, 2 * reach, 2 * reach}
	}
	return nil
}

func (s *Step) summary(a *evidence.Entry, p evidence.Params) string {
	switch {
	case s.gesture == scroll:
		return string(scroll)
	case s.gesture == typing && s.keys == "" && !s.Hidden && p.Key != "" && p.Key != scrub.Secret:
		return fmt.Sprintf("Press %.20s in %s", p.Key, s.Target.name(false))
	case s.gesture != "":
		return string(s.gesture) + " " + s.Target.name(s.gesture != typing && s.gesture != enter)
	case a.Kind == evidence.KindUpload:
		return "Upload"
	case a.Kind == evidence.KindDownload:
		return "Download"
	case a.Method == "Statelock.formChange" && a.Kind == evidence.KindSynthetic:
		return s.Target.change()
	case a.Method == "Statelock.guard":
		return "Code acts in the page"
	case a.Method == evidence.MethodReload && !a.Verdict.Blocks():
		return "Reloaded policies come into force"
	case a.Method == evidence.MethodDisconnect && !a.Verdict.Blocks():
		return "The connection ends, and the session is kept alive"
	case takeoverSteps[a.Method] != "" && !a.Verdict.Blocks():
		return strings.Replace(takeoverSteps[a.Method], "A person", cmp.Or(a.Person, "A person"), 1)
	case a.Method == evidence.MethodDismiss && !a.Verdict.Blocks():
		return "An open dialog is dismissed"
	case a.Method == evidence.MethodReconnect && !a.Verdict.Blocks():
		return "The agent connects again"
	case endingOf(a) == CutOff && string(a.Params) == `{"cause":"reload"}`:
		return "A reload ends the session"
	case endingOf(a) == CutOff:
		return "A limit or a fault ends the session"
	case endingOf(a) == Stopped:
		return stoppers[string(a.Verdict.Rule)] + " ends the session"
	case failedAnswer(a):
		return "The answer to " + requestSummary(p.Method, p.URL)
	case p.URL != "":
		return requestSummary(cmp.Or(p.Method, "Open"), p.URL)
	}
	return a.Method
}

func requestSummary(method, url string) string { return fmt.Sprintf("%.20s %.200s", method, url) }

func (s *Step) finish(o *evidence.Entry) {
	if s.PostVerdict = showVerdict(o.Verdict); o.Verdict != nil {
		s.addShadow(o.Verdict)
	}
	if o.State != nil {
		s.FieldsAfter = o.State.Fields
	}
	s.judged = o.At
	s.awaits, s.Unknown, s.refused = false, o.Unknown, o.Verdict.Blocks() && string(o.Verdict.Phase) == string(policy.Pre)
}

func (s *Step) addShadow(v *evidence.Verdict) {
	for _, block := range v.Shadow() {
		s.Shadow = append(s.Shadow, showShadow(&block))
	}
}

// failedAnswer reports whether a record is of an answer that failed a post-condition. An agent can send a command of that name too.
func failedAnswer(a *evidence.Entry) bool {
	return a.Method == evidence.MethodResponse && a.Verdict.Blocks() && string(a.Verdict.Phase) == string(policy.Post)
}

func (s *Step) addRequest(r Request) {
	if len(s.Requests) < maxRequests || (r.Decision == evidence.Block || r.Outcome != "") && len(s.Requests) < 2*maxRequests || r.Outcome == Unknown {
		s.Requests = append(s.Requests, r)
	} else {
		s.MoreRequests++
	}
}

func (s *Step) findScreenshots(dir fs.FS) {
	s.Screenshots = map[string]string{}
	for _, sequence := range s.Sequences {
		files, _ := fs.ReadDir(dir, evidence.ActionDir(sequence))
		for _, file := range files {
			name := file.Name()
			when, known := map[string]string{"screenshot": "before", "review-screenshot": "review", "post-screenshot": "after"}[strings.TrimSuffix(name, path.Ext(name))]
			if known && (s.Screenshots[when] == "" || when == "after") {
				s.Screenshots[when] = path.Join(evidence.ActionDir(sequence), name)
			}
		}
	}
}

// Values returns every value that the step read or compared, by name. One that it changed is also there as "after.NAME".
func (s *Step) Values() map[string]string {
	values := map[string]string{}
	for name, r := range s.Remembered {
		values["remembered."+name] = r.Value
	}
	for name, text := range s.Fields {
		if text != "" {
			values[name] = text
		}
	}
	var fields []map[string]any
	for _, v := range s.Verdicts() {
		fields = append(fields, v.Evidence.Fields)
	}
	for _, r := range s.Requests {
		fields = append(fields, r.Fields)
	}
	for _, named := range fields {
		for name, value := range named {
			if value != nil && value != "" {
				values[name] = fmt.Sprint(value)
			}
		}
	}
	for name, text := range s.FieldsAfter {
		if text != values[name] {
			values["after."+name] = text
		}
	}
	return values
}

// Verdicts returns all the step's verdicts, with those of shadow policies and of the rules that asked for its review.
func (s *Step) Verdicts() []Verdict {
	var all []Verdict
	for _, v := range []*Verdict{s.Verdict, s.PostVerdict} {
		if v != nil {
			all = append(all, *v)
		}
	}
	if s.Review != nil {
		all = append(all, s.Review.Failures...)
	}
	return append(all, s.Shadow...)
}

// Reviewers names those who decided on the step.
func (s *Step) Reviewers() []string {
	names := map[string]bool{}
	if s.Review != nil {
		names[s.Review.ReviewerID] = true
		for _, vote := range s.Review.Votes {
			names[vote.ReviewerID] = true
		}
	}
	delete(names, "")
	return slices.Sorted(maps.Keys(names))
}

// A builder gathers actions into steps.
type builder struct {
	steps      []*Step
	bySequence map[int]*Step
	// input is the last step of input. The record of a request may come in the middle of one.
	input *Step
	// ended is Stopped, CutOff or Blocked once an action says so.
	ended string
	// answers holds those to requests, by their numbers.
	answers map[int]*evidence.Entry
	task    evidence.Entry
}

func (b *builder) add(a *evidence.Entry) {
	switch a.Type {
	case evidence.TypeTask:
		b.task = *a
		return
	case evidence.TypeAnswer:
		b.answers[a.Request] = a
		return
	case evidence.TypeOutcome:
		if step := b.bySequence[a.Sequence]; step != nil {
			step.finish(a)
		}
		return
	}
	b.ended = cmp.Or(b.ended, endingOf(a))
	p := evidence.ReadParams(a.Params)
	if failedAnswer(a) {
		b.fail(a, p)
		return
	}
	g, ends := gestureOf(a, p)
	step := b.input
	if g == "" || step == nil || !step.takes(g, a, p) {
		step = &Step{}
		b.steps = append(b.steps, step)
	}
	if g != "" {
		b.input = step
	}
	step.add(g, a, p)
	step.end, b.bySequence[a.Sequence] = step.end || ends, step
}

// fail puts an answer that failed down to the step that sent its request, or else makes it a step.
func (b *builder) fail(a *evidence.Entry, p evidence.Params) {
	step := b.bySequence[p.Action]
	if step == nil {
		step = &Step{Sequences: []int{a.Sequence}, At: a.At, Method: a.Method, Params: a.Params}
		step.Summary, b.steps = step.summary(a, p), append(b.steps, step)
	}
	if step.PostVerdict, step.answered = showVerdict(a.Verdict), Failed; p.Status == 0 {
		step.answered = Unknown
	}
	b.bySequence[a.Sequence], b.ended = step, cmp.Or(b.ended, Blocked)
}
