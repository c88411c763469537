package session

import (
	"strings"
	"sync/atomic"
	"time"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/secrets"
	"github.com/statelock/statelock/internal/input"
)

// typing holds back the keys that may be spelling a placeholder. Passing them on and
// deleting them later would fail in a field that limits, filters or submits what it gets.
type typing struct {
	*core
	actions *actions
	// holdsKeys is unset without a secrets file.
	holdsKeys bool
	// Only the gate's turns use held and text.
	held []*action
	text string
	// pause is set between one held key and the next input. It is closed when either comes to an end.
	pause atomic.Pointer[chan struct{}]
	// run counts the commands that are not keys. Any of them may move the focus.
	run atomic.Int64
}

const (
	// keyPause is how long keys are held when no more follow.
	keyPause = 2 * time.Second
	// maxHeld is more events than the longest placeholder takes.
	maxHeld = 1000
)

// enter takes an input through the gate, unless it may be part of a placeholder.
func (t *typing) enter(a *action) {
	switch {
	case a.Part == input.Move:
		t.actions.perform(a)
		t.awaitMoreKeys()
		return
	case len(t.held) > 0 && (t.held[0].target != a.target || len(t.held) == maxHeld || !a.Spells || !continues(t.text, a.Text)):
		t.releaseKeys()
	}
	text := t.text + a.Text
	switch {
	case secrets.Names(text) != nil:
		t.held, t.text = nil, ""
		t.actions.secrets.inject(a, text)
		t.actions.perform(a)
		t.resume()
	case t.holdsKeys && a.Spells && (len(t.held) > 0 || a.Text == "{"):
		t.held, t.text = append(t.held, a), text
		t.awaitMoreKeys()
		a.command.acknowledge()
		a.command, a.answer = nil, nil
	default:
		t.actions.perform(a)
	}
}

// continues reports whether more still leaves text on its way to a placeholder, after any number of braces.
func continues(text, more string) bool {
	text += more
	return secrets.Names(text) != nil || strings.Trim(strings.TrimSuffix(text, secrets.Unfinished(text)), "{") == ""
}

func (t *typing) awaitMoreKeys() {
	if len(t.held) == 0 {
		return
	}
	pause, last := make(chan struct{}), t.held[len(t.held)-1]
	t.resume()
	t.pause.Store(&pause)
	t.tasks.After(keyPause, func() {
		t.gate.InTurn(func() {
			if len(t.held) > 0 && t.held[len(t.held)-1] == last {
				t.releaseKeys()
			}
		})
	})
}

// releaseKeys gives the page the keys that turned out to be no placeholder.
func (t *typing) releaseKeys() {
	held := t.held
	t.held, t.text = nil, ""
	for _, a := range held {
		t.actions.perform(a)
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
	if m.Method != "Input.dispatchKeyEvent" {
		t.run.Add(1)
	}
	if strings.HasPrefix(m.Method, "Input.") {
		t.resume()
	} else if pause := t.pause.Load(); pause != nil {
		return func() {
			select {
			case <-*pause:
			case <-t.ctx.Done():
			}
		}
	}
	return func() {}
}
