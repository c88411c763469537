package page

import (
	"bytes"
	"context"
	"strings"
	"time"

	"github.com/statelock/statelock/internal/browser/cdp"
)

// A Kind says what a Question or a Finding is about.
type Kind string

// The kinds, as the guard spells them.
const (
	Input          Kind = "input"     // real input that the lock does not cover
	Interfere      Kind = "interfere" // a change while judged input is being dispatched
	Click          Kind = "click"     // element.click()
	Synthetic      Kind = "synthetic" // another event made by code
	Submit         Kind = "submit"    // a form that is sent without judged input
	Change         Kind = "change"    // a form control set by code
	Files          Kind = "files"     // a file input set by code
	Style          Kind = "style"     // a style change that leaves no mutation
	Tamper         Kind = "tamper"    // something else that forges the page
	Request        Kind = "request"   // a way out that shows no stack
	Script         Kind = "script"    // markup that would run as the site
	Load           Kind = "load"      // markup that loads something
	UnloadListener Kind = "unload"    // a listener for the moment at which the document goes
	Cookie         Kind = "cookie"    // a read of all cookies, or of the one in What
)

// A Question is something that is about to happen in a page, which waits for the Answer.
type Question struct {
	Frame  *Frame `json:"-"`
	Author Author `json:"-"`
	Kind   Kind   `json:"kind"`
	What   string `json:"what"`
	// Activates and Commit describe an event as policy.Action does.
	Activates bool `json:"activates"`
	Commit    bool `json:"commit"`
	// Covered is set if it is the event that the lock was armed for, and only the page has changed.
	Covered bool `json:"covered"`

	guard *world
}

// An Answer tells the guard what to do.
type Answer string

// AllowAgent allows, and tells the guard that the code is the agent's.
const (
	Allow      Answer = "allow"
	AllowAgent Answer = "agent"
	Deny       Answer = "deny"
)

// A Finding is something that agent code has done.
type Finding struct {
	Kind Kind   `json:"kind"`
	What string `json:"what"`
}

// A Form is a form whose data was collected, as it is just before it is sent.
type Form struct {
	Action string
	Author Author
	At     time.Time
}

// settleEvery bounds how many batches of the site's changes the guard keeps.
const settleEvery = 16

const maxForms = 16

var guardMark = []byte(`"url":"` + GuardName + `"`)

// FromGuard reports whether an event names the guard as a script, or has it on its stack.
func FromGuard(params []byte) bool { return bytes.Contains(params, guardMark) }

// consoleEvent reads the guard's messages. They are console traces, as only those carry asynchronous callers.
func (t *Target) consoleEvent(m cdp.Message) {
	if !FromGuard(m.Params) {
		return
	}
	var e struct {
		World int    `json:"executionContextId"`
		Stack *Stack `json:"stackTrace"`
		Args  []struct {
			Value string `json:"value"`
		} `json:"args"`
	}
	var message struct {
		Question
		Batch int  `json:"batch"`
		Waits bool `json:"waits"`
	}
	if cdp.Decode(m.Params, &e) != nil || len(e.Args) != 1 {
		return
	}
	w := t.worlds[e.World]
	if w == nil || w.name != GuardName || cdp.Decode([]byte(e.Args[0].Value), &message) != nil {
		return
	}
	if message.Kind == "ready" {
		f := t.frame(w.frame, "")
		f.guard, f.document, f.url = w, document{}, message.What
		t.browser.wake()
		return
	}
	f := t.browser.frames[w.frame]
	if f == nil {
		return
	}
	above := Nobody
	if message.Kind == "handled" {
		above = Site
	}
	author := t.author(e.Stack, above)
	switch {
	case message.Waits:
		t.question, t.browser.asked = &message.Question, time.Now()
		t.question.Frame, t.question.Author, t.question.guard = f, author, w
	case message.Batch > 0 && f.guard == w:
		f.changed(message.Batch, author == Agent || message.Kind == "command" || author == Nobody && t.editing > 0)
	case message.Kind == "form":
		forms := t.browser.forms
		t.browser.forms = append(forms[max(0, len(forms)-maxForms):], Form{Action: message.What, Author: author, At: time.Now()})
		t.browser.wake()
	case message.Kind == "body":
		t.Tab.reading(message.What)
	case message.Kind == "address" && author == Agent:
		f.forged = "changed the page's address to " + message.What
	}
}

// changed tells the guard who made a batch of changes. The caller holds mu.
func (f *Frame) changed(batch int, byAgent bool) {
	f.batch = batch
	w := f.guard
	if !byAgent {
		if batch%settleEvery == 0 {
			w.target.send("Runtime.evaluate", w.guardCall("settle", batch))
		}
		return
	}
	f.blamed++
	f.blaming++
	w.target.Send("Runtime.evaluate", w.guardCall("settle", batch, true), func(m cdp.Message) {
		var e evaluation
		var finding *Finding
		failed := m.Error != nil || cdp.Decode(m.Result, &e) != nil || e.decode(&finding) != nil
		f.browser.mu.Lock()
		defer f.browser.mu.Unlock()
		defer f.browser.wake()
		if f.guard != w {
			return
		}
		f.blaming--
		switch {
		case failed:
			f.forged = "made a change that Statelock could not inspect"
		case finding != nil:
			f.scripted = f.scripted || finding.Kind == Script
			f.loadedAt = time.Now()
			f.browser.tasks.Go(func() { f.browser.watcher.Found(f, *finding) })
		}
	})
}

// Form returns the form that was sent to url within the window, in any tab.
// Its request may overtake the news of it, for which wait waits.
func (b *Browser) Form(ctx context.Context, url string, window time.Duration, wait bool) (form Form, found bool) {
	path := func(url string) string { return url[:strings.IndexAny(url+"?", "?#")] }
	_ = b.await(ctx, func() bool {
		for _, sent := range b.forms {
			if path(sent.Action) == path(url) && time.Since(sent.At) < window {
				form, found = sent, true
			}
		}
		return found || !wait
	})
	return form, found
}

// markupWindow is how long after the guard removed the agent's markup a request may still come from it.
const markupWindow = time.Second

// RunsAgentMarkup reports whether a request that looks like the site's may come
// from markup that the agent inserted. With sure set, it first lets the guard catch up.
func (f *Frame) RunsAgentMarkup(ctx context.Context, sure bool) bool {
	if sure {
		for _, t := range f.browser.Reached(f) {
			if !t.Busy() {
				_ = t.Ping(ctx)
			}
		}
	}
	found := false
	_ = f.browser.await(ctx, func() bool {
		inspected := true
		for _, at := range f.chain() {
			found = found || at.scripted || sure && time.Since(at.loadedAt) < markupWindow
			inspected = inspected && (at.blaming == 0 || at.guard == nil)
		}
		return found || inspected
	})
	return found
}

// Swallow keeps all real input from the frame's page until the next action.
func (f *Frame) Swallow(ctx context.Context) error { return f.call(ctx, nil, "swallow") }
