package session

import (
	"context"
	"errors"
	"regexp"
	"strings"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/page"
)

func (s *session) forbidInternal(c *command) {
	s.forbid(c, "statelock_internals", "it reaches into Statelock's own part of the page")
}

// world finds where a command may run, or answers it.
func (s *session) world(c *command, place page.Place) (page.World, bool) {
	ctx, cancel := c.target.Tab.Within(s.ctx, s.Settings.CDPCommandTimeout)
	defer cancel()
	w, err := c.target.World(ctx, place)
	var missing *cdp.Error
	switch {
	case errors.As(err, &missing):
		s.agent.answer(c, cdp.Message{Error: missing})
	case err != nil:
		s.forbidInternal(c)
	case w.Site && s.Policy.Isolated():
		s.decline(c, "the object is the site's, which agent_code: isolated keeps out of reach")
	default:
		return w, true
	}
	return w, false
}

// namesWorld reports whether the agent may use a world of that name, and blocks the command if not.
func (s *session) namesWorld(c *command, name string) bool {
	internal := strings.Contains(strings.ToLower(name), "statelock")
	if internal {
		s.forbidInternal(c)
	}
	return !internal
}

func (s *session) evaluate(c *command) {
	var p struct {
		Code   string `json:"expression"`
		ID     int    `json:"contextId"`
		Unique string `json:"uniqueContextId"`
	}
	if !s.decode(c, &p) || !s.onPage(c) {
		return
	}
	// A time limit or disabled breakpoints could cut the guard short.
	changes := cdp.Object{"expression": page.AgentCode(p.Code), "contextId": nil, "uniqueContextId": nil, "timeout": nil, "disableBreaks": nil}
	var w page.World
	if p.ID != 0 || p.Unique != "" || s.Policy.Isolated() {
		var ok bool
		if w, ok = s.world(c, page.Place{ID: p.ID, Unique: p.Unique}); !ok {
			return
		}
		// After a navigation the same number may name another world.
		changes["uniqueContextId"] = w.Unique
	}
	s.runCode(c, w, changes)
}

// V8 runs an argument's unserializableValue as a script, which would not be marked as the agent's.
var numberLiteral = regexp.MustCompile(`^(NaN|-?Infinity|-0|-?\d+n)$`)

func (s *session) callFunction(c *command) {
	var p struct {
		Code   string `json:"functionDeclaration"`
		ID     int    `json:"executionContextId"`
		Unique string `json:"uniqueContextId"`
		Object string `json:"objectId"`
		Args   []struct {
			Literal *string `json:"unserializableValue"`
		} `json:"arguments"`
	}
	if !s.onPage(c) || s.takeBuffers(c) || !s.decode(c, &p) || s.stopRetry(c) {
		return
	}
	for _, argument := range p.Args {
		if argument.Literal != nil && !numberLiteral.MatchString(*argument.Literal) {
			s.decline(c, "an unserializableValue must be NaN, Infinity, -Infinity, -0 or a BigInt")
			return
		}
	}
	w, ok := s.world(c, page.Place{ID: p.ID, Unique: p.Unique, Object: p.Object})
	if !ok {
		return
	}
	changes := cdp.Object{"functionDeclaration": page.AgentCode(p.Code), "executionContextId": nil, "uniqueContextId": nil}
	if p.Object == "" {
		changes["uniqueContextId"] = w.Unique
	}
	s.runCode(c, w, changes)
}

// runCode forwards agent code. Its answer waits for the clicks that it made, and tells of what it was refused.
func (s *session) runCode(c *command, w page.World, changes cdp.Object) {
	before, _ := s.lastRefusal()
	end := c.target.BeginCode()
	s.send(c, cdp.With(c.Params, changes), func(m cdp.Message) {
		end()
		// The agent named its world by number, and clients retry only on the error for that.
		if m.Error != nil && m.Error.Message == "uniqueContextId not found" {
			m.Error = page.ErrNoWorld
		}
		s.afterReplays(c, w, func() {
			if count, why := s.lastRefusal(); count != before && m.Error == nil {
				m.Result = thrown(why)
			}
			s.relay(c, m)
		})
	})
}

