package session

import (
	"bytes"
	"context"
	"errors"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/page"
)

// agentCode marks the code that the agent sends as the agent's, and keeps it to the worlds that it may enter.
type agentCode struct {
	*core
	refusals *refusals
	clicks   *scriptClicks
	uploads  *uploads
}

const liftIsolation = `add "agent_code: guarded" to the agent's policy`

func (c *command) forbidInternal() {
	c.forbid("statelock_internals", "it reaches into Statelock's own part of the page")
}

// world finds where a command may run, or answers it.
func (c *command) world(place page.Place) (page.World, bool) {
	ctx, cancel := c.target.Tab.Within(c.connection.ctx, c.connection.Settings.CDPCommandTimeout)
	defer cancel()
	w, err := c.target.World(ctx, place)
	var missing *cdp.Error
	switch {
	case errors.As(err, &missing):
		c.answer(cdp.Message{Error: missing})
	case err != nil:
		c.forbidInternal()
	case w.Site && c.connection.Policy.Isolated():
		c.decline("the object is the site's own. To reach it, %s", liftIsolation)
	default:
		return w, true
	}
	return w, false
}

// namesWorld reports whether the agent may use a world of that name, and blocks the command if not.
func (c *command) namesWorld(name string) bool {
	internal := strings.Contains(strings.ToLower(name), "statelock")
	if internal {
		c.forbidInternal()
	}
	return !internal
}

func (s *agentCode) evaluate(c *command) {
	var p struct {
		Code   string `json:"expression"`
		ID     int    `json:"contextId"`
		Unique string `json:"uniqueContextId"`
	}
	if !c.decode(&p) || !c.onPage() {
		return
	}
	// A time limit or disabled breakpoints could cut the guard short.
	changes := cdp.Object{"expression": page.AgentCode(p.Code), "contextId": nil, "uniqueContextId": nil, "timeout": nil, "disableBreaks": nil}
	var w page.World
	if p.ID != 0 || p.Unique != "" || s.Policy.Isolated() {
		var ok bool
		if w, ok = c.world(page.Place{ID: p.ID, Unique: p.Unique}); !ok {
			return
		}
		// After a navigation the same number may name another world.
		changes["uniqueContextId"] = w.Unique
	}
	s.runCode(c, w, changes)
}

// V8 runs an argument's unserializableValue as a script, which would not be marked as the agent's.
var numberLiteral = regexp.MustCompile(`^(NaN|-?Infinity|-0|-?\d+n)$`)

