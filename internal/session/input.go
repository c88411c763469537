package session

import (
	"cmp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/page"
	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/policy"
)

// An action is one input, or one change by code, on its way through the gate.
type action struct {
	policy.Action
	method, kind string
	params       jsontext.Value
	aim          page.Aim
	// text is what the action types.
	text string
	// secret is set in place of text if that has placeholders.
	secret *injection
	// presses is set when it begins an activation, and releases when it ends one that another began.
	presses, releases bool
	// passive is set when it only moves the pointer or the page.
	passive bool
	// scripted is set when it stands for a click by agent code, whose element it must hit.
	scripted bool
	// char is set for the event that gives a key's character apart from its press.
	char bool
	// inquiry makes the calls of its rules, once it has been examined.
	inquiry *inquiry

	target *page.Target
	// command is nil for an action of Statelock's own making.
	command *command
	// frame and answer, if set, stand in for the target's top frame and for relaying the browser's answer.
	frame  *page.Frame
	answer func(cdp.Message)

	// questioned is set once a page has asked about the input, and so has got it.
	questioned atomic.Bool

	// The session's mu guards these while the action is the session's acting one.
	sight *page.Sight
	// denied is set when the lock kept the input from the page.
	denied bool
	// optional is set when the action is left out, with no violation, if it may not happen.
	optional bool
}

// inputParams holds what matters of the parameters of every Input command.
type inputParams struct {
	Type      string       `json:"type"`
	X         float64      `json:"x"`
	Y         float64      `json:"y"`
	Touches   []page.Point `json:"touchPoints"`
	Key       string       `json:"key"`
	Code      string       `json:"code"`
	KeyCode   int          `json:"windowsVirtualKeyCode"`
	Text      string       `json:"text"`
	Plain     string       `json:"unmodifiedText"`
	Modifiers int          `json:"modifiers"`
	Taps      int          `json:"tapCount"`
	Data      struct {
		Files []string `json:"files"`
	} `json:"data"`
}

const (
	altKey     = 1
	controlKey = 2
	shiftKey   = 8
)

func (s *session) input(c *command) {
	var p inputParams
	if !s.decode(c, &p) || !s.onPage(c) {
		return
	}
	if p.Taps > 1 {
		s.decline(c, "each tap is judged by itself; send them one at a time")
		return
	}
	a := newAction(c.Method, p)
	a.params, a.target, a.command = c.Params, c.target, c
	if s.dragFiles(a, p.Data.Files) && s.takesIn(a) {
		s.actions.add(func() { s.enter(a, p) })
	}
}

// newAction says what an Input command would do. Chromium refuses a type that is not named here.
func newAction(method string, p inputParams) *action {
	a := &action{method: method, kind: evidence.KindMouse, aim: page.Aim{Point: &page.Point{X: p.X, Y: p.Y}}}
	switch method {
	case "Input.dispatchKeyEvent":
		a.describeKey(p)
		return a
	case "Input.insertText", "Input.imeSetComposition":
		a.kind, a.aim, a.text = evidence.KindText, page.Aim{}, p.Text
		// Chromium submits a form for a line break that is inserted alone.
		if p.Text == "\n" || p.Text == "\r" {
			a.aim.Key, a.Activation, a.Commit, a.presses = "Enter", true, true, true
		}
		return a
	case "Input.dispatchTouchEvent":
		a.kind, a.aim.Point = evidence.KindTouch, nil
		if len(p.Touches) > 0 {
			a.aim.Point = &p.Touches[len(p.Touches)-1]
		}
	case "Input.dispatchDragEvent":
		a.kind = evidence.KindDrag
	case "Input.synthesizeTapGesture":
		a.kind, p.Type = evidence.KindTouch, "tap"
	case "Input.synthesizeScrollGesture", "Input.synthesizePinchGesture":
		a.kind, p.Type = evidence.KindTouch, ""
	}
	switch p.Type {
	case "mousePressed", "touchStart":
		a.Activation, a.presses = true, true
	case "mouseReleased", "touchEnd":
		a.Activation, a.Commit, a.releases = true, true, true
	case "tap", "drop":
		a.Activation, a.Commit, a.presses = true, true, true
	default:
		a.passive = true
	}
	return a
}

// describeKey goes by every parameter that names a key, since a page may heed any of them.
func (a *action) describeKey(p inputParams) {
	a.kind, a.text, a.KeyUp = evidence.KindKeyboard, p.Text, p.Type == "keyUp"
	a.Key = cmp.Or(p.Key, p.Text, p.Code)
	a.OtherNames = [3]string{p.Code, p.Text}
	// In a char event the number is the character's.
	if p.Type != "char" {
		a.OtherNames[2] = keyWithCode(p.KeyCode)
	}
	if a.KeyUp || p.Type == "rawKeyDown" {
		a.text = ""
	}
	switch {
	case p.Key == "Enter", p.Code == "Enter", p.Code == "NumpadEnter", p.KeyCode == 13, strings.ContainsAny(p.Text, "\r\n"):
		a.Key, a.Activation, a.Commit = "Enter", true, a.KeyUp
	case p.Key == " ", p.Code == "Space", p.KeyCode == 32, p.Text == " ":
		a.Key, a.Activation, a.Commit, a.releases = " ", true, a.KeyUp, a.KeyUp
	}
	a.aim, a.char = page.Aim{Key: a.Key}, p.Type == "char"
	a.Shortcut = p.Modifiers&^shiftKey != 0 && !a.KeyUp && !slices.Contains([]string{"Control", "Alt", "AltGraph", "Meta", "Shift"}, a.Key)
	shortcut := altKey
	if runtime.GOOS == "darwin" {
		shortcut |= controlKey
	}
	if p.Modifiers&^shiftKey == shortcut && !a.KeyUp && !a.Activation {
		a.aim.AccessKey, a.Activation, a.Commit = cmp.Or(p.Plain, a.Key), true, true
	}
	a.presses = a.Activation && !a.KeyUp
}

var keyCodes = map[int]string{
	8: "Backspace", 9: "Tab", 27: "Escape", 33: "PageUp", 34: "PageDown", 35: "End", 36: "Home",
	37: "ArrowLeft", 38: "ArrowUp", 39: "ArrowRight", 40: "ArrowDown", 45: "Insert", 46: "Delete",
}

// keyWithCode names the key that a page sees in event.keyCode.
func keyWithCode(code int) string {
	switch {
	case code >= '0' && code <= '9', code >= 'A' && code <= 'Z':
		return string(rune(code))
	case code >= 112 && code <= 135:
		return "F" + strconv.Itoa(code-111)
	}
	return keyCodes[code]
}

func (a *action) intent() evidence.Intent {
	intent := evidence.Intent{Method: a.method, Kind: a.kind, Params: a.params}
	if a.command != nil {
		intent.MessageID, intent.CDPSession = a.command.ID, a.command.Session
	}
	// What cannot be seen may be a password field.
	typed := a.kind == evidence.KindKeyboard || a.kind == evidence.KindText
	intent.Password = typed && a.secret == nil && (a.sight == nil || a.sight.Password)
	return intent
}
