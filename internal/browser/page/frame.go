package page

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/statelock/statelock/internal/browser/cdp"
)

// A Frame is a tab's top page or one of its iframes.
type Frame struct {
	ID  string
	Tab *Tab

	// number puts a tab's frames in the order in which they were made.
	number  int
	browser *Browser
	parent  *Frame
	target  *Target
	url     string
	// guard is the world of the current document's guard, once it has reported in.
	guard *world
	// navigation is Chromium's name for the kind of load that started last, such as "reload".
	navigation string
	document

	// searched is set while the guard knows which of its text to mask. Tab.measuring guards it.
	searched bool
}

// document is what is known of a frame's current document.
type document struct {
	// batch is the last batch of changes whose author is known. blamed counts the agent's.
	batch, blamed int
	// blaming counts the agent's batches that the guard has yet to inspect.
	blaming int
	// forged says what agent code did to the document that cannot be taken back.
	forged string
	// scripted is set once agent code may be running as the site's own.
	scripted bool
	// loadedAt is when the guard last found markup of the agent's that loads something.
	loadedAt time.Time
}

// ErrClosed reports that a frame or its tab no longer exists.
var ErrClosed = errors.New("the page has closed")

func (t *Target) frame(id, parent string) *Frame {
	f := t.browser.frames[id]
	if f == nil {
		f = &Frame{ID: id, Tab: t.Tab, number: t.Tab.next(), browser: t.browser, url: "about:blank"}
		t.browser.frames[id] = f
	}
	if f.parent == nil && parent != "" {
		f.parent = t.browser.frames[parent]
	}
	if f.target != t {
		f.target, f.guard = t, nil
	}
	return f
}

func (t *Target) pageEvent(m cdp.Message) {
	var e struct {
		FrameID     string `json:"frameId"`
		Parent      string `json:"parentFrameId"`
		URL         string `json:"url"`
		Reason      string `json:"reason"`
		Name        string `json:"name"`
		Disposition string `json:"disposition"`
		Navigation  string `json:"navigationType"`
		Type        string `json:"type"`
		Message     string `json:"message"`
		Prompt      string `json:"defaultPrompt"`
		Frame       struct {
			ID       string `json:"id"`
			Parent   string `json:"parentId"`
			URL      string `json:"url"`
			Fragment string `json:"urlFragment"`
		} `json:"frame"`
	}
	if t.Tab == nil || cdp.Decode(m.Params, &e) != nil {
		return
	}
	b, tab := t.browser, t.Tab
	f := b.frames[e.FrameID]
	switch m.Method {
	case "Page.frameAttached":
		t.frame(e.FrameID, e.Parent)
	case "Page.frameNavigated":
		f = t.frame(e.Frame.ID, e.Frame.Parent)
		f.url = e.Frame.URL + e.Frame.Fragment
		tab.committed(f)
		b.visit(f)
		if f.ID == t.ID {
			t.stopTracing()
		}
	case "Page.navigatedWithinDocument":
		if f != nil {
			f.url = e.URL
		}
	case "Page.frameDetached":
		if e.Reason != "swap" {
			b.remove(f)
			tab.finish(e.FrameID)
		}
	case "Page.frameRequestedNavigation":
		if e.Disposition == "currentTab" {
			tab.expect(e.FrameID)
		}
	case "Page.windowOpen":
		// Its first request may be the action's write.
		tab.expect("a new tab")
	case "Page.frameStartedNavigating":
		if f != nil && e.Navigation != "sameDocument" && e.Navigation != "historySameDocument" {
			f.navigation = e.Navigation
			tab.navigating(f, e.URL)
		}
	case "Page.frameStoppedLoading":
		tab.finish(e.FrameID)
	case "Page.lifecycleEvent":
		if e.Name == "DOMContentLoaded" {
			tab.parsed(e.FrameID)
		} else if e.Name == "load" && f != nil {
			b.tasks.Go(func() { b.watcher.Loaded(f) })
		}
	case "Page.javascriptDialogOpening":
		tab.dialog, tab.lastDialog = true, Dialog{tab.lastDialog.Number + 1, e.Type, e.Message, e.Prompt}
	case "Page.javascriptDialogClosed":
		tab.dialog, tab.dialogClosed = false, time.Now()
	}
	b.wake()
}

func (b *Browser) remove(gone *Frame) {
	for id, f := range b.frames {
		if slices.Contains(f.chain(), gone) {
			delete(b.frames, id)
		}
	}
}

// chain lists the frames from the top page down to f. The caller holds mu.
func (f *Frame) chain() []*Frame {
	var frames []*Frame
	for at := f; at != nil; at = at.parent {
		frames = append(frames, at)
	}
	slices.Reverse(frames)
	return frames
}

// Chain lists the frames from the top page down to f.
func (f *Frame) Chain() []*Frame {
	f.browser.mu.Lock()
	defer f.browser.mu.Unlock()
	return f.chain()
}

// IsTop reports whether f is its tab's top page.
func (f *Frame) IsTop() bool { return f.ID == f.Tab.ID }

// URL returns the address of the frame's document.
func (f *Frame) URL() string {
	f.browser.mu.Lock()
	defer f.browser.mu.Unlock()
	return f.url
}

// Addresses lists the URLs by which a policy may claim the frame: its own and
// those of the frames around it. A blank document goes by the origin that it inherited.
func (f *Frame) Addresses() []string {
	f.browser.mu.Lock()
	defer f.browser.mu.Unlock()
	var urls []string
	for at := f; at != nil; at = at.parent {
		if !isWeb(at.url) && at.guard != nil && isWeb(at.guard.origin) {
			urls = append(urls, at.guard.origin+"/")
		} else {
			urls = append(urls, at.url)
		}
	}
	return urls
}

