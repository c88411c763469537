package gate

import (
	"slices"
	"strings"
	"sync"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/input"
	"github.com/statelock/statelock/internal/policy/params"
)

// passwordKeys keeps a password or a code out of later records, in which a page or a URL may repeat it.
type passwordKeys struct {
	mu sync.Mutex
	// keys have gone into such a field. They are hidden only once they are whole, or the start would be spelled out of other text.
	keys []string
}

// note is told of each action whose page was observed.
func (p *passwordKeys) note(a *Action, recorder Recorder) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch intoPassword := a.Seen.Password; {
	case a.Part == input.Move, a.Aim.Asked:
	case intoPassword && a.Key == "Backspace" && !a.KeyUp && len(p.keys) > 0:
		p.keys = p.keys[:len(p.keys)-1]
	case intoPassword && a.Kind == evidence.KindKeyboard && !a.Activation && a.Key != "Tab":
		p.keys = slices.DeleteFunc(append(p.keys, a.Text), func(text string) bool { return text == "" })
	default:
		if intoPassword && a.Kind == evidence.KindText {
			recorder.Hide(a.Text)
		}
		if len(p.keys) > 0 {
			recorder.Hide(strings.Join(p.keys, ""))
			p.keys = nil
		}
	}
}

// noteSent hides the keys if a request has them as a value, since many sites send a code at its last digit.
func (p *passwordKeys) noteSent(r *Request, recorder Recorder) {
	p.mu.Lock()
	typed := strings.Join(p.keys, "")
	p.mu.Unlock()
	if typed == "" {
		return
	}
	values, _ := params.New(r.URL, r.Headers, r.Body, r.BodyUnreadable).List(maxShownParams)
	for _, list := range values {
		if slices.Contains(list, typed) {
			recorder.Hide(typed)
		}
	}
}
