package page

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/statelock/statelock/internal/browser/cdp"
)

// A world is one JavaScript context of a document.
type world struct {
	id                   int
	unique, name, origin string
	frame                string
	main                 bool
	target               *Target
	// hooks is the hash of the hooks that Statelock ran there.
	hooks string
	// confined is set, under isolation, once agent code may run there, and reported if it never may.
	confined, reported bool
}

// asyncDepth is how many asynchronous callers a stack goes back.
const asyncDepth = 32

// ErrInternal reports that a command names the guard's world.
var ErrInternal = errors.New("the world is Statelock's own")

// ErrNoWorld has Chromium's wording, by which clients know to try again.
var ErrNoWorld = &cdp.Error{Code: cdp.CodeServer, Message: "Cannot find context with specified id"}

func (t *Target) runtimeEvent(m cdp.Message) {
	if m.Method == "Runtime.exceptionThrown" {
		t.exceptionThrown(m)
	}
	t.missHooks()
	switch m.Method {
	case "Runtime.consoleAPICalled":
		t.consoleEvent(m)
		return
	case "Runtime.executionContextCreated":
		var e struct {
			Context struct {
				ID     int    `json:"id"`
				Unique string `json:"uniqueId"`
				Name   string `json:"name"`
				Origin string `json:"origin"`
				Aux    struct {
					Main  bool   `json:"isDefault"`
					Frame string `json:"frameId"`
				} `json:"auxData"`
			} `json:"context"`
		}
		if cdp.Decode(m.Params, &e) == nil {
			c := e.Context
			t.worlds[c.ID] = &world{id: c.ID, unique: c.Unique, name: c.Name, origin: c.Origin, frame: c.Aux.Frame, main: c.Aux.Main, target: t}
			t.expectHooks(t.worlds[c.ID])
		}
	case "Runtime.executionContextDestroyed":
		var e struct {
			ID int `json:"executionContextId"`
		}
		if cdp.Decode(m.Params, &e) == nil && t.worlds[e.ID] != nil {
			t.worldDestroyed(t.worlds[e.ID])
		}
	case "Runtime.executionContextsCleared":
		for _, w := range t.worlds {
			t.worldDestroyed(w)
		}
		// The next document may be in another process, which numbers its scripts anew.
		clear(t.agentScripts)
	}
	t.browser.wake()
}

func (t *Target) worldDestroyed(w *world) {
	delete(t.worlds, w.id)
	if f := t.browser.frames[w.frame]; f != nil && f.guard == w {
		f.guard = nil
	}
}

func (t *Target) run(w *world, code string) {
	t.send("Runtime.evaluate", cdp.Object{"expression": code, "uniqueContextId": w.unique})
}

// findWorld returns a frame's world by name. The site's has none.
func (t *Target) findWorld(frame, name string) *world {
	for _, w := range t.worlds {
		if w.frame == frame && w.name == name && w.main == (name == "") {
			return w
		}
	}
	return nil
}

// AdmitWorld has the hooks start a world that the agent names, in every document.
func (t *Target) AdmitWorld(name string) {
	t.browser.mu.Lock()
	defer t.browser.mu.Unlock()
	t.admit(name)
}

func (t *Target) admit(name string) {
	if t.agentWorlds[name] {
		return
	}
	t.agentWorlds[name], t.browser.agentWorlds[name] = true, true
	t.addScript(t.browser.scripts.agentHooks, name)
	if t.hold != nil {
		t.holdDocuments()
	}
}

// A Place is where a command of the agent's wants to run. The zero Place is the
// site's world of the target's top frame.
type Place struct {
	ID             int
	Unique, Object string
	// Frame and Name go together.
	Frame, Name string
}

// A World is where the agent's command may run.
type World struct {
	ID     int
	Unique string
	// Site is set when that is the site's own world.
	Site bool
}

// World finds the world for a command of the agent's. Under isolation, the
// site's world is replaced by its stand-in unless an object ties the command to it.
func (t *Target) World(ctx context.Context, place Place) (World, error) {
	if place.Object != "" {
		// An object's id reads isolate.context.number.
		parts := strings.Split(place.Object, ".")
		if len(parts) != 3 {
			return World{}, &cdp.Error{Code: cdp.CodeServer, Message: "Invalid remote object id"}
		}
		if place.ID, _ = strconv.Atoi(parts[1]); place.ID == 0 {
			return World{}, ErrNoWorld
		}
	}
	var found *world
	find := func() bool {
		found = t.worlds[place.ID]
		for _, w := range t.worlds {
			if place.ID == 0 && (w.unique == place.Unique || place.Unique == "" && w.main && w.frame == t.ID) {
				found = w
			}
		}
		if place.Name != "" {
			found = t.findWorld(place.Frame, place.Name)
		}
		if found != nil && found.main && t.browser.isolated && place.Object == "" {
			found = t.findWorld(found.frame, StandInName)
		}
		return found != nil && (found.confined || !t.isolates(found))
	}
	// Chromium holds a command that names no world until a navigation is over, and runs it in the new document.
	if place == (Place{}) && t.browser.isolated {
		_ = t.Ping(ctx) // The search below fails as well.
	}
	// The agent may hear of a world before Statelock does, and a stand-in is made a moment after the site's.
	for range 3 {
		t.browser.mu.Lock()
		ok := find()
		t.browser.mu.Unlock()
		if ok && found.name == GuardName {
			return World{}, ErrInternal
		}
		if ok {
			return World{ID: found.id, Unique: found.unique, Site: found.main}, nil
		}
		if t.Ping(ctx) != nil {
			break
		}
	}
	return World{}, ErrNoWorld
}

// SiteWorld returns the id of the site's world for which the world with this id stands in, or 0.
func (t *Target) SiteWorld(id int) int {
	t.browser.mu.Lock()
	defer t.browser.mu.Unlock()
	if w := t.worlds[id]; w != nil && w.name == StandInName {
		if site := t.findWorld(w.frame, ""); site != nil {
			return site.id
		}
	}
	return 0
}

// Ping returns once the target's thread has come round, and so has sent the events of all that it did before.
func (t *Target) Ping(ctx context.Context) error {
	return t.Call(ctx, "Runtime.getIsolateId", nil, nil)
}

// BeginCode is called before agent code is sent to the target, and the function
// that it returns once the command is answered.
func (t *Target) BeginCode() (end func()) {
	t.browser.mu.Lock()
	defer t.browser.mu.Unlock()
	t.running++
	t.trace()
	return func() {
		t.browser.mu.Lock()
		defer t.browser.mu.Unlock()
		t.running--
	}
}

func (t *Target) trace() {
	if !t.tracing {
		t.tracing = true
		t.send("Runtime.setAsyncCallStackDepth", cdp.Object{"maxDepth": asyncDepth})
	}
}

// stopTracing is called for a new document, which holds no agent code yet.
func (t *Target) stopTracing() {
	if t.tracing && t.running == 0 && len(t.initScripts) == 0 {
		t.tracing = false
		t.send("Runtime.setAsyncCallStackDepth", cdp.Object{"maxDepth": 0})
	}
}

// Reached returns the targets of the frame's tab and of its opener in which agent code may have run.
// For a nil frame it returns those of every tab.
func (b *Browser) Reached(f *Frame) []*Target {
	b.mu.Lock()
	defer b.mu.Unlock()
	var reached []*Target
	for _, t := range b.bySession {
		if (t.tracing || b.unguarded && t.HasPages() && t.ready) && (f == nil || t == f.target || t.Tab == f.Tab.opener) {
			reached = append(reached, t)
		}
	}
	return reached
}
