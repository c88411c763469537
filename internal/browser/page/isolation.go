package page

import (
	"errors"
	"strings"

	"github.com/statelock/statelock/internal/browser/cdp"
)

// Under isolation two things keep a world of the agent's from running code as the site: its content
// security policy stops scripts and javascript: URLs, and the hooks stop markup with handlers.

const confinement = "script-src 'unsafe-eval' 'wasm-unsafe-eval'; object-src 'none'"

var errUnconfined = errors.New(`this Chromium cannot keep agent code apart from the site's; update it, or add "agent_code: guarded" to the agent's policy`)

// isolate makes the stand-in for the site's world.
func (t *Target) isolate() {
	// An older Chromium ignores the parameter, and so finds fault only with the frame.
	t.Send("Page.createIsolatedWorld", cdp.Object{"frameId": "", "contentSecurityPolicy": 0}, func(m cdp.Message) {
		if m.Error != nil && strings.HasPrefix(m.Error.Message, "No frame") {
			t.browser.tasks.Go(func() { t.browser.watcher.Failed(errUnconfined) })
		}
	})
	t.admit(StandInName)
}

func (t *Target) isolates(w *world) bool {
	return t.browser.isolated && !w.main && t.browser.agentWorlds[w.name]
}

// expectHooks is called for a new world. In one that Chromium made to run the hooks, they are the very next
// event. Any other came of agent code touching a window that was not ready, such as another tab's.
func (t *Target) expectHooks(w *world) {
	if t.scriptless && w.main && w.frame == t.ID {
		t.enableDebugger()
	}
	if !t.isolates(w) {
		return
	} else if t.scriptless {
		// No script is announced there, and none could run as the site's.
		t.confine(w)
		return
	}
	// A new target reports all its worlds first and their scripts afterwards, but no agent code has run there.
	if t.ready {
		t.unhooked = w
	}
	t.Send("Runtime.getIsolateId", nil, func(cdp.Message) {
		t.browser.mu.Lock()
		defer t.browser.mu.Unlock()
		if !w.confined && !w.reported && t.worlds[w.id] == w {
			t.reportUnhooked(w)
		}
	})
}

// scriptStarts confines a new world, if the script is its hooks.
func (t *Target) scriptStarts(w *world, name, hash string) {
	awaited := w != nil && (w == t.unhooked || !t.ready && t.isolates(w) && !w.confined)
	// Any script can take their name, but no agent code runs before the first world is confined.
	if awaited && name == hooksScript && t.browser.agentHooksHash == "" {
		t.browser.agentHooksHash = hash
	}
	if !awaited || hash != t.browser.agentHooksHash {
		t.missHooks()
		return
	}
	t.unhooked, t.starting = nil, w
	t.confine(w)
}

func (t *Target) confine(w *world) {
	w.confined = true
	// Only this command gives a world a policy.
	t.send("Page.createIsolatedWorld", cdp.Object{"frameId": w.frame, "worldName": w.name, "contentSecurityPolicy": confinement})
	t.runInitScripts(w)
	t.browser.wake()
}

// exceptionThrown finds hooks that did not finish, as when their document was made with the stack nearly full.
func (t *Target) exceptionThrown(m cdp.Message) {
	var e struct {
		Details struct {
			World int `json:"executionContextId"`
		} `json:"exceptionDetails"`
	}
	if w := t.starting; w != nil && cdp.Decode(m.Params, &e) == nil && e.Details.World == w.id {
		t.reportUnhooked(w)
	}
}

// missHooks is called for each event that is not the start of the hooks.
func (t *Target) missHooks() {
	if t.starting = nil; t.unhooked != nil {
		t.reportUnhooked(t.unhooked)
	}
}

// reportUnhooked distrusts every page that a world's built-ins can reach, since with them agent code can act as the site.
func (t *Target) reportUnhooked(w *world) {
	if w.reported = true; t.unhooked == w {
		t.unhooked = nil
	}
	b := t.browser
	for _, f := range b.frames {
		if f.Tab == t.Tab || f.Tab == t.Tab.opener || f.Tab.opener == t.Tab {
			f.scripted = true
		}
	}
	if f := b.frames[t.ID]; f != nil {
		b.tasks.Go(func() { b.watcher.Found(f, Finding{Kind: Script, What: "a window that Statelock had not prepared"}) })
	}
}
