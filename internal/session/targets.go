package session

import (
	"context"

	"github.com/statelock/statelock/internal/browser/cdp"
)

// targets takes the commands on the browser's contexts and on the agent's CDP sessions.
type targets struct {
	*core
	connection *connection
	downloads  *downloads
	login      *savedLogin
}

func (t *targets) closeBrowser(c *command) {
	t.gate.InTurn(func() {
		c.acknowledge()
		t.life.agentLeft(nil)
	})
}

func (t *targets) createContext(c *command) {
	var p struct {
		Proxy     string   `json:"proxyServer"`
		Bypass    string   `json:"proxyBypassList"`
		Universal []string `json:"originsWithUniversalNetworkAccess"`
	}
	if !c.decode(&p) {
		return
	}
	if p.Proxy != "" || p.Bypass != "" || len(p.Universal) > 0 {
		c.forbid("agent_network_interception", "the agent may not choose how the browser reaches the network")
		return
	}
	// Even an empty proxyServer would replace Statelock's proxy.
	params := cdp.With(c.Params, cdp.Object{"proxyServer": nil, "proxyBypassList": nil})
	if t.login.saves() {
		// It has to outlast the agent, to be read.
		params = cdp.With(params, cdp.Object{"disposeOnDetach": nil})
	}
	c.send(params, func(m cdp.Message) {
		var made struct {
			ID string `json:"browserContextId"`
		}
		if m.Error != nil || cdp.Decode(m.Result, &made) != nil {
			c.relay(m)
			return
		}
		t.downloads.receive(made.ID)
		t.tasks.Go(func() {
			if err := t.login.enter(made.ID); err != nil {
				t.Logger.Error("could not restore the saved session into a new context", "error", err)
				t.browser.Send("Target.disposeBrowserContext", m.Result)
				c.decline("%v into the new context; the server's log has the cause", errRestore)
				return
			}
			c.relay(m)
		})
	})
}

func (t *targets) disposeContext(c *command) {
	var p struct {
		ID string `json:"browserContextId"`
	}
	switch {
	case !c.decode(&p):
	case !t.login.saves():
		c.forward()
	default:
		t.gate.AfterInput(func() {
			t.tasks.Go(func() {
				t.login.leave(p.ID)
				c.forward()
			})
		})
	}
}

func attachFlat(c *command) {
	var p struct {
		Flatten    bool  `json:"flatten"`
		AutoAttach *bool `json:"autoAttach"`
	}
	switch {
	case !c.decode(&p):
	case p.Flatten, c.Method == "Target.setAutoAttach" && p.AutoAttach != nil && !*p.AutoAttach:
		c.forward()
	default:
		c.decline("%s needs flatten: true, since wrapped commands cannot be checked", c.Method)
	}
}

// detach lets the agent end only its own CDP sessions.
func (t *targets) detach(c *command) {
	var p struct {
		Session string `json:"sessionId"`
		Target  string `json:"targetId"`
	}
	if !c.decode(&p) {
		return
	}
	found := t.connection.sessions(func(id string, ch *channel) bool {
		return id != "" && (id == p.Session || p.Session == "" && ch.targetID == p.Target)
	})
	if found == nil {
		c.answer(cdp.Message{Error: &cdp.Error{Code: cdp.CodeInvalidParams, Message: "No session with given id"}})
		return
	}
	t.connection.newTargets.leave(found[0], func() { c.send(cdp.Encode(cdp.Object{"sessionId": found[0]}), c.relay) })
}

// resume lets a new target run. Resuming a tab resumes its page, of which
// Statelock has heard by the time that the browser answers anything.
func (t *targets) resume(c *command) {
	ctx, cancel := context.WithTimeout(t.ctx, t.Settings.CDPCommandTimeout)
	defer cancel()
	if c.target != nil && c.channel.popup && t.Policy.Isolated() {
		// Init scripts are sent when their world is confined, which it is by this answer.
		_ = c.target.Ping(ctx)
	} else if c.target == nil {
		if err := t.browser.Call(ctx, "Browser.getVersion", nil, nil); err != nil {
			t.life.Fault("the browser stopped answering", err)
		}
	}
	c.forward()
	t.connection.newTargets.letRun(c.Session)
}