// Reloading reports whether the frame's last load was a reload.
func (f *Frame) Reloading() bool {
	f.browser.mu.Lock()
	defer f.browser.mu.Unlock()
	return f.navigation == "reload" || f.navigation == "reloadBypassingCache" || f.navigation == "restoreWithPost"
}

// Gone reports whether the frame has been removed, or its tab closed.
func (f *Frame) Gone() bool { return f.browser.Frame(f.ID) != f }

type evaluation struct {
	Result struct {
		Value  jsontext.Value `json:"value"`
		Object string         `json:"objectId"`
	} `json:"result"`
	Exception *struct {
		Text  string `json:"text"`
		Value struct {
			Description string `json:"description"`
		} `json:"exception"`
	} `json:"exceptionDetails"`
}

func (e *evaluation) decode(into any) error {
	if e.Exception != nil {
		return fmt.Errorf("the guard failed: %s %s", e.Exception.Text, e.Exception.Value.Description)
	}
	if into == nil || len(e.Result.Value) == 0 {
		return nil
	}
	return cdp.Decode(e.Result.Value, into)
}

// waiting lists the guard's functions that return a promise. A paused page settles none, so the others must not await one.
var waiting = map[string]bool{"idle": true, "changed": true, "aimAtScriptClick": true, "typeSecret": true}

// guardCall returns the parameters of a Runtime.evaluate that calls one of the guard's functions.
func (w *world) guardCall(function string, args ...any) cdp.Object {
	list := cdp.Encode(args)
	return cdp.Object{
		"expression":      fmt.Sprintf("statelock.%s(%s)", function, list[1:len(list)-1]),
		"uniqueContextId": w.unique, "returnByValue": true, "awaitPromise": waiting[function],
	}
}

// call runs one of the guard's functions in that world's document.
func (w *world) call(ctx context.Context, result any, function string, args ...any) error {
	var e evaluation
	if err := w.target.Call(ctx, "Runtime.evaluate", w.guardCall(function, args...), &e); err != nil {
		return err
	}
	return e.decode(result)
}

// withGuard runs use with the guard of the frame's document, and again if that
// document is replaced meanwhile.
func (f *Frame) withGuard(ctx context.Context, use func(*world) error) error {
	for {
		w, err := f.awaitGuard(ctx)
		if err != nil {
			return err
		}
		var lost *cdp.Error
		if err = use(w); !errors.As(err, &lost) {
			return err
		}
		// The answer may overtake the events that tell of the new document.
		next, cancel := context.WithTimeout(ctx, guardPatience)
		_ = f.browser.await(next, func() bool { return f.guard != w })
		cancel()
		if ctx.Err() != nil {
			return err
		}
	}
}

// guardPatience is how long a document gets to report in before it is prompted.
const guardPatience = 20 * time.Millisecond

func (f *Frame) awaitGuard(ctx context.Context) (*world, error) {
	for {
		var w *world
		var t *Target
		gone := false
		ready := func() bool {
			w, t, gone = f.guard, f.target, f.browser.frames[f.ID] != f
			return w != nil || gone
		}
		if f.browser.changeUnless(ready) != nil {
			next, cancel := context.WithTimeout(ctx, guardPatience)
			_ = f.browser.await(next, ready)
			cancel()
		}
		switch {
		case gone:
			return nil, ErrClosed
		case w != nil:
			return w, nil
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		}
		// Chromium runs no script in a frame that nothing has touched yet.
		var made struct {
			ID int `json:"executionContextId"`
		}
		if t.Call(ctx, "Page.createIsolatedWorld", cdp.Object{"frameId": f.ID, "worldName": GuardName}, &made) == nil {
			_ = t.Call(ctx, "Runtime.evaluate", cdp.Object{"expression": f.browser.scripts.guard, "contextId": made.ID}, nil)
		}
	}
}

func (f *Frame) call(ctx context.Context, result any, function string, args ...any) error {
	return f.withGuard(ctx, func(w *world) error { return w.call(ctx, result, function, args...) })
}

// callOnNode calls a function in the guard's world with a node as its this.
func (w *world) callOnNode(ctx context.Context, node int, result any, function string, argument any) error {
	var resolved struct {
		Object struct {
			ID string `json:"objectId"`
		} `json:"object"`
	}
	if err := w.target.Call(ctx, "DOM.resolveNode", cdp.Object{"backendNodeId": node, "executionContextId": w.id}, &resolved); err != nil {
		return err
	}
	defer w.target.send("Runtime.releaseObject", cdp.Object{"objectId": resolved.Object.ID})
	return w.target.Call(ctx, "Runtime.callFunctionOn", cdp.Object{
		"objectId": resolved.Object.ID, "functionDeclaration": function, "arguments": []cdp.Object{{"value": argument}},
		"returnByValue": true, "awaitPromise": result != nil,
	}, result)
}

// callOnOwner calls one of the guard's functions with the element that shows inner, and one more argument.
func (w *world) callOnOwner(ctx context.Context, inner *Frame, result any, function string, argument any) error {
	var owner struct {
		Node int `json:"backendNodeId"`
	}
	if err := w.target.Call(ctx, "DOM.getFrameOwner", cdp.Object{"frameId": inner.ID}, &owner); err != nil {
		return err
	}
	var e evaluation
	if err := w.callOnNode(ctx, owner.Node, &e, "function (argument) { return statelock."+function+"(this, argument) }", argument); err != nil {
		return err
	}
	return e.decode(result)
}
