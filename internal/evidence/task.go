package evidence

import (
	"time"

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
	e.ofTask = map[string]bool{}
	for name, value := range task.Values() {
		if scrub.IsCredential(name, value) {
			if err := e.hide(value); err != nil {
				return s.fail(err)
			}
			continue
		}
		for _, m := range scrub.Personal(nil, value) {
			e.ofTask[value[m.Start:m.End]] = true
		}
	}
	e.changes++
	e.task = e.json(task.JSON())
	return s.append(&Entry{Type: TypeTask, At: stamp(time.Now()), Task: e.task, Dispatcher: dispatcher})
}
