package session

import (
	"strings"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/secrets"
	"github.com/statelock/statelock/internal/evidence"
)

// typing holds back the keys that may be spelling a placeholder. Passing them on and
// deleting them later would fail in a field that limits, filters or submits what it gets.
type typing struct {
	// Only the queue of actions uses held and text.
	held []*action
	text string
	// pause is set between one held key and the next input. It is closed when either comes to an end.
	pause atomic.Pointer[chan struct{}]
}

const (
	// keyPause is how long keys are held when no more follow.
	keyPause = 2 * time.Second
	// maxHeld is more events than the longest placeholder takes.
	maxHeld = 1000
)

// enter takes an input through the gate, unless it may be part of a placeholder.
func (s *session) enter(a *action, p inputParams) {
	t := &s.typing
	switch {
	case a.passive:
		s.perform(a)
		s.awaitMoreKeys()
		return
	case len(t.held) > 0 && (t.held[0].target != a.target || len(t.held) == maxHeld || !spells(a, p) || !continues(t.text, a.text)):
		s.releaseKeys()
	}
	text := t.text + a.text
	switch {
	case secrets.Names(text) != nil:
		t.held, t.text = nil, ""
		whole := a
		if a.kind != evidence.KindText {
			whole = newAction("Input.insertText", inputParams{})
			whole.target, whole.command = a.target, a.command
		}
		whole.inject(text)
		s.perform(whole)
		t.resume()
	case s.Secrets != nil && spells(a, p) && (len(t.held) > 0 || a.text == "{"):
		t.held, t.text = append(t.held, a), text
		s.awaitMoreKeys()
		s.acknowledge(a.command)
		a.command = nil
	default:
		s.perform(a)
	}
}

// spells reports whether an input types characters, or is an event that goes with one that does.
func spells(a *action, p inputParams) bool {
	if a.kind != evidence.KindKeyboard {
		return a.method == "Input.insertText" && !a.Activation
	}
	return !a.Activation && p.Modifiers&^shiftKey == 0 && (a.text != "" || a.KeyUp || a.Key == "Shift" || utf8.RuneCountInString(a.Key) == 1)
}

// continues reports whether more still leaves text on its way to a placeholder, after any number of braces.
func continues(text, more string) bool {
	text += more
	return secrets.Names(text) != nil || strings.Trim(strings.TrimSuffix(text, secrets.Unfinished(text)), "{") == ""
}

func (s *session) awaitMoreKeys() {
	t := &s.typing
	if len(t.held) == 0 {
		return
	}
	pause, last := make(chan struct{}), t.held[len(t.held)-1]
	t.resume()
	t.pause.Store(&pause)
	time.AfterFunc(keyPause, func() {
		s.actions.add(func() {
			if len(t.held) > 0 && t.held[len(t.held)-1] == last {
				s.releaseKeys()
			}
		})
	})
}

// releaseKeys gives the page the keys that turned out to be no placeholder.
func (s *session) releaseKeys() {
	t := &s.typing
	held := t.held
	t.held, t.text = nil, ""
	for _, a := range held {
		s.perform(a)
	}
	t.resume()
}

func (t *typing) resume() {
	if pause := t.pause.Swap(nil); pause != nil {
		close(*pause)
	}
}

// inTurn is called as a command arrives. It returns a wait for the page to get the held keys,
// so that an agent which has typed a brace finds it there. Further input ends the wait, since
// clients also send commands of their own in the midst of typing.
func (t *typing) inTurn(m cdp.Message) (wait func()) {
	if strings.HasPrefix(m.Method, "Input.") {
		t.resume()
	} else if pause := t.pause.Load(); pause != nil {
		return func() { <-*pause }
	}
	return func() {}
}
