package page

import (
	"strings"

	"github.com/statelock/statelock/internal/browser/cdp"
)

// An Author is whose code did something.
type Author int

// Nobody means that no script was running: real input, the parser, or the browser.
const (
	Nobody Author = iota
	Site
	Agent
)

// A Stack is a JavaScript stack, innermost call first, and the stack that scheduled it.
type Stack struct {
	Description string `json:"description"`
	Calls       []Call `json:"callFrames"`
	Parent      *Stack `json:"parent"`
}

// A Call is one frame of a Stack.
type Call struct {
	Function string `json:"functionName"`
	Script   string `json:"scriptId"`
	URL      string `json:"url"`
	Line     int    `json:"lineNumber"`
}

// IsStatelocks reports whether the call is in the guard or the hooks.
func (c Call) IsStatelocks() bool { return c.URL == GuardName || c.URL == hooksScript }

// reactions are the occasions on which the site's listeners answer something
// harmless. Chromium names whoever caused them as the listener's caller.
var reactions = map[string]bool{
	"scroll": true, "scrollend": true, "resize": true, "select": true, "selectionchange": true, "selectstart": true,
	"childList": true, "attributes": true, "characterData": true, "slotchange": true,
}

// Author says whose code a stack from the target belongs to.
func (t *Target) Author(stack *Stack) Author {
	t.browser.mu.Lock()
	defer t.browser.mu.Unlock()
	return t.author(stack, Nobody)
}

// author blames the agent if any of its code is among the callers, unless all
// that its code did was to give the site's listeners an occasion to run.
// above is Site if such listeners have just run and are no longer on the stack.
func (t *Target) author(stack *Stack, above Author) Author {
	for s := stack; s != nil; s = s.Parent {
		if above == Site && s != stack && reactions[s.Description] {
			return Site
		}
		handedOver := false
		for _, call := range s.Calls {
			switch {
			case t.isAgents(call):
				if handedOver {
					return Site
				}
				return Agent
			case call.URL == GuardName:
			case call.URL != hooksScript:
				above, handedOver = Site, false
			case call.Function == "handOver":
				handedOver = above == Site
			case call.Function == "handedByAgent",
				call.Function == "handedEarlier" && t.author(s.Parent, Nobody) == Agent:
				return Agent
			}
		}
	}
	return above
}

func (t *Target) isAgents(call Call) bool {
	if call.URL == agentScript {
		return true
	}
	// A popup and its opener can call each other's functions, but report only their own scripts.
	for _, other := range t.browser.bySession {
		if name, ok := other.agentScripts[call.Script]; ok && name == call.URL && t.sharesScripts(other) {
			return true
		}
	}
	return false
}

func (t *Target) sharesScripts(other *Target) bool {
	return t == other || t.Tab != nil && other.Tab != nil && (t.Tab.opener == other.Tab || other.Tab.opener == t.Tab)
}

func (t *Target) debuggerEvent(m cdp.Message) {
	switch m.Method {
	case "Debugger.scriptParsed":
		t.scriptParsed(m)
	case "Debugger.paused":
		t.paused()
	case "Debugger.resumed":
		t.resumed()
	}
}

// scriptParsed notes the scripts that agent code makes, which can take any name.
func (t *Target) scriptParsed(m cdp.Message) {
	var e struct {
		ID      string `json:"scriptId"`
		Name    string `json:"url"`
		Source  string `json:"embedderName"`
		Hash    string `json:"hash"`
		World   int    `json:"executionContextId"`
		Creator *Stack `json:"stackTrace"`
	}
	if cdp.Decode(m.Params, &e) != nil {
		return
	}
	w := t.worlds[e.World]
	if t.scriptStarts(w, e.Name, e.Hash); e.Name == agentScript {
		return
	}
	agents := false
	switch {
	case w != nil && w.name == GuardName:
	case w != nil && e.Name == hooksScript:
		// Statelock's hooks are the first script of every world.
		if w.hooks == "" {
			w.hooks = e.Hash
		}
		agents = w.hooks != e.Hash
	case w != nil && !w.main:
		agents = true
	case isWeb(e.Source):
		// An inline handler is compiled when it is first needed, by whoever happens to need it.
	default:
		agents = t.author(e.Creator, Nobody) == Agent
	}
	if agents {
		t.agentScripts[e.ID] = e.Name
	}
}

func isWeb(url string) bool {
	return strings.HasPrefix(url, "http://") || strings.HasPrefix(url, "https://")
}
