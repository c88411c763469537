package session

import (
	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/credentials"
	"github.com/statelock/statelock/internal/browser/page"
)

// relayEvent passes an event on without credentials, unless it tells of Statelock's own work.
func (s *session) relayEvent(m cdp.Message) {
	switch m.Method {
	case "Target.attachedToTarget", "Target.detachedFromTarget":
		s.trackChannel(m)
		s.answerAhead(m)
	case "Runtime.executionContextsCleared", "Runtime.executionContextDestroyed":
		s.answerAhead(m)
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
		s.hideStandIn(&m)
	case "Runtime.bindingCalled":
		s.hideStandIn(&m)
	}
	m.Params = credentials.Event(m.Method, s.hideAttachment(m.Method, m.Params))
	s.agent.event(m)
}

func (s *session) trackChannel(m cdp.Message) {
	var e struct {
		Session string `json:"sessionId"`
		Info    struct {
			ID   string `json:"targetId"`
			Type string `json:"type"`
		} `json:"targetInfo"`
	}
	if cdp.Decode(m.Params, &e) != nil || e.Session == "" {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if m.Method == "Target.attachedToTarget" {
		s.channels[e.Session] = &channel{targetID: e.Info.ID, targetType: e.Info.Type}
	} else {
		delete(s.channels, e.Session)
	}
}

// hideStandIn names the site's world in an event from its stand-in, which is where the agent believes that its code ran.
func (s *session) hideStandIn(m *cdp.Message) {
	var e struct {
		World int `json:"executionContextId"`
	}
	if !s.Policy.Isolated() || cdp.Decode(m.Params, &e) != nil {
		return
	}
	var target *page.Target
	s.mu.Lock()
	if ch := s.channels[m.Session]; ch != nil {
		target = ch.target
	}
	s.mu.Unlock()
	if target == nil {
		return
	}
	if site := target.SiteWorld(e.World); site != 0 {
		m.Params = cdp.With(m.Params, cdp.Object{"executionContextId": site})
	}
}
