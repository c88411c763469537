package session

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/coder/websocket"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/page"
	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/gate"
)

// takeover passes the browser to a person and back. Both changes wait for the input before them.
type takeover struct {
	*core
	connection *connection
	help       *help
	evidence   *evidence.Session
	// signingIn is set if there is no agent to hand back to.
	signingIn bool

	mu sync.Mutex // guards the fields below
	// person is "" while the agent has control. holder is their view, or nil while they have none open.
	person string
	holder *viewer
	// leaving is set once they have handed back, and resumed is closed when the agent may go on.
	leaving bool
	resumed chan struct{}
	lapse   *time.Timer
	// questions holds the requests that wait for them, the oldest first. asked counts all that ever have.
	questions []*question
	asked     int
}

// A question is a request that the person has to confirm.
type question struct {
	ID      int            `json:"id"`
	Request jsontext.Value `json:"request"`
	answer  chan bool
}

const (
	// comeBack allows for a reload, and for a phone that drops the connection while its owner fetches a code.
	comeBack     = time.Minute
	maxQuestions = 10
)

var errInReview = errors.New("an action is waiting for a reviewer; decide on that first")

// await returns once the agent has control, and reports whether it still has a session.
func (t *takeover) await() bool {
	t.mu.Lock()
	resumed := t.resumed
	t.mu.Unlock()
	if resumed != nil {
		select {
		case <-resumed:
		case <-t.ctx.Done():
		}
	}
	return !t.life.Frozen()
}

// take gives a person control, or moves theirs to this view, which may be nil.
func (t *takeover) take(person, subject string, v *viewer) error {
	if first, err := t.claim(person, v, t.gate.InReview()); !first {
		return err
	}
	t.connection.setAgentAside()
	t.help.takenBy(person)
	t.gate.AfterInput(func() {
		t.gate.Pictures.Leaving()
		t.gate.Control.Give(&gate.Person{ID: person, Subject: subject, Confirm: t.confirm})
		t.life.note(evidence.MethodTakeOver, person+" took control.")
	})
	return nil
}

func (t *takeover) claim(person string, v *viewer, inReview bool) (first bool, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case t.person != "" && (t.person != person || t.leaving):
		return false, fmt.Errorf("%s has control", t.person)
	case t.person != "":
		t.holder = v
		t.lapse.Reset(t.Settings.ReviewTimeout)
		return false, nil
	case inReview:
		return false, errInReview
	}
	t.person, t.holder, t.resumed = person, v, make(chan struct{})
	// Nobody knows how the person left the page, so the agent does not get it.
	t.lapse = t.tasks.After(t.Settings.ReviewTimeout, func() {
		t.life.cutOff(causeAbandoned, websocket.StatusPolicyViolation, person+" took control and did not hand it back", nil)
	})
	return true, nil
}

// unfinished reports whether a person has control, and has not handed back.
func (t *takeover) unfinished() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.person != "" && !t.leaving
}

// heldBy reports whether a view has control, and counts that as a sign of life.
func (t *takeover) heldBy(v *viewer) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.holder == v {
		t.lapse.Reset(t.Settings.ReviewTimeout)
	}
	return t.holder == v
}

// arrived gives a person who has control and no view this one.
func (t *takeover) arrived(v *viewer) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.person == v.person && t.holder == nil && !t.leaving {
		t.holder = v
		t.lapse.Reset(t.Settings.ReviewTimeout)
	}
}

func (t *takeover) left(v *viewer) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.holder == v {
		t.holder = nil
		t.lapse.Reset(min(comeBack, t.Settings.ReviewTimeout))
	}
}

// handBack is for the view that has control.
func (t *takeover) handBack(v *viewer, note string) error {
	if t.gate.InReview() {
		return errInReview
	} else if slices.ContainsFunc(t.browser.Tabs(), func(f *page.Frame) bool { return f.Tab.Dialog() != nil }) {
		return errors.New("a tab shows a dialog; answer that first")
	}
	t.mu.Lock()
	t.holder, t.leaving = nil, true
	for _, q := range t.questions {
		close(q.answer)
	}
	t.questions = nil
	t.mu.Unlock()
	t.gate.AfterInput(func() {
		t.gate.Pictures.Leaving()
		t.life.note(evidence.MethodHandBack, v.person+" handed back. "+note)
		if t.signingIn {
			t.life.agentLeft(nil)
		} else {
			t.resume(handBack{v.person, note})
		}
	})
	return nil
}

func (t *takeover) resume(back handBack) {
	t.gate.Control.Give(nil)
	t.connection.agent.release()
	t.connection.broadcast("Statelock.handedBack", back)
	t.help.handedBack(back)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lapse.Stop()
	close(t.resumed)
	t.person, t.leaving, t.resumed = "", false, nil
}

func (t *takeover) confirm(ctx context.Context, shown evidence.Intent) bool {
	preview, err := t.evidence.Preview(shown)
	q := &question{Request: preview.Params, answer: make(chan bool, 1)}
	t.mu.Lock()
	if err != nil || t.leaving || len(t.questions) == maxQuestions {
		t.mu.Unlock()
		return false
	}
	t.asked++
	q.ID, t.questions = t.asked, append(t.questions, q)
	t.mu.Unlock()
	select {
	case yes := <-q.answer:
		return yes
	case <-ctx.Done():
		t.answer(q.ID, false)
		return false
	}
}

func (t *takeover) answer(id int, yes bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if i := slices.IndexFunc(t.questions, func(q *question) bool { return q.ID == id }); i >= 0 {
		t.questions[i].answer <- yes
		t.questions = slices.Delete(t.questions, i, i+1)
	}
}

// tell gives the person in control the reason for a block.
func (t *takeover) tell(why *cdp.Error) {
	t.mu.Lock()
	v := t.holder
	t.mu.Unlock()
	if v != nil {
		v.tell(why.Message)
	}
}

// describe fills in who has control, as a view is to show it.
func (t *takeover) describe(v *viewer, s *liveState) {
	s.SigningIn, s.Ready = t.signingIn, t.gate.Control.Person() != ""
	s.Help = t.evidence.Redact(t.help.reason())
	t.mu.Lock()
	defer t.mu.Unlock()
	if s.Person, s.Yours = t.person, t.holder == v; s.Yours && len(t.questions) > 0 {
		s.Question = t.questions[0]
	}
}