func (s *session) inspectObject(c *command) {
	var p struct {
		Object  string `json:"objectId"`
		Promise string `json:"promiseObjectId"`
	}
	if !s.decode(c, &p) || !s.onPage(c) {
		return
	}
	if c.Method == "Runtime.awaitPromise" {
		p.Object = p.Promise
	}
	if _, ok := s.world(c, page.Place{Object: p.Object}); !ok {
		return
	}
	// Piercing lists the listeners of every world, and internal properties lead to the variables of a closure.
	s.send(c, cdp.With(c.Params, cdp.Object{"pierce": nil}), func(m cdp.Message) {
		m.Result = cdp.With(m.Result, cdp.Object{"internalProperties": nil})
		s.relay(c, m)
	})
}

func (s *session) resolveNode(c *command) {
	var p struct {
		ID int `json:"executionContextId"`
	}
	if !s.decode(c, &p) || !s.onPage(c) {
		return
	}
	if p.ID == 0 && !s.Policy.Isolated() {
		s.forward(c)
	} else if w, ok := s.world(c, page.Place{ID: p.ID}); ok {
		s.send(c, cdp.With(c.Params, cdp.Object{"executionContextId": w.ID}), func(m cdp.Message) { s.relay(c, m) })
	}
}

// unnamedWorld stands for a world that the agent gave no name, since hooks are installed by name.
const unnamedWorld = "agent"

func (s *session) createWorld(c *command) {
	var p struct {
		Name string `json:"worldName"`
	}
	if !s.decode(c, &p) || !s.onPage(c) || !s.namesWorld(c, p.Name) {
		return
	}
	if p.Name == "" {
		p.Name = unnamedWorld
	}
	s.send(c, cdp.With(c.Params, c.target.AdmitWorld(p.Name)), func(m cdp.Message) { s.relay(c, m) })
}

func (s *session) addInitScript(c *command) {
	var p struct {
		Code  string `json:"source"`
		World string `json:"worldName"`
		Now   bool   `json:"runImmediately"`
	}
	if !s.decode(c, &p) || !s.onPage(c) || !s.namesWorld(c, p.World) {
		return
	}
	if p.World != "" {
		c.target.AdmitWorld(p.World)
	}
	s.reply(c, cdp.Object{"identifier": c.target.AddInitScript(p.World, p.Code, p.Now)})
}

func (s *session) removeInitScript(c *command) {
	var p struct {
		ID string `json:"identifier"`
	}
	if s.decode(c, &p) && s.onPage(c) {
		c.target.RemoveInitScript(p.ID)
		s.acknowledge(c)
	}
}

func (s *session) addBinding(c *command) {
	var p struct {
		Name  string `json:"name"`
		ID    int    `json:"executionContextId"`
		World string `json:"executionContextName"`
	}
	if !s.decode(c, &p) || !s.onPage(c) || !s.namesWorld(c, p.World) {
		return
	}
	if page.UsesGlobal(p.Name) {
		s.decline(c, "a binding named %q would replace something that Statelock's guard needs; choose another name", p.Name)
		return
	}
	changes := cdp.Object{}
	if p.ID != 0 {
		w, ok := s.world(c, page.Place{ID: p.ID})
		if !ok {
			return
		}
		changes["executionContextId"] = w.ID
	} else if p.World == "" && s.Policy.Isolated() {
		// In the site's world it could replace one of the site's functions.
		changes["executionContextName"] = page.StandInName
	}
	s.send(c, cdp.With(c.Params, changes), func(m cdp.Message) { s.relay(c, m) })
}

// edit forwards a command that changes the DOM or a style sheet, as an edit of the agent's.
func (s *session) edit(c *command) {
	if !s.onPage(c) {
		return
	}
	if s.Policy.Isolated() {
		s.decline(c, "%s could put script into the site's world, which agent_code: isolated keeps out of reach", c.Method)
		return
	}
	ctx, cancel := context.WithTimeout(s.ctx, s.Settings.CDPCommandTimeout)
	defer cancel()
	c.target.Edit(ctx, strings.HasPrefix(c.Method, "CSS."), func() { s.forward(c) })
}