func (s *agentCode) callFunction(c *command) {
	var p struct {
		Code   string `json:"functionDeclaration"`
		ID     int    `json:"executionContextId"`
		Unique string `json:"uniqueContextId"`
		Object string `json:"objectId"`
		Args   []struct {
			Literal *string `json:"unserializableValue"`
		} `json:"arguments"`
	}
	if !c.onPage() || s.uploads.takeBuffers(c) || s.uploads.takeDrop(c) || !c.decode(&p) || s.refusals.stopRetry(c) {
		return
	}
	for _, argument := range p.Args {
		if argument.Literal != nil && !numberLiteral.MatchString(*argument.Literal) {
			c.decline("an unserializableValue must be NaN, Infinity, -Infinity, -0 or a BigInt")
			return
		}
	}
	w, ok := c.world(page.Place{ID: p.ID, Unique: p.Unique, Object: p.Object})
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
func (s *agentCode) runCode(c *command, w page.World, changes cdp.Object) {
	refusedSince := s.refusals.watch()
	end := c.target.BeginCode()
	c.send(cdp.With(c.Params, changes), func(m cdp.Message) {
		end()
		// The agent named its world by number, and clients retry only on the error for that.
		if m.Error != nil && m.Error.Message == "uniqueContextId not found" {
			m.Error = page.ErrNoWorld
		}
		s.clicks.answerAfter(c, w, func() {
			if why := refusedSince(); why != nil && m.Error == nil {
				m.Result = cdp.Thrown(why.Message)
			} else if m.Error == nil && s.Policy.Isolated() {
				m.Result = explainMissing(m.Result)
			}
			c.relay(m)
		})
	})
}

// missingName matches the message of an error that code gets for naming something of the site's.
var missingName = regexp.MustCompile(`^(ReferenceError: .* is not defined|TypeError: (window\..* is not a function|Cannot (read|set) properties of undefined.*))`)

// explainMissing adds to such an error that isolation may be its cause.
func explainMissing(result jsontext.Value) jsontext.Value {
	return rewordException(result, func(text string) string {
		return missingName.ReplaceAllString(text, "$0 (Statelock: if that is a variable or function of the site's, "+liftIsolation+")")
	})
}

// rewordException changes the description of what code threw, if it threw.
func rewordException(result jsontext.Value, reword func(string) string) jsontext.Value {
	var outer struct {
		Details jsontext.Value `json:"exceptionDetails"`
	}
	var details struct {
		Exception jsontext.Value `json:"exception"`
	}
	var exception struct {
		Description string `json:"description"`
	}
	if !bytes.Contains(result, []byte(`"exceptionDetails"`)) || cdp.Decode(result, &outer) != nil ||
		cdp.Decode(outer.Details, &details) != nil || cdp.Decode(details.Exception, &exception) != nil {
		return result
	}
	explained := reword(exception.Description)
	if explained == exception.Description {
		return result
	}
	thrown := cdp.With(details.Exception, cdp.Object{"description": explained})
	return cdp.With(result, cdp.Object{"exceptionDetails": cdp.With(outer.Details, cdp.Object{"exception": thrown})})
}

func (s *agentCode) inspectObject(c *command) {
	var p struct {
		Object  string `json:"objectId"`
		Promise string `json:"promiseObjectId"`
	}
	if !c.decode(&p) || !c.onPage() {
		return
	}
	if c.Method == "Runtime.awaitPromise" {
		p.Object = p.Promise
	}
	if _, ok := c.world(page.Place{Object: p.Object}); !ok {
		return
	}
	// Piercing lists the listeners of every world, and internal properties lead to the variables of a closure.
	c.send(cdp.With(c.Params, cdp.Object{"pierce": nil}), func(m cdp.Message) {
		m.Result = cdp.With(m.Result, cdp.Object{"internalProperties": nil})
		c.relay(m)
	})
}

func (s *agentCode) resolveNode(c *command) {
	var p struct {
		ID int `json:"executionContextId"`
	}
	if !c.decode(&p) || !c.onPage() {
		return
	}
	if p.ID == 0 && !s.Policy.Isolated() {
		c.forward()
	} else if w, ok := c.world(page.Place{ID: p.ID}); ok {
		c.send(cdp.With(c.Params, cdp.Object{"executionContextId": w.ID}), c.relay)
	}
}

// unnamedWorld stands for a world that the agent gave no name, since hooks are installed by name.
const unnamedWorld = "agent"

func (s *agentCode) createWorld(c *command) {
	var p struct {
		Name  string `json:"worldName"`
		Frame string `json:"frameId"`
	}
	if !c.decode(&p) || !c.onPage() || !c.namesWorld(p.Name) {
		return
	}
	if p.Name == "" {
		p.Name = unnamedWorld
	}
	c.target.AdmitWorld(p.Name)
	if !s.Policy.Isolated() {
		c.send(cdp.Encode(cdp.Object{"frameId": p.Frame, "worldName": p.Name}), c.relay)
		return
	}
	// A world that the agent's own session made would start without the hooks.
	s.tasks.Go(func() {
		if w, ok := c.world(page.Place{Frame: p.Frame, Name: p.Name}); ok {
			c.reply(cdp.Object{"executionContextId": w.ID})
		}
	})
}

func (s *agentCode) addInitScript(c *command) {
	var p struct {
		Code  string `json:"source"`
		World string `json:"worldName"`
		Now   bool   `json:"runImmediately"`
	}
	if !c.decode(&p) || !c.onPage() || !c.namesWorld(p.World) {
		return
	}
	if p.World != "" {
		c.target.AdmitWorld(p.World)
	}
	c.reply(cdp.Object{"identifier": c.target.AddInitScript(p.World, p.Code, p.Now)})
}

func (s *agentCode) removeInitScript(c *command) {
	var p struct {
		ID string `json:"identifier"`
	}
	if c.decode(&p) && c.onPage() {
		c.target.RemoveInitScript(p.ID)
		c.acknowledge()
	}
}

func (s *agentCode) addBinding(c *command) {
	var p struct {
		Name  string `json:"name"`
		ID    int    `json:"executionContextId"`
		World string `json:"executionContextName"`
	}
	if !c.decode(&p) || !c.onPage() || !c.namesWorld(p.World) {
		return
	}
	if page.UsesGlobal(p.Name) {
		c.decline("a binding named %q would replace something that Statelock's guard needs; choose another name", p.Name)
		return
	}
	changes := cdp.Object{}
	if p.ID != 0 {
		w, ok := c.world(page.Place{ID: p.ID})
		if !ok {
			return
		}
		changes["executionContextId"] = w.ID
	} else if p.World == "" && s.Policy.Isolated() {
		// In the site's world it could replace one of the site's functions.
		changes["executionContextName"] = page.StandInName
	}
	c.send(cdp.With(c.Params, changes), c.relay)
}

// plainAttribute matches attributes whose value a browser never runs or loads as a script.
var plainAttribute = regexp.MustCompile(`^(data-.+|aria-.+|id|class|style|title|role|tabindex|hidden|value|checked|selected)$`)

// edit forwards a command that changes the DOM or a style sheet, as an edit of the agent's.
func (s *agentCode) edit(c *command) {
	var p struct {
		Name  string `json:"name"`
		Value string `json:"value"`
	}
	if !c.decode(&p) || !c.onPage() {
		return
	}
	styles := strings.HasPrefix(c.Method, "CSS.")
	startsNothing := styles || c.Method == "DOM.removeAttribute" ||
		c.Method == "DOM.setAttributeValue" && plainAttribute.MatchString(p.Name) || c.Method == "DOM.setNodeValue" && p.Value == ""
	if s.Policy.Isolated() && !startsNothing {
		c.decline("%s could start a script as the site. Make the change from agent code, or %s", c.Method, liftIsolation)
		return
	}
	ctx, cancel := context.WithTimeout(s.ctx, s.Settings.CDPCommandTimeout)
	defer cancel()
	c.target.Edit(ctx, styles, func() { c.forward() })
}
