package session

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/credentials"
	"github.com/statelock/statelock/internal/browser/page"
)

// relay gives the agent the browser's answer, without credentials.
func (c *command) relay(m cdp.Message) {
	if m.Error == nil {
		m.Result = credentials.Result(c.Method, c.connection.hideAttachment(c.Method, m.Result))
	}
	c.answer(m)
}

// relayEvent passes an event on without credentials, unless it tells of Statelock's own work.
func (c *connection) relayEvent(m cdp.Message) {
	if c.standsIn(m) {
		return
	}
	switch m.Method {
	case "Target.attachedToTarget", "Target.detachedFromTarget":
		c.trackChannel(m)
		c.clicks.answerAhead(m)
	case "Runtime.executionContextsCleared", "Runtime.executionContextDestroyed":
		c.clicks.answerAhead(m)
	case "Runtime.executionContextCreated":
		var e struct {
			Context struct {
				Name string `json:"name"`
			} `json:"context"`
		}
		if cdp.Decode(m.Params, &e) != nil || e.Context.Name == page.GuardName || e.Context.Name == page.StandInName {
			return
		}
	case "Runtime.consoleAPICalled", "Runtime.exceptionThrown", "Console.messageAdded":
		if page.FromGuard(m.Params) {
			return
		}
		c.hideStandIn(&m)
	case "Runtime.bindingCalled":
		c.hideStandIn(&m)
	case "Debugger.scriptParsed":
		// It would turn up in a client's coverage.
		if page.FromGuard(m.Params) {
			return
		}
	case "Fetch.requestPaused":
		if c.interception.keeps(m) {
			return
		}
	case "Fetch.authRequired":
		if c.interception.answersChallenge(m) {
			return
		}
	case "Network.loadingFailed":
		var e struct {
			ID      string `json:"requestId"`
			Failure string `json:"errorText"`
		}
		if cdp.Decode(m.Params, &e) == nil {
			m.Params = cdp.With(m.Params, cdp.Object{"errorText": c.network.Cause(e.ID, e.Failure)})
		}
	}
	m.Params = credentials.Event(m.Method, c.hideAttachment(m.Method, m.Params))
	c.agent.event(m)
}

// hideStandIn names the site's world in an event from its stand-in, which is where the agent believes that its code ran.
func (c *connection) hideStandIn(m *cdp.Message) {
	var e struct {
		World int `json:"executionContextId"`
	}
	if !c.Policy.Isolated() || cdp.Decode(m.Params, &e) != nil {
		return
	}
	ch := c.channel(m.Session)
	if ch == nil || ch.target.Load() == nil {
		return
	}
	if site := ch.target.Load().SiteWorld(e.World); site != 0 {
		m.Params = cdp.With(m.Params, cdp.Object{"executionContextId": site})
	}
}

// hideAttachment has a message say that a target is attached only if the agent is. Statelock attaches to
// every target first, and clients such as chromedp take an attached one to be somebody else's.
func (c *connection) hideAttachment(method string, payload jsontext.Value) jsontext.Value {
	var told struct {
		One jsontext.Value   `json:"targetInfo"`
		All []jsontext.Value `json:"targetInfos"`
	}
	switch method {
	case "Target.targetCreated", "Target.targetInfoChanged", "Target.getTargetInfo":
		if cdp.Decode(payload, &told) == nil {
			return cdp.With(payload, cdp.Object{"targetInfo": c.asAgentSees(told.One)})
		}
	case "Target.getTargets":
		if cdp.Decode(payload, &told) == nil {
			for i, info := range told.All {
				told.All[i] = c.asAgentSees(info)
			}
			return cdp.With(payload, cdp.Object{"targetInfos": told.All})
		}
	}
	return payload
}

func (c *connection) asAgentSees(info jsontext.Value) jsontext.Value {
	var target struct {
		ID   string `json:"targetId"`
		Type string `json:"type"`
	}
	if cdp.Decode(info, &target) != nil || !followed[target.Type] || c.sessions(func(_ string, ch *channel) bool { return ch.targetID == target.ID }) != nil {
		return info
	}
	return cdp.With(info, cdp.Object{"attached": false})
}
