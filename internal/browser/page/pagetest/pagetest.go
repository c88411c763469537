// Package pagetest plays Chromium's part, for tests that need events in a chosen
// order or a page that gives no answer. Use it inside a synctest bubble.
package pagetest

import (
	"bufio"
	"net"
	"slices"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/page"
	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/internal/tasks"
)

// The browser has one tab, with this id for its target, its top frame and its CDP session. It shows URL.
const (
	Tab = "tab"
	URL = "https://erp.example/app"
)

const (
	root       = "browser"
	guardWorld = 2
)

// A Chromium answers every command with an empty result, at once unless its page is busy.
type Chromium struct {
	Browser *page.Browser
	Tasks   *tasks.Group
	// Traffic, if set, gets the events of the Network and Fetch domains.
	Traffic func(*page.Target, cdp.Message)

	pipe net.Conn
	out  *tasks.Queue

	mu       sync.Mutex // guards the fields below
	received []cdp.Message
	busy     bool
	held     []cdp.Message
	findings []page.Finding
	failures []error
}

// Start returns a browser whose tab has loaded.
func Start(t *testing.T, settings *config.Settings) *Chromium {
	near, far := net.Pipe()
	c := &Chromium{pipe: far, Tasks: tasks.NewGroup(t.Context(), func(err error) { t.Error(err) })}
	c.out = c.Tasks.NewQueue()
	conn := cdp.NewConn(near)
	c.Browser = page.New(conn, c.Tasks, settings, false, watcher{c})
	c.Tasks.Go(func() { _ = conn.Run(func(m cdp.Message) { c.Browser.Handle(m) }) })
	c.Tasks.Go(c.serve)
	t.Cleanup(func() {
		_ = far.Close()
		c.Tasks.Close()
	})
	if err := c.Browser.Attach(t.Context()); err != nil {
		t.Fatal(err)
	}
	c.EmitFromBrowser("Target.attachedToTarget", cdp.Object{"sessionId": Tab, "targetInfo": cdp.Object{"targetId": Tab, "type": "page", "url": URL}})
	c.Emit("Runtime.executionContextCreated", cdp.Object{"context": cdp.Object{"id": guardWorld, "name": page.GuardName, "auxData": cdp.Object{"frameId": Tab}}})
	c.Report(cdp.Object{"kind": "ready", "what": URL}, Stack())
	return c
}

func (c *Chromium) serve() {
	for reader := bufio.NewReader(c.pipe); ; {
		data, err := reader.ReadBytes(0)
		if err != nil {
			return
		}
		m, _ := cdp.Parse(data[:len(data)-1])
		answer := cdp.Message{ID: m.ID, HasID: true, Result: cdp.Encode(cdp.Object{"sessionId": root})}
		c.mu.Lock()
		if c.received = append(c.received, m); c.busy && m.Session == Tab {
			c.held = append(c.held, answer)
		} else {
			c.write(answer)
		}
		c.mu.Unlock()
	}
}

func (c *Chromium) write(m cdp.Message) {
	c.out.Add(func() { _, _ = c.pipe.Write(append(m.Bytes(), 0)) })
}

// Busy keeps the page from answering until free is called.
func (c *Chromium) Busy() (free func()) {
	set := func(busy bool) {
		c.mu.Lock()
		defer c.mu.Unlock()
		for _, answer := range c.held {
			c.write(answer)
		}
		c.busy, c.held = busy, nil
	}
	set(true)
	return func() {
		set(false)
		synctest.Wait()
	}
}

// Emit sends an event of the tab, and returns once all that it leads to is done or waiting.
func (c *Chromium) Emit(method string, params cdp.Object) { c.emit(Tab, method, params) }

// EmitFromBrowser is Emit for an event of the browser process.
func (c *Chromium) EmitFromBrowser(method string, params cdp.Object) { c.emit(root, method, params) }

func (c *Chromium) emit(session, method string, params cdp.Object) {
	c.write(cdp.Message{Session: session, Method: method, Params: cdp.Encode(params)})
	synctest.Wait()
}

// Report sends a message of the guard's about what the code on a stack did.
func (c *Chromium) Report(message cdp.Object, by *page.Stack) {
	stack := Stack(page.GuardName)
	stack.Parent = by
	c.Emit("Runtime.consoleAPICalled", cdp.Object{"executionContextId": guardWorld, "stackTrace": stack, "args": []cdp.Object{{"value": string(cdp.Encode(message))}}})
}

// Stack returns one with a call in each of the scripts, the innermost first.
func Stack(scripts ...string) *page.Stack {
	stack := new(page.Stack)
	for _, url := range scripts {
		stack.Calls = append(stack.Calls, page.Call{URL: url})
	}
	return stack
}

// Received returns the commands so far that have one of the methods.
func (c *Chromium) Received(methods ...string) []cdp.Message {
	synctest.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(c.received), func(m cdp.Message) bool { return !slices.Contains(methods, m.Method) })
}

// Reported returns what the Browser has told its Watcher.
func (c *Chromium) Reported() ([]page.Finding, []error) {
	synctest.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.findings, c.failures
}

type watcher struct{ c *Chromium }

func (watcher) Ask(*page.Question) page.Answer { return page.Deny }
func (watcher) Loaded(*page.Frame)             {}

func (w watcher) Found(_ *page.Frame, finding page.Finding) {
	w.c.mu.Lock()
	defer w.c.mu.Unlock()
	w.c.findings = append(w.c.findings, finding)
}

func (w watcher) Failed(err error) {
	w.c.mu.Lock()
	defer w.c.mu.Unlock()
	w.c.failures = append(w.c.failures, err)
}

func (w watcher) Traffic(t *page.Target, m cdp.Message) {
	if w.c.Traffic != nil {
		w.c.Traffic(t, m)
	}
}
