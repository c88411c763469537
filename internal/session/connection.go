package session

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/network"
	"github.com/statelock/statelock/internal/browser/page"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/tasks"
)

// A connection joins the agent's socket to the browser's pipe.
type connection struct {
	*core
	agent        *agentConn
	pipe         *cdp.Conn
	handlers     table
	typing       *typing
	clicks       *scriptClicks
	delivery     *delivery
	network      *network.Monitor
	interception *interception
	newTargets   *newTargets
	takeover     *takeover

	mu       sync.Mutex // guards channels
	channels map[string]*channel
}

// A channel is one of the agent's CDP sessions. Its commands keep their order.
type channel struct {
	targetID, targetType string
	// popup is set if the script that opened the target waits until it may run.
	popup    bool
	commands *tasks.Queue
	// answersChallenges is set while the agent wants to hear of HTTP challenges.
	answersChallenges atomic.Bool
	// target is set by the first command that waits for it.
	target atomic.Pointer[page.Target]
}

// followed lists the types of target that Statelock attaches to.
var followed = map[string]bool{"page": true, "iframe": true, "worker": true, "shared_worker": true, "service_worker": true}

func (c *connection) channel(id string) *channel {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.channels[id]
}

// sessions returns the ids of the channels that keep accepts. The root channel's is empty.
func (c *connection) sessions(keep func(id string, ch *channel) bool) (ids []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for id, ch := range c.channels {
		if keep(id, ch) {
			ids = append(ids, id)
		}
	}
	return ids
}

// broadcast sends one of Statelock's events on the sessions of the browser and its tabs.
func (c *connection) broadcast(method string, params any) {
	for _, id := range c.sessions(func(_ string, ch *channel) bool { return ch.targetType == "page" || !followed[ch.targetType] }) {
		c.agent.event(cdp.Message{Session: id, Method: method, Params: cdp.Encode(params)})
	}
}

func (c *connection) trackChannel(m cdp.Message) {
	var e struct {
		Session string `json:"sessionId"`
		Waiting bool   `json:"waitingForDebugger"`
		Info    struct {
			ID    string `json:"targetId"`
			Type  string `json:"type"`
			Popup bool   `json:"canAccessOpener"`
		} `json:"targetInfo"`
	}
	if cdp.Decode(m.Params, &e) != nil || e.Session == "" {
		return
	}
	ch, attached := &channel{targetID: e.Info.ID, targetType: e.Info.Type, popup: e.Info.Popup, commands: c.tasks.NewQueue()}, m.Method == "Target.attachedToTarget"
	if e.Waiting {
		c.newTargets.wait(e.Session, ch)
	} else if !attached {
		c.newTargets.letRun(e.Session)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if attached {
		c.channels[e.Session] = ch
	} else {
		delete(c.channels, e.Session)
	}
}

// dismissAgent ends the agent's CDP sessions, for which a new tab would wait.
func (c *connection) dismissAgent(ctx context.Context) {
	ids := c.sessions(func(id string, _ *channel) bool { return id != "" })
	// Each of these fails only for a session that has already gone.
	for _, id := range ids {
		c.pipe.Send("", "Target.detachFromTarget", cdp.Object{"sessionId": id}, nil)
	}
	c.pipe.Send("", "Target.setDiscoverTargets", cdp.Object{"discover": false}, nil)
	_ = c.pipe.Call(ctx, "", "Target.setAutoAttach", cdp.Object{"autoAttach": false, "waitForDebuggerOnStart": false, "flatten": true}, nil)
	// Chromium tells nothing of those that go with their parent.
	for _, id := range ids {
		c.trackChannel(cdp.Message{Method: "Target.detachedFromTarget", Params: cdp.Encode(cdp.Object{"sessionId": id})})
	}
}

// awaitTarget holds a command until the guard of its target is in place.
func (c *command) awaitTarget() bool {
	ch := c.channel
	if c.target = ch.target.Load(); c.target != nil || !followed[ch.targetType] {
		return true
	}
	ctx, cancel := context.WithTimeout(c.connection.ctx, c.connection.Settings.GuardReadyTimeout)
	defer cancel()
	target, err := c.connection.browser.Target(ctx, ch.targetID)
	switch {
	case err != nil:
		c.enforce(c.action(policy.Block("target_setup", "Blocked because Statelock could not set up its guard in a new "+ch.targetType+" in time")))
	case target == nil:
		c.answer(cdp.Message{Error: errNoSession})
	}
	c.target = target
	ch.target.Store(target)
	return target != nil
}
