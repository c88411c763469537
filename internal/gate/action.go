package gate

import (
	"maps"
	"slices"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/input"
	"github.com/statelock/statelock/internal/policy"
)

// An Action is one thing on its way through the gate: an event of a gesture, a request, or a stage of a download.
type Action struct {
	// Of what is no input, Event has only the method and the kind.
	input.Event
	Request  *Request
	Download *Download

	// These are for the record. State, if set, stands in where nothing is observed.
	Params     jsontext.Value
	MessageID  int64
	CDPSession string
	State      *evidence.State
	// Secret is set when Params hold nothing of what is typed.
	Secret bool

	// Run is the same for keys that came with no other command between them.
	Run int64

	// Page is where it is to happen, if anywhere.
	Page Page
	// Check, if set, has the last word on the policy's verdict, before any review or reservation.
	Check func(policy.Verdict) policy.Verdict
	// Release makes it happen, and reports whether the page got it.
	Release func() bool
	// Paused is set when the page waits for the result, and so cannot be read for the record of a block until then.
	Paused bool
	// Declined has the session go on after a block, whatever on_violation says.
	Declined bool
	// ByAgentCode is set on what a page's guard has caught the agent's code at.
	ByAgentCode bool

	// The gate sets these. Sequence stays 0 if the action gets no record.
	Seen     *Observation
	Verdict  policy.Verdict
	Sequence int
	// Row is the text of the table row or list item around the target, if it waits for reviewers.
	Row string
	// Person is whose action it is, if it waits for reviewers and is not the agent's.
	Person *Person
	// StillDown is where a button stays down because the action, its release, was refused.
	StillDown Page

	gesture   *gesture
	standing  input.State
	keyDown   *gesture
	clearance *clearance
	plan      *Plan
	inquiry   *inquiry
	// unrecorded reports, if set, whether the action needs no record of its own once it is allowed.
	unrecorded func() bool
	// reviewed is set, with the picture that reviewers saw, until the action has its record.
	reviewed *[]byte

	// The lock's questions set these while the action is being released. The gate's mu guards the first two.
	seenAgain  *Observation
	denied     bool
	questioned atomic.Bool
}

// A Result says what became of an action.
type Result int

// The results. Only with Released has the action's Release been called.
const (
	// Ended means that the session has, and the agent is told so by other means.
	Ended Result = iota
	Released
	// Refused means that it was blocked, and the session goes on.
	Refused
	// LeftOut means that it did not happen, which is no violation.
	LeftOut
	PageGone
)

// Questioned reports whether a page has asked about the input, and so has got it.
func (a *Action) Questioned() bool { return a.questioned.Load() }

// judgeBy puts the action to a policy.
func (a *Action) judgeBy(agent *policy.Agent, seen policy.Observation, memory policy.Memory) policy.Verdict {
	switch {
	case a.Request != nil:
		return agent.Request(a.Request.Request, seen, memory)
	case a.Download != nil:
		if v := agent.Download(a.Download.Download); !v.Allowed || a.plan == nil {
			return v
		}
		return agent.Before(a.Action, seen, memory).Undeferred()
	}
	return agent.Before(a.Action, seen, memory)
}

// explainBy is judgeBy for every rule by itself.
func (a *Action) explainBy(agent *policy.Agent, seen policy.Observation, memory policy.Memory) []policy.Finding {
	switch {
	case a.Request != nil:
		return agent.ExplainRequest(a.Request.Request, seen, memory)
	case a.Download != nil && a.plan == nil:
		return agent.ExplainDownload(a.Download.Download)
	case a.Download != nil:
		ofFile := func(f policy.Finding) bool { return f.Rule() == "restrict_downloads" }
		return append(agent.ExplainDownload(a.Download.Download), slices.DeleteFunc(agent.ExplainBefore(a.Action, seen, memory), ofFile)...)
	}
	return agent.ExplainBefore(a.Action, seen, memory)
}

// Shown returns the page that the action's rules read, or nil.
func (a *Action) Shown() *Observation {
	if a.Request != nil {
		return a.Request.Cause
	}
	return a.Seen
}

func (a *Action) facts() policy.Observation {
	if seen := a.Shown(); seen != nil {
		return seen.Observation
	} else if a.Download != nil {
		return a.Download.lostPage()
	}
	return policy.Observation{}
}

// place returns how the action's page stands now.
func (a *Action) place() Place {
	if page := a.page(); page != nil {
		return page.Place()
	}
	return Place{}
}

// page returns the frame that holds the action's target, as far as that is known.
func (a *Action) page() Page {
	if a.Seen != nil {
		return a.Seen.Page
	}
	return a.Page
}

func (g *Gate) intent(a *Action) evidence.Intent {
	intent := evidence.Intent{
		Method: a.Method, Kind: a.Kind, Params: a.Params, MessageID: a.MessageID, CDPSession: a.CDPSession,
		Person: g.Control.Person(), State: a.State, Verdict: a.Verdict, Remembered: g.Memory.Recall().ForRecord(a.Verdict),
	}
	if a.Seen != nil {
		intent.State = g.state(a.Seen)
	} else if a.State == nil && a.Page != nil && a.Verdict.Allowed {
		place := a.place()
		intent.State = &evidence.State{URL: place.URL, TargetID: place.Tab}
	}
	// What cannot be seen may be a password field, and so may one that was not watched.
	typed := a.Kind == evidence.KindKeyboard || a.Kind == evidence.KindText
	intent.Password = typed && !a.Secret && (a.Seen == nil || a.Seen.Password || a.Seen.Unguarded)
	return intent
}

// state returns what the record keeps of an observation.
func (g *Gate) state(seen *Observation) *evidence.State {
	top := seen.Documents[0]
	state := &evidence.State{URL: top.URL, Title: top.Title, Target: seen.Target, TargetID: seen.Place.Tab, ScreenshotAge: seen.pictureAge, Entered: seen.Entered, Fields: map[string]string{}}
	if inner := seen.Documents[1:]; len(inner) > 0 {
		state.FrameURL = inner[len(inner)-1].URL
	}
	// The outermost document has the last word, as it has with rules.
	for _, doc := range slices.Backward(seen.Documents) {
		maps.Copy(state.Fields, g.Policy.Fields(doc))
		if doc.Text != nil {
			state.Text = doc.Text
		}
	}
	return state
}
