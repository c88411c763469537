// Package evidence keeps the record of what each session did.
//
// A session's journal is the source of truth: an action's [Intent] and its
// [Outcome] are appended to it, redacted, and never rewritten. The
// action-NNNN/context.json files show the same entries to people and tools,
// and are written in the background. All of it is committed to the session's
// signed log, and each session to the server's. Start at [Open] to write, and at
// [Entries], [Records] or [Requests] to read.
package evidence

import (
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/statelock/statelock/internal/policy"
)

// The kinds of action, as Intent.Kind spells them.
const (
	KindMouse     = "mouse"     // mouse events, the wheel, and touches emulated from them
	KindKeyboard  = "keyboard"  // key events
	KindText      = "text"      // inserted text and IME composition
	KindTouch     = "touch"     // touch events and tap, scroll and pinch gestures
	KindDrag      = "drag"      // drag and drop
	KindProtocol  = "protocol"  // a CDP command that was refused or declined
	KindSynthetic = "synthetic" // something that code did in the page
)

// The kinds of action that move a file.
const (
	KindUpload   = "file_upload" // files put into a file input
	KindDownload = "download"    // a stage of a download
)

// Who started a request, as Request.InitiatedBy spells it.
const (
	BySite            = "site"
	ByAgentCode       = "agent_code"
	ByAgentNavigation = "agent_navigation"
	ByStatelock       = "statelock_request"
	ByUnknown         = "unknown"
)

// An Identity says whose session it is. It is stored without redaction.
type Identity struct {
	SessionID, AgentID, TenantID string
}

// A State is what a tab showed at one moment. Any part may be missing.
type State struct {
	URL, Title    string
	Target        *policy.Target
	Text          *policy.Text
	Fields        map[string]string
	Accessibility jsontext.Value
	CaptureError  string
	// Entered holds the values of card and code fields that the rest may repeat. They are not stored.
	Entered []string
	// FrameURL is the address of the iframe that holds the target, to which its box is relative.
	FrameURL string
	// ScreenshotAge is how long before the action its screenshot was begun, if it was not taken for it.
	ScreenshotAge time.Duration
	// Unguarded is set if the agent could have changed the page, and so its screenshots, unnoticed.
	Unguarded bool
	// TargetID is the tab's CDP target.
	TargetID string
	// Viewport is the tab's layout metrics.
	Viewport jsontext.Value
}

// An Intent is an action as it was judged, before the browser got it.
type Intent struct {
	// Sequence numbers a session's actions from 1.
	Sequence     int
	Method, Kind string
	Params       jsontext.Value
	// At is when State was read. Zero means now.
	At         time.Time
	State      *State
	Remembered policy.Memory
	Verdict    policy.Verdict
	// AwaitsOutcome is set when post-conditions will judge the action.
	AwaitsOutcome bool
	// Password is set when the input goes to a password field, so that nothing
	// is stored that tells what was typed.
	Password bool
	// Person is who had control, if the agent did not.
	Person string
	// MessageID and CDPSession identify the agent's command, if there was one.
	MessageID  int64
	CDPSession string
}

// An Outcome is what followed a released action.
type Outcome struct {
	Sequence int
	// At is when the page was judged. Zero means now.
	At time.Time
	// State is the page afterwards, or nil.
	State *State
	// Verdict is that of the post-conditions, or nil.
	Verdict *policy.Verdict
	// Unknown says, if so, why it is not known what the site made of the action.
	Unknown string
	// Error is the browser's error, if it gave one.
	Error string
}

// A Shot says when a screenshot was taken.
type Shot int

// The screenshots of an action.
const (
	Before Shot = iota
	After
	// Reviewed is the page as a reviewer saw it.
	Reviewed
)

func (s Shot) file() string {
	if s == Reviewed {
		return ReviewScreenshot
	}
	if s == After {
		return "post-screenshot.jpg"
	}
	return "screenshot.jpg"
}

// A Request is one request that the browser made or tried to make.
type Request struct {
	// At is when it was seen. Zero means now.
	At           time.Time
	Method, URL  string
	ResourceType string
	// PageURL and TargetID name the page that sent it, where known.
	PageURL, TargetID string
	// Governed is set when a policy covers that page.
	Governed bool
	// InitiatedBy is one of the By constants. Empty means ByUnknown.
	InitiatedBy string
	// InitiatorType is Chromium's word for the cause, such as "script".
	InitiatorType string
	// Frames is the stack of the script that sent it, innermost first.
	Frames []Frame
	// Blocked is set when it was not sent; Rule, Reason and PolicyID say why.
	Blocked                bool
	Rule, Reason, PolicyID string
	// Fields holds the values that rules read, by their fields' names.
	Fields  map[string]any
	Summary policy.Summary
	// Remembered holds the remembered values that they read.
	Remembered policy.Memory
	// Person is who had control, if the agent did not. Confirmed is set if they were asked, and agreed.
	Person    string
	Confirmed bool
	// Sequence is the action that caused it, or 0.
	Sequence int
}

// MethodResponse is that of the record of an answer that failed a post-condition.
const MethodResponse = "Statelock.response"

// An Answer is what came of a request that was stored before it left.
type Answer struct {
	// Request is the number that Send gave. Failure says why Status is 0.
	Request, Status int
	Failure         string
	// Verdict is that of its post-conditions, or nil, and Shadow holds those that failed in shadow policies.
	Verdict *policy.Verdict
	Shadow  []policy.Verdict
	// Fields holds what rules read of it.
	Fields map[string]any
	// Rejected is set if rejected_when held, and RejectedCalls lists the calls of a batch for which it did.
	Rejected      bool
	RejectedCalls []int
}

// IsWrite reports whether a request with that method is meant to change something.
func IsWrite(method string) bool {
	return !slices.Contains([]string{"GET", "HEAD", "OPTIONS", "CONNECT"}, method)
}

// Matters reports whether a request is a write or a page load, without which an action has not happened.
func (r Request) Matters() bool { return IsWrite(r.Method) || r.ResourceType == "Document" }

// With returns the request with the verdict on it.
func (r Request) With(v policy.Verdict) Request {
	if !v.Allowed {
		r.Blocked, r.Rule, r.Reason, r.PolicyID = true, v.Rule, v.Reason, v.PolicyID
	}
	r.Fields, r.Summary, r.Remembered = v.Parameters, v.Summary, v.Remembered
	return r
}

// A Frame is one call in a script's stack.
type Frame struct {
	Function string `json:"function"`
	Line     int    `json:"line"`
	URL      string `json:"url"`
}

// The methods of the records that say when a session which is kept alive had no agent, and what was done for the next.
const (
	MethodDisconnect = "Statelock.disconnected"
	MethodReconnect  = "Statelock.reconnected"
	MethodDismiss    = "Statelock.dismissedDialog"
)

// The methods of the records of a takeover. Their verdicts' reasons say what happened.
const (
	MethodHelp     = "Statelock.askForHelp"
	MethodNoHelp   = "Statelock.noHelp"
	MethodTakeOver = "Statelock.takeOver"
	MethodDialog   = "Statelock.answerDialog"
	MethodHandBack = "Statelock.handBack"
)
