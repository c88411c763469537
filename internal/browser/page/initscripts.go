package page

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/statelock/statelock/internal/browser/cdp"
)

// An initScript is code that is run in every new document.
type initScript struct {
	id, world, code string
	// added is Chromium's answer, which names the script to it.
	added   jsontext.Value
	removed bool
}

// noCode matches the scripts that clients add only to have a world made.
var noCode = regexp.MustCompile(`^\s*(//# sourceURL=[\w:]*\s*)?$`)

// AddInitScript has agent code run in every new document, after the guard and the hooks and before
// the site's scripts, and returns its id. Under isolation, code for the site's world runs in its stand-in.
func (t *Target) AddInitScript(worldName, code string, now bool) string {
	t.browser.mu.Lock()
	defer t.browser.mu.Unlock()
	script := &initScript{id: "statelock-" + strconv.Itoa(t.Tab.next()), world: worldName, code: AgentCode(code)}
	if noCode.MatchString(code) {
		return script.id
	}
	t.trace()
	t.initScripts = append(t.initScripts, script)
	if !t.browser.isolated {
		t.install(script, now)
		return script.id
	}
	// Chromium would run it before its world is confined, so Statelock runs it while the document waits.
	script.world = cmp.Or(worldName, StandInName)
	if t.hold == nil {
		t.holdDocuments()
	}
	for _, w := range t.worlds {
		if now && w.confined && w.name == script.world {
			t.run(w, script.code)
		}
	}
	return script.id
}

// RemoveInitScript undoes AddInitScript.
func (t *Target) RemoveInitScript(id string) {
	t.browser.mu.Lock()
	defer t.browser.mu.Unlock()
	if i := slices.IndexFunc(t.initScripts, func(s *initScript) bool { return s.id == id }); i >= 0 {
		t.uninstall(t.initScripts[i])
		t.initScripts = slices.Delete(t.initScripts, i, i+1)
	}
}

func (t *Target) runInitScripts(w *world) {
	for _, script := range t.initScripts {
		if script.world == w.name {
			t.run(w, script.code)
		}
	}
}

// holdDocuments has each new document stop, once the scripts that were added so far have run.
func (t *Target) holdDocuments() {
	if t.hold != nil {
		t.uninstall(t.hold)
	}
	// In a popup that waits to run, Chromium runs the script at once, and a pause within that wait would never end it.
	t.hold = &initScript{world: GuardName, code: named(`if (window !== top || document.readyState === "loading") debugger`, GuardName)}
	t.install(t.hold, false)
}

// startDocument lets such a document go on. Its init scripts have been sent by now, and
// Debugger.resume would overtake them.
func (t *Target) startDocument() {
	t.Send("Runtime.getIsolateId", nil, func(cdp.Message) { t.send("Debugger.resume", nil) })
}

func (t *Target) install(script *initScript, now bool) {
	params := cdp.Object{"source": script.code, "worldName": script.world, "runImmediately": now}
	t.Send("Page.addScriptToEvaluateOnNewDocument", params, func(m cdp.Message) {
		t.browser.mu.Lock()
		defer t.browser.mu.Unlock()
		if script.added = m.Result; script.removed {
			t.uninstall(script)
		}
	})
}

func (t *Target) uninstall(script *initScript) {
	if script.removed = true; script.added != nil {
		t.send("Page.removeScriptToEvaluateOnNewDocument", script.added)
	}
}
