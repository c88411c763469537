package evidence

import (
	"bytes"
	"errors"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/statelock/statelock/internal/evidence/scrub"
	"github.com/statelock/statelock/internal/policy"
)

// KeepTask records what a dispatcher gave the session, before its first action. Values of it that look
// like personal data stay readable from then on, so that a result can be matched to its task. Credentials do not.
func (s *Session) KeepTask(task *policy.Task, dispatcher string) error {
	return s.use(func() error {
		if err := s.appendTask(task, dispatcher); err != nil {
			return err
		}
		return s.fail(s.journal.file.Sync())
	})
}

func (s *Session) appendTask(task *policy.Task, dispatcher string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := &s.encoder
	masked, err := e.learnTask(task.JSON())
	if err != nil {
		return s.fail(err)
	}
	// It has a bound of its own, and is never cut.
	e.task = e.redactor.json(masked)
	return s.append(&Entry{Type: TypeTask, At: stamp(time.Now()), Task: e.task, Dispatcher: dispatcher})
}

// learnTask has a task's keys and values spared from now on, and its credentials hidden.
// It returns the task without those, since a number or a short text is not found by its value.
func (r *redactor) learnTask(task jsontext.Value) (jsontext.Value, error) {
	r.ofTask = map[string]bool{}
	r.changes++
	var out bytes.Buffer
	for dec, enc := jsontext.NewDecoder(bytes.NewReader(task)), jsontext.NewEncoder(&out); ; {
		token, err := dec.ReadToken()
		if err != nil {
			return nil, err
		}
		within, n := dec.StackIndex(dec.StackDepth())
		switch isKey := within == '{' && n%2 == 1; {
		case token.Kind() != '"' && token.Kind() != '0':
		case !isKey && token.String() != "" && scrub.NamesCredential(strings.ReplaceAll(string(dec.StackPointer()), "/", ".")):
			err, token = r.hide(token.String()), jsontext.String(scrub.Secret)
		default:
			text := token.String()
			r.ofTask[text] = true
			for _, m := range scrub.Personal(nil, text) {
				r.ofTask[text[m.Start:m.End]] = true
			}
		}
		if err = errors.Join(err, enc.WriteToken(token)); err != nil || dec.StackDepth() == 0 {
			return out.Bytes(), err
		}
	}
}
