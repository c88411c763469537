// Package input turns CDP input commands into gestures: a click, a key stroke, a tap, a drop.
// It is the only place that knows that a press and a release belong together, and it
// is pure: it has no browser, no clock and no goroutine. Start at [Parse] and [Tracker].
package input

import (
	"cmp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/policy"
)

// The methods of the input that Statelock itself sends.
const (
	MouseMethod = "Input.dispatchMouseEvent"
	KeyMethod   = "Input.dispatchKeyEvent"
	TextMethod  = "Input.insertText"
)

// An Event is one input command, by what it would do.
type Event struct {
	policy.Action
	Method, Kind string
	Part         Part
	Aim          Aim
	// Tab is the id of the tab that gets it.
	Tab string
	// Text is what it types.
	Text string
	// Spells is set if it types characters, or goes with an event that does.
	Spells bool
}

// A Part says where in its gesture an event stands.
type Part int

// The parts. A key's character may come with its Down, or as a Char of its own.
const (
	Move Part = iota // It only moves the pointer or the page.
	Whole
	Down
	Char
	Up
)

// An Aim says where an event goes. Without a Point it goes to the focus.
type Aim struct {
	Point     *Point `json:"point,omitempty"`
	Key       string `json:"key,omitempty"`
	AccessKey string `json:"accessKey,omitempty"`
	// Asked aims at the event about which the page is asking.
	Asked bool `json:"asked,omitzero"`
	// Chosen aims at the file input that was last looked up.
	Chosen bool `json:"chosen,omitzero"`
}

// A Point is a place in a frame's viewport, in CSS pixels.
type Point struct {
	X float64 `json:"x"`
	Y float64 `json:"y"`
}

// Params holds what matters of the parameters of every Input command.
type Params struct {
	Point
	Type      string  `json:"type"`
	Touches   []Point `json:"touchPoints"`
	Key       string  `json:"key"`
	Code      string  `json:"code"`
	KeyCode   int     `json:"windowsVirtualKeyCode"`
	Text      string  `json:"text"`
	Plain     string  `json:"unmodifiedText"`
	Modifiers int     `json:"modifiers"`
	Taps      int     `json:"tapCount"`
	Data      struct {
		Files []string `json:"files"`
	} `json:"data"`
}

// Presses reports whether the event begins an activation.
func (e *Event) Presses() bool { return e.Activation && e.Part != Up && !e.Aim.Asked }

// PageDecides reports whether the event is an activation only on some elements.
func (e *Event) PageDecides() bool { return e.Key == " " || e.Aim.AccessKey != "" }

// Completed returns what the post-conditions of an event are chosen for. Most pages act on the
// press of Enter, so the page before that chooses them, for the whole key stroke.
func (e *Event) Completed() policy.Action {
	if e.Key == "Enter" && e.Part != Up {
		return policy.Action{Activation: true, Commit: true, Key: e.Key, KeyUp: true}
	}
	return e.Action
}

// Parse says what an Input command would do. Chromium refuses a type that is not named here.
func Parse(method string, p Params) Event {
	e := Event{Method: method, Kind: evidence.KindMouse, Aim: Aim{Point: &p.Point}}
	switch method {
	case KeyMethod:
		return parseKey(method, p)
	case TextMethod, "Input.imeSetComposition":
		e = Event{Method: method, Kind: evidence.KindText, Part: Whole, Text: p.Text}
		// Chromium submits a form for a line break that is inserted alone.
		if p.Text == "\n" || p.Text == "\r" {
			e.Aim.Key, e.Activation, e.Commit = "Enter", true, true
		}
		e.Spells = method == TextMethod && !e.Activation
		return e
	case "Input.dispatchTouchEvent":
		e.Kind, e.Aim.Point = evidence.KindTouch, nil
		if len(p.Touches) > 0 {
			e.Aim.Point = &p.Touches[len(p.Touches)-1]
		}
	case "Input.dispatchDragEvent":
		e.Kind = evidence.KindDrag
	case "Input.synthesizeTapGesture":
		e.Kind, p.Type = evidence.KindTouch, "tap"
	case "Input.synthesizeScrollGesture", "Input.synthesizePinchGesture":
		e.Kind, p.Type = evidence.KindTouch, ""
	}
	e.Part = pointerParts[p.Type]
	e.Activation, e.Commit = e.Part != Move, e.Part == Up || e.Part == Whole
	return e
}

// Upload returns the event of putting files, which the caller lists, into a file input.
func Upload() Event {
	act := policy.Action{Activation: true, Upload: &policy.Upload{}}
	return Event{Action: act, Method: "DOM.setFileInputFiles", Kind: evidence.KindUpload, Part: Whole, Aim: Aim{Chosen: true}}
}

// Recorded is Parse for the parameters in a record. What was typed into a password
// field is stored as text, whatever its type, so a member that does not fit is left out.
func Recorded(method string, params []byte) Event {
	var p Params
	_ = json.Unmarshal(params, &p, jsonv1.ReportErrorsWithLegacySemantics(true), jsontext.AllowDuplicateNames(true))
	return Parse(method, p)
}

var (
	pointerParts = map[string]Part{"mousePressed": Down, "touchStart": Down, "mouseReleased": Up, "touchEnd": Up, "tap": Whole, "drop": Whole}
	keyParts     = map[string]Part{"char": Char, "keyUp": Up}
)

const (
	altKey     = 1
	controlKey = 2
	shiftKey   = 8
)

// parseKey goes by every parameter that names a key, since a page may heed any of them.
func parseKey(method string, p Params) Event {
	e := Event{Method: method, Kind: evidence.KindKeyboard, Part: cmp.Or(keyParts[p.Type], Down)}
	e.Key, e.KeyUp, e.OtherNames = cmp.Or(p.Key, p.Text, p.Code), e.Part == Up, [3]string{p.Code, p.Text}
	// In a char event the number is the character's.
	if e.Part != Char {
		e.OtherNames[2] = keyWithCode(p.KeyCode)
	}
	if !e.KeyUp && p.Type != "rawKeyDown" {
		e.Text = p.Text
	}
	switch {
	case p.Key == "Enter", p.Code == "Enter", p.Code == "NumpadEnter", p.KeyCode == 13, strings.ContainsAny(p.Text, "\r\n"):
		e.Key, e.Activation, e.Commit = "Enter", true, e.KeyUp
	case p.Key == " ", p.Code == "Space", p.KeyCode == 32, p.Text == " ":
		e.Key, e.Activation, e.Commit = " ", true, e.KeyUp
	}
	e.Aim.Key = e.Key
	modifiers, accessModifiers := p.Modifiers&^shiftKey, altKey
	if runtime.GOOS == "darwin" {
		accessModifiers |= controlKey
	}
	e.Shortcut = modifiers != 0 && !e.KeyUp && !slices.Contains([]string{"Control", "Alt", "AltGraph", "Meta", "Shift"}, e.Key)
	if modifiers == accessModifiers && !e.KeyUp && !e.Activation {
		e.Aim.AccessKey, e.Activation, e.Commit = cmp.Or(p.Plain, e.Key), true, true
	}
	e.Spells = !e.Activation && modifiers == 0 && (e.Text != "" || e.KeyUp || e.Key == "Shift" || utf8.RuneCountInString(e.Key) == 1)
	return e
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
