package page

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strings"

	"github.com/statelock/statelock/internal/browser/cdp"
)

// A Target is a page, a cross-site iframe or a worker.
type Target struct {
	ID, Type string
	// Tab is nil for a worker that belongs to no one tab.
	Tab *Tab

	browser        *Browser
	session        string
	browserContext string

	url    string
	worlds map[int]*world
	// agentScripts holds the names of the scripts that are the agent's but are not named so, by id.
	agentScripts map[string]string
	agentWorlds  map[string]bool
	initScripts  []*initScript
	// hold stops each new document for the init scripts.
	hold *initScript
	// unhooked is the agent's newest world, until its hooks start. It is then starting, until the next event.
	unhooked, starting *world
	// scriptless is set while its document may run no scripts.
	scriptless bool
	// tracing is set while V8 keeps asynchronous stacks, which slows promises down many times.
	tracing bool
	// running counts the agent's unanswered commands that run code.
	running int
	// editing counts those that edit the page without code.
	editing  int
	question *Question
	// ready is set once the renderer has carried out the set-up.
	ready bool
	// storage is set on a tab whose pages Statelock serves itself.
	storage *StorageTab
	// stopped is set while the page waits for an answer.
	stopped bool
	// authenticator is the id of a tab's own, if it has one.
	authenticator string
	// removing counts the passkeys that Statelock is taking out of it.
	removing int
}

