package session

import (
	"maps"
	"slices"
	"sync"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/page"
)

// newTargets keeps a new popup or worker waiting until the agent, too, has set it up.
// Chromium lets one run at the first word from any session, and Statelock's would always come first.
type newTargets struct {
	connection *connection

	mu sync.Mutex // guards the fields below
	// waiting holds the agent's channels that have yet to let their target run, by id.
	waiting map[string]*channel
	held    []heldStart
}

// A heldStart is something that would let a target run.
type heldStart struct {
	targetID, targetType string
	start                func()
}

// hold calls start once no channel of the agent's keeps the target waiting. It does not wait.
func (n *newTargets) hold(t *page.Target, start func()) { n.add(heldStart{t.ID, t.Type, start}) }

// leave calls detach for a channel. If that would let its target run, it waits for the agent's other channels.
func (n *newTargets) leave(id string, detach func()) {
	n.mu.Lock()
	ch := n.waiting[id]
	n.mu.Unlock()
	if n.letRun(id); ch == nil {
		detach()
	} else {
		n.add(heldStart{targetID: ch.targetID, start: detach})
	}
}

func (n *newTargets) add(held heldStart) {
	// Every session has heard of the target by the time that the browser answers anything.
	n.connection.pipe.Send("", "Browser.getVersion", nil, func(cdp.Message) {
		n.change(func() { n.held = append(n.held, held) })
	})
}

func (n *newTargets) wait(id string, ch *channel) { n.change(func() { n.waiting[id] = ch }) }

// waiters returns the channels that have yet to let their targets run.
func (n *newTargets) waiters() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Collect(maps.Keys(n.waiting))
}

// letRun is called when a channel lets its target run, or has gone.
func (n *newTargets) letRun(id string) { n.change(func() { delete(n.waiting, id) }) }

func (n *newTargets) change(apply func()) {
	var starts []func()
	n.mu.Lock()
	apply()
	n.held = slices.DeleteFunc(n.held, func(held heldStart) bool {
		for _, ch := range n.waiting {
			// A client that attaches to a tab comes to its page next.
			if ch.targetID == held.targetID || ch.targetType == "tab" && held.targetType == "page" {
				return false
			}
		}
		starts = append(starts, held.start)
		return true
	})
	n.mu.Unlock()
	for _, start := range starts {
		start()
	}
}
