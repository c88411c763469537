package session

import (
	"github.com/statelock/statelock/internal/browser/cdp"
)

// While a person has control the agent hears nothing, and Statelock answers whatever would wait for it.

// structural lists the events without which a client loses track of tabs, frames and its earlier
// requests. It gets them after the hand-back. Any other could show what the person did, and is dropped.
var structural = methodsOf(map[string]string{
	"CSS":       "styleSheetAdded styleSheetRemoved",
	"DOM":       "documentUpdated",
	"Inspector": "detached targetCrashed",
	"Network":   "loadingFailed loadingFinished",
	"Page": "domContentEventFired frameAttached frameDetached frameNavigated frameStartedLoading frameStoppedLoading " +
		"frameSubtreeWillBeDetached lifecycleEvent loadEventFired navigatedWithinDocument",
	"Runtime": "executionContextCreated executionContextDestroyed executionContextsCleared",
	"Target":  "attachedToTarget detachedFromTarget targetCrashed targetCreated targetDestroyed targetInfoChanged",
})

// setAgentAside holds back all that the agent would get, and lets go what is waiting for it.
func (c *connection) setAgentAside() {
	c.agent.withhold()
	// By its answer, every earlier event has been handled.
	c.pipe.Send("", "Browser.getVersion", nil, func(cdp.Message) {
		c.interception.letGo()
		c.runNewTargets()
	})
}

// standsIn takes an event that the agent is never to get.
func (c *connection) standsIn(m cdp.Message) bool {
	if !c.agent.withholds() {
		return false
	}
	var e struct {
		Request string `json:"requestId"`
		Frame   int    `json:"sessionId"`
	}
	switch m.Method {
	case "Target.attachedToTarget":
		// Statelock's own set-up is sent before the browser answers.
		c.pipe.Send("", "Browser.getVersion", nil, func(cdp.Message) { c.runNewTargets() })
	case "Fetch.requestPaused":
		if cdp.Decode(m.Params, &e) == nil {
			c.pipe.Send(m.Session, "Fetch.continueRequest", cdp.Object{"requestId": e.Request}, nil)
		}
	case "Fetch.authRequired":
		params, _ := c.network.AnswerChallenge(m)
		c.pipe.Send(m.Session, "Fetch.continueWithAuth", params, nil)
	case "Page.screencastFrame":
		if cdp.Decode(m.Params, &e) == nil {
			c.pipe.Send(m.Session, "Page.screencastFrameAck", cdp.Object{"sessionId": e.Frame}, nil)
		}
	case "Debugger.paused":
		c.pipe.Send(m.Session, "Debugger.resume", nil, nil)
	}
	return !structural[m.Method]
}

func (c *connection) runNewTargets() {
	for _, id := range c.newTargets.waiters() {
		c.newTargets.letRun(id)
		c.pipe.Send(id, "Runtime.runIfWaitingForDebugger", nil, nil)
	}
}

// withheld is what an agent gets once it has control again.
type withheld struct {
	messages []cdp.Message
	bytes    int
}

func (a *agentConn) withhold() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.withheld = new(withheld)
}

func (a *agentConn) withholds() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.withheld != nil
}

// keep is called under the agent's mu, and reports whether there was room.
func (w *withheld) keep(m cdp.Message, room int) bool {
	if w.bytes += len(m.Params) + len(m.Result); w.bytes <= room {
		w.messages = append(w.messages, m)
	}
	return w.bytes <= room
}

func (a *agentConn) release() {
	a.mu.Lock()
	defer a.mu.Unlock()
	held := a.withheld
	if a.withheld = nil; held != nil {
		for _, m := range held.messages {
			a.write(m)
		}
	}
}