func autoAttach(except ...string) cdp.Object {
	var filter []cdp.Object
	for _, kind := range append(except, "browser", "tab") {
		filter = append(filter, cdp.Object{"type": kind, "exclude": true})
	}
	return cdp.Object{"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true, "filter": append(filter, cdp.Object{})}
}

func (b *Browser) targetEvent(parent *Target, m cdp.Message) {
	var e struct {
		Session string `json:"sessionId"`
		Info    struct {
			ID          string `json:"targetId"`
			Type        string `json:"type"`
			URL         string `json:"url"`
			Context     string `json:"browserContextId"`
			Opener      string `json:"openerId"`
			ParentFrame string `json:"parentFrameId"`
		} `json:"targetInfo"`
	}
	if cdp.Decode(m.Params, &e) != nil {
		return
	}
	switch m.Method {
	case "Target.attachedToTarget":
		t := &Target{
			ID: e.Info.ID, Type: e.Info.Type, browser: b, session: e.Session, browserContext: e.Info.Context, url: e.Info.URL,
			worlds: map[int]*world{}, agentScripts: map[string]string{}, agentWorlds: map[string]bool{},
		}
		if parent != nil {
			t.Tab = parent.Tab
		}
		if t.Type == "page" {
			t.Tab = newTab(t, b.targets[e.Info.Opener])
			b.defaultContext = cmp.Or(b.defaultContext, t.browserContext)
		}
		b.targets[t.ID], b.bySession[t.session] = t, t
		if t.HasPages() {
			t.frame(t.ID, e.Info.ParentFrame).url = t.url
		}
		t.setUp()
	case "Target.detachedFromTarget":
		if t := b.bySession[e.Session]; t != nil {
			b.forget(t)
		}
	}
	b.wake()
}

func (b *Browser) forget(t *Target) {
	delete(b.bySession, t.session)
	if b.targets[t.ID] == t {
		b.targets[t.ID] = nil
	}
	closed := t.Type == "page"
	if closed {
		t.Tab.closed = true
	}
	maps.DeleteFunc(b.frames, func(_ string, f *Frame) bool {
		if f.target == t {
			f.guard = nil
		}
		// An iframe's own frame may be on its way back into its parent's process.
		return closed && f.Tab == t.Tab || f.target == t && f.ID != t.ID
	})
}

// HasPages reports whether the target shows documents, and so has a guard.
func (t *Target) HasPages() bool { return t.Tab != nil && (t.Type == "page" || t.Type == "iframe") }

// setUp waits for no answer: a target that waits for its debuggers may give
// none until the agent, too, has let it run. Commands keep their order, so the
// guard is in place before anything that the agent sends later.
func (t *Target) setUp() {
	// Statelock reads no response bodies, so Chromium need not keep any.
	t.send("Network.enable", cdp.Object{"maxTotalBufferSize": 1, "maxResourceBufferSize": 1, "maxPostDataSize": 1})
	if t.HasPages() {
		t.require("Page.enable", nil)
		t.require("Page.setLifecycleEventsEnabled", cdp.Object{"enabled": true})
		t.require("Runtime.enable", nil)
		t.addGuard()
	}
	if t.Type == "service_worker" && t.browser.directLoads != "" {
		t.require("Runtime.evaluate", cdp.Object{"expression": t.browser.directLoads})
	}
	t.Send("Runtime.getIsolateId", nil, func(cdp.Message) {
		t.browser.mu.Lock()
		defer t.browser.mu.Unlock()
		t.ready = true
		t.browser.wake()
	})
	// Service workers and shared workers are attached through the browser.
	t.send("Target.setAutoAttach", autoAttach("service_worker", "shared_worker"))
	start := func() { t.browser.hold(t, func() { t.send("Runtime.runIfWaitingForDebugger", nil) }) }
	if t.Type == "page" && t.browser.passkeys != nil {
		t.addAuthenticator(start)
	} else {
		start()
	}
}

func (t *Target) addGuard() {
	if t.browser.unguarded {
		t.addScript(t.browser.scripts.guard, GuardName)
		return
	}
	t.enableDebugger()
	t.addScript(t.browser.scripts.guard, GuardName)
	t.addScript(t.browser.scripts.siteHooks, "")
	if t.browser.isolated {
		t.isolate()
	}
}

// enableDebugger fails for as long as the target's document may run no scripts, as in a sandboxed iframe.
func (t *Target) enableDebugger() {
	t.Send("Debugger.enable", cdp.Object{"maxScriptsCacheSize": 0}, func(m cdp.Message) {
		t.check("Debugger.enable", m)
		t.browser.mu.Lock()
		defer t.browser.mu.Unlock()
		t.scriptless = m.Error != nil && strings.Contains(m.Error.Message, "prohibited")
	})
	// Only the guard's debugger statement may stop the page.
	t.require("Debugger.setBlackboxPatterns", cdp.Object{"patterns": []string{"^(?!" + GuardName + "$)"}, "skipAnonymous": true})
}

// AwaitSetUp must come before a navigation. The browser process starts one at once, and
// the new document would lack whatever the last renderer had not yet been told.
func (t *Target) AwaitSetUp(ctx context.Context) error {
	return t.browser.await(ctx, func() bool { return t.ready })
}

func (t *Target) addScript(code, world string) {
	t.require("Page.addScriptToEvaluateOnNewDocument", cdp.Object{"source": code, "worldName": world, "runImmediately": true})
}

func (t *Target) send(method string, params any) { t.browser.conn.Send(t.session, method, params, nil) }

// require sends a command without which the target would be unguarded.
func (t *Target) require(method string, params any) {
	t.Send(method, params, func(m cdp.Message) { t.check(method, m) })
}

func (t *Target) check(method string, m cdp.Message) {
	// A server error is what a target gives while it closes.
	if m.Error != nil && m.Error.Code != cdp.CodeNoSession && m.Error.Code != cdp.CodeServer {
		t.browser.tasks.Go(func() { t.browser.watcher.Failed(fmt.Errorf("%s: %w", method, m.Error)) })
	}
}

// Call runs a command on Statelock's session with the target.
func (t *Target) Call(ctx context.Context, method string, params, result any) error {
	return t.browser.conn.Call(ctx, t.session, method, params, result)
}

// Send is Call without the wait. done runs on the connection's goroutine.
func (t *Target) Send(method string, params any, done func(cdp.Message)) {
	t.browser.conn.Send(t.session, method, params, done)
}

// URL returns the address that the target had when it was attached.
func (t *Target) URL() string { return t.url }

// Frame returns the target's top frame, or nil if it has none or has closed.
func (t *Target) Frame() *Frame { return t.browser.Frame(t.ID) }
