package session

import (
	"context"

	"github.com/coder/websocket"

	"github.com/statelock/statelock/internal/browser/cdp"
)

func (s *session) identify(c *command) {
	s.reply(c, cdp.Object{"session_id": s.ID, "agent_id": s.AgentID})
}

func (s *session) closeBrowser(c *command) {
	s.actions.add(func() {
		s.acknowledge(c)
		s.end(ending{code: websocket.StatusNormalClosure})
	})
}

func (s *session) createContext(c *command) {
	var p struct {
		Proxy     string   `json:"proxyServer"`
		Bypass    string   `json:"proxyBypassList"`
		Universal []string `json:"originsWithUniversalNetworkAccess"`
	}
	if !s.decode(c, &p) {
		return
	}
	if p.Proxy != "" || p.Bypass != "" || len(p.Universal) > 0 {
		s.forbid(c, "agent_network_interception", "the agent may not choose how the browser reaches the network")
		return
	}
	// Even an empty proxyServer would replace Statelock's proxy.
	params := cdp.With(c.Params, cdp.Object{"proxyServer": nil, "proxyBypassList": nil})
	s.send(c, params, func(m cdp.Message) {
		var made struct {
			ID string `json:"browserContextId"`
		}
		if m.Error == nil && cdp.Decode(m.Result, &made) == nil {
			s.receiveDownloads(made.ID)
		}
		s.relay(c, m)
	})
}

func (s *session) attachFlat(c *command) {
	var p struct {
		Flatten    bool  `json:"flatten"`
		AutoAttach *bool `json:"autoAttach"`
	}
	switch {
	case !s.decode(c, &p):
	case p.Flatten, c.Method == "Target.setAutoAttach" && p.AutoAttach != nil && !*p.AutoAttach:
		s.forward(c)
	default:
		s.decline(c, "%s needs flatten: true, since wrapped commands cannot be checked", c.Method)
	}
}

// detach lets the agent end only its own CDP sessions.
func (s *session) detach(c *command) {
	var p struct {
		Session string `json:"sessionId"`
		Target  string `json:"targetId"`
	}
	if !s.decode(c, &p) {
		return
	}
	found := ""
	s.mu.Lock()
	for id, ch := range s.channels {
		if id != "" && (id == p.Session || p.Session == "" && ch.targetID == p.Target) {
			found = id
		}
	}
	s.mu.Unlock()
	if found == "" {
		s.agent.answer(c, cdp.Message{Error: &cdp.Error{Code: cdp.CodeInvalidParams, Message: "No session with given id"}})
		return
	}
	s.send(c, cdp.Encode(cdp.Object{"sessionId": found}), func(m cdp.Message) { s.relay(c, m) })
}

// resume lets a new target run. Resuming a tab resumes its page, of which
// Statelock has heard by the time that the browser answers anything.
func (s *session) resume(c *command) {
	if c.target == nil {
		ctx, cancel := context.WithTimeout(s.ctx, s.Settings.CDPCommandTimeout)
		defer cancel()
		if err := s.browser.Call(ctx, "Browser.getVersion", nil, nil); err != nil {
			s.fail("the browser stopped answering", err)
		}
	}
	s.forward(c)
}
