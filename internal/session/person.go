package session

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/page"
	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/input"
)

// An order is a message from a live view. openapi.yaml lists the types.
type order struct {
	Type string `json:"type"`
	// Tab is the one whose picture the person was looking at.
	Tab string `json:"tab"`

	X         float64 `json:"x"`
	Y         float64 `json:"y"`
	DeltaX    float64 `json:"delta_x"`
	DeltaY    float64 `json:"delta_y"`
	Held      bool    `json:"held"`
	Clicks    int     `json:"clicks"`
	Key       string  `json:"key"`
	Code      string  `json:"code"`
	KeyCode   int     `json:"key_code"`
	Modifiers int     `json:"modifiers"`
	// Text is what is typed, a prompt's answer or the note for the agent.
	Text string `json:"text"`

	Question int  `json:"question"`
	Yes      bool `json:"yes"`
}

const (
	// Moves are left out once a few wait, since only the last matters.
	maxQueuedMoves, maxQueuedInput = 4, 1000
	// maxSpelled is the longest text that is typed key by key, as a row of boxes for a code needs it.
	maxSpelled = 16
	shiftKey   = 8
)

var mouseTypes = map[string]string{"move": "mouseMoved", "press": "mousePressed", "release": "mouseReleased", "wheel": "mouseWheel"}

func (v *viewer) obey(data []byte) error {
	var o order
	if err := cdp.Decode(data, &o); err != nil {
		return fmt.Errorf("the message cannot be read: %w", err)
	}
	f := v.browser.Frame(o.Tab)
	if f != nil && !f.IsTop() {
		f = nil
	}
	switch {
	case o.Type == "take":
		return v.takeover.take(v.person, v.subject, v)
	case o.Type == "show" && f != nil:
		v.shown.Store(f)
	case !v.takeover.heldBy(v):
		return errors.New("take control first")
	case o.Type == "hand_back" && utf8.RuneCountInString(o.Text) > maxNote:
		return fmt.Errorf("the note is longer than %d characters", maxNote)
	case o.Type == "hand_back":
		return v.takeover.handBack(v, strings.TrimSpace(o.Text))
	case o.Type == "confirm":
		v.takeover.answer(o.Question, o.Yes)
	case f == nil:
		return errors.New("that tab has closed")
	case o.Type == "dialog":
		v.answerDialog(f, o)
	case v.queued.Load() > maxQueuedInput:
		return errors.New("the page is not taking input; wait for it")
	default:
		return v.input(f, o)
	}
	return nil
}

// answerDialog has no turn, since the input that opened the dialog keeps its own until then.
func (v *viewer) answerDialog(f *page.Frame, o order) {
	if d := f.Tab.Dialog(); d != nil {
		verb := map[bool]string{true: "accepted", false: "dismissed"}[o.Yes]
		if v.life.note(evidence.MethodDialog, fmt.Sprintf("%s %s the dialog %q", v.person, verb, d.Message)) {
			f.Tab.Target().Send("Page.handleJavaScriptDialog", cdp.Object{"accept": o.Yes, "promptText": o.Text}, nil)
		}
	}
}

func (v *viewer) input(f *page.Frame, o order) error {
	switch {
	case o.Type == "move" && v.queued.Load() > maxQueuedMoves:
	case mouseTypes[o.Type] != "":
		params := cdp.Object{"type": mouseTypes[o.Type], "x": o.X, "y": o.Y, "modifiers": o.Modifiers}
		if o.Type == "wheel" {
			params["deltaX"], params["deltaY"] = o.DeltaX, o.DeltaY
		} else if o.Type != "move" {
			params["button"], params["clickCount"] = "left", max(o.Clicks, 1)
		} else if o.Held {
			params["button"], params["buttons"] = "left", 1
		}
		v.dispatch(f, input.MouseMethod, params)
	case o.Type == "key":
		v.stroke(f, o)
	case o.Type != "text":
		return fmt.Errorf("there is no message of the type %.40q", o.Type)
	case len(o.Text) > maxSpelled || strings.ContainsFunc(o.Text, func(r rune) bool { return r < ' ' || r > '~' }):
		v.dispatch(f, input.TextMethod, cdp.Object{"text": o.Text})
	default:
		for _, r := range o.Text {
			key := order{Key: string(r)}
			// Only these keys have their character's number.
			if r == ' ' || unicode.IsLetter(r) || unicode.IsDigit(r) {
				key.KeyCode = int(unicode.ToUpper(r))
			}
			v.stroke(f, key)
		}
	}
	return nil
}

// stroke presses a key and lets it go, so that a dropped connection leaves none down.
func (v *viewer) stroke(f *page.Frame, o order) {
	event := func(kind, text string) cdp.Object {
		return cdp.Object{"type": kind, "text": text, "key": o.Key, "code": o.Code, "windowsVirtualKeyCode": o.KeyCode, "modifiers": o.Modifiers}
	}
	down := event("rawKeyDown", "")
	if o.Key == "Enter" {
		down = event("keyDown", "\r")
	} else if utf8.RuneCountInString(o.Key) == 1 && o.Modifiers&^shiftKey == 0 {
		down = event("keyDown", o.Key)
	}
	v.dispatch(f, input.KeyMethod, down)
	v.dispatch(f, input.KeyMethod, event("keyUp", ""))
}

// dispatch takes a person's input through the gate as it would the agent's, but fills in no secret.
func (v *viewer) dispatch(f *page.Frame, method string, members cdp.Object) {
	var p input.Params
	params := cdp.Encode(members)
	_ = cdp.Decode(params, &p) // They were just encoded.
	a := newAction(f.Tab.Target(), input.Parse(method, p), params)
	a.byPerson, a.answer = true, func(m cdp.Message) {
		// The gate has told of a block.
		if m.Error == errWaiting && a.Part != input.Move {
			v.tell(m.Error.Message)
		}
	}
	if v.actions.arrive(a) {
		v.queued.Add(1)
		v.gate.InTurn(func() {
			defer v.queued.Add(-1)
			v.actions.perform(a)
		})
	}
}
