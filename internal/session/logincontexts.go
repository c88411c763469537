package session

import (
	"context"
	"slices"
	"sync"

	"github.com/statelock/statelock/internal/browser/cdp"
)

// loginContexts follows the browser contexts that the agent creates, each of which holds the saved session too.
type loginContexts struct {
	mu sync.Mutex // guards the fields below
	// open lists them in the order of their making.
	open []string
	// private is the one in which Statelock is using a tab of its own, and hidden holds the ids of such tabs.
	private string
	hidden  map[string]bool
}

func (l *loginContexts) list() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.open)
}

func (l *loginContexts) setOpen(id string, open bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.open = slices.DeleteFunc(l.open, func(other string) bool { return other == id }); open {
		l.open = append(l.open, id)
	}
}

func (l *loginContexts) setPrivate(id string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.private = id
}

// hides reports whether an event tells of a tab through which Statelock reaches a context's storage.
// If the agent was attached to one, that is undone.
func (l *savedLogin) hides(m cdp.Message) bool {
	var e struct {
		Session string `json:"sessionId"`
		Target  string `json:"targetId"`
		Info    struct {
			ID      string `json:"targetId"`
			Context string `json:"browserContextId"`
		} `json:"targetInfo"`
	}
	if l.Login == nil || !targetEvents[m.Method] || cdp.Decode(m.Params, &e) != nil {
		return false
	}
	all := &l.contexts
	all.mu.Lock()
	defer all.mu.Unlock()
	attached := m.Method == "Target.attachedToTarget"
	if all.private != "" && e.Info.Context == all.private && (attached || m.Method == "Target.targetCreated") {
		all.hidden[e.Info.ID] = true
	}
	if !all.hidden[e.Info.ID] && !all.hidden[e.Target] {
		return false
	}
	if attached {
		l.connection.pipe.Send(e.Session, "Runtime.runIfWaitingForDebugger", nil, nil)
		l.connection.pipe.Send(m.Session, "Target.detachFromTarget", cdp.Object{"sessionId": e.Session}, nil)
	}
	return true
}

var targetEvents = map[string]bool{
	"Target.targetCreated": true, "Target.targetInfoChanged": true, "Target.targetDestroyed": true,
	"Target.attachedToTarget": true, "Target.detachedFromTarget": true,
}

// enter gives a new context of the agent's the saved session.
func (l *savedLogin) enter(browserContext string) error {
	if l.Login == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(l.ctx, l.Settings.ChromiumStartTimeout)
	defer cancel()
	defer l.alone(browserContext)()
	if err := l.write(ctx, browserContext); err != nil {
		return err
	}
	l.contexts.setOpen(browserContext, true)
	return nil
}

// leave keeps what a context holds, before the agent disposes of it.
func (l *savedLogin) leave(browserContext string) {
	if !l.saves() {
		return
	}
	ctx, cancel := context.WithTimeout(l.ctx, readingTime)
	defer cancel()
	defer l.alone(browserContext)()
	if slices.Contains(l.contexts.list(), browserContext) {
		l.keep(ctx, browserContext)
		l.contexts.setOpen(browserContext, false)
	}
}

// alone waits for other work on storage, and keeps the context's new tabs from the agent until done.
func (l *savedLogin) alone(browserContext string) (done func()) {
	l.working.Lock()
	l.contexts.setPrivate(browserContext)
	return func() {
		l.contexts.setPrivate("")
		l.working.Unlock()
	}
}
