// Package page is Statelock's own view of a browser: its tabs and frames, what
// they show, and what code does in them.
//
// It works on CDP sessions of its own, beside the agent's. In every document it
// runs the guard (js/guard), in a world that the agent cannot enter, and the
// hooks (js/hooks.js), in the worlds that the agent can. It decides nothing:
// it observes, names authors, and passes questions to a Watcher.
package page

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/logins"
	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/internal/policy/scope"
	"github.com/statelock/statelock/internal/tasks"
)

// A Watcher is told what happens in the pages. Unless a method says otherwise,
// each call has a goroutine of its own and may wait.
type Watcher interface {
	// Ask answers a question for which the page has stopped.
	Ask(*Question) Answer
	// Found reports what agent code has already done.
	Found(*Frame, Finding)
	// Loaded reports that a document has finished loading.
	Loaded(*Frame)
	// Failed reports that a target cannot be guarded.
	Failed(error)
	// Traffic passes on the events of the Network and Fetch domains, in order.
	// It must not wait. The target is nil for the browser's own.
	Traffic(*Target, cdp.Message)
}

// A Browser follows every target of one Chromium. It is safe for concurrent use.
type Browser struct {
	conn     *cdp.Conn
	tasks    *tasks.Group
	settings *config.Settings
	watcher  Watcher
	scripts  scripts
	isolated bool
	masks    Masks
	// directLoads is the script that has pages loaded past service workers, if they are.
	directLoads string
	// challenges is set if HTTP challenges are paused too.
	challenges bool
	// unguarded is set if pages are only read.
	unguarded bool
	// hold says when a new target may run.
	hold func(t *Target, start func())

	mu        sync.Mutex // guards the fields below, and those of every Target, Tab and Frame
	session   string
	targets   map[string]*Target
	bySession map[string]*Target
	frames    map[string]*Frame
	// agentWorlds holds the names of the agent's worlds in all targets.
	agentWorlds map[string]bool
	// agentHooksHash is the hash by which V8 reports their hooks.
	agentHooksHash string
	changed        chan struct{}
	forms          []Form
	visited        map[string][]logins.Place
	// passkeys is nil unless tabs have an authenticator.
	passkeys map[string]logins.Passkey
	// defaultContext is the id of the first tab's browser context.
	defaultContext string
	// pauses counts those that are over.
	pauses int
	// asked is when a page last stopped for a question.
	asked time.Time
}

// New returns a Browser that starts to work once Attach is called. With
// isolated set, agent code is kept out of the site's JavaScript world.
func New(conn *cdp.Conn, group *tasks.Group, settings *config.Settings, isolated bool, watcher Watcher) *Browser {
	return &Browser{
		conn: conn, tasks: group, settings: settings, watcher: watcher, isolated: isolated, scripts: newScripts(isolated),
		targets: map[string]*Target{}, bySession: map[string]*Target{}, frames: map[string]*Frame{},
		agentWorlds: map[string]bool{}, visited: map[string][]logins.Place{}, hold: func(_ *Target, start func()) { start() },
	}
}

// LoadDirectly, called before Attach, has pages, and requests to these addresses, go past service workers, so that each is paused.
func (b *Browser) LoadDirectly(addresses []scope.Template) {
	patterns := []cdp.Object{}
	for _, t := range addresses {
		patterns = append(patterns, cdp.Object{"baseURL": t.Origin(), "pathname": t.Pattern()})
	}
	b.directLoads = fmt.Sprintf("(%s)(%s)", strings.TrimRight(source("directloads"), ";\n"), cdp.Encode(patterns))
}

// ClearCache empties the HTTP cache of a frame's browser context.
func (b *Browser) ClearCache(ctx context.Context, f *Frame) error {
	if f == nil {
		return ErrClosed
	}
	return f.Tab.target.Call(ctx, "Network.clearBrowserCache", nil, nil)
}

// HoldTargets, called before Attach, has each new target wait until hold calls start. hold itself must not wait.
func (b *Browser) HoldTargets(hold func(t *Target, start func())) { b.hold = hold }

// PauseChallenges, called before Attach, has the Watcher get a Fetch.authRequired for each HTTP challenge.
func (b *Browser) PauseChallenges() { b.challenges = true }

// LeaveUnguarded, called before Attach, has pages only read when they are observed. No debugger,
// hook, listener or observer then runs in them, so the Watcher is asked nothing and nobody is an author.
func (b *Browser) LeaveUnguarded() { b.unguarded, b.scripts = true, scripts{guard: guardScript("")} }

// Attach opens Statelock's session with the browser, has every request paused
// there, and has every target wait for its guard.
func (b *Browser) Attach(ctx context.Context) error {
	var attached struct {
		Session string `json:"sessionId"`
	}
	if err := b.conn.Call(ctx, "", "Target.attachToBrowserTarget", nil, &attached); err != nil {
		return fmt.Errorf("attaching to the browser: %w", err)
	}
	b.mu.Lock()
	b.session = attached.Session
	b.mu.Unlock()
	if err := b.Call(ctx, "Fetch.enable", cdp.Object{"handleAuthRequests": b.challenges}, nil); err != nil {
		return fmt.Errorf("intercepting requests: %w", err)
	}
	if err := b.Call(ctx, "Target.setAutoAttach", autoAttach(), nil); err != nil {
		return err
	}
	// The first tab's page is older than the interception, and would go round it. Turning a tab's
	// own on and off has Chromium make the page's loaders anew.
	for _, f := range b.Frames((*Frame).IsTop) {
		if err := errors.Join(f.Tab.target.Call(ctx, "Fetch.enable", nil, nil), f.Tab.target.Call(ctx, "Fetch.disable", nil, nil)); err != nil {
			return fmt.Errorf("intercepting the first tab's requests: %w", err)
		}
	}
	return nil
}

// Call runs a command on Statelock's session with the browser.
func (b *Browser) Call(ctx context.Context, method string, params, result any) error {
	return b.conn.Call(ctx, b.session, method, params, result)
}

// Send is Call for a command whose answer does not matter.
func (b *Browser) Send(method string, params any) { b.conn.Send(b.session, method, params, nil) }

// Handle takes an event if it belongs to one of Statelock's sessions.
func (b *Browser) Handle(m cdp.Message) bool {
	t, ours, traffic := b.apply(m)
	if traffic {
		b.watcher.Traffic(t, m)
	}
	return ours
}

func (b *Browser) apply(m cdp.Message) (t *Target, ours, traffic bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if t = b.bySession[m.Session]; m.Session == "" || t == nil && m.Session != b.session {
		return nil, false, false
	}
	switch domain, _, _ := strings.Cut(m.Method, "."); domain {
	case "Target":
		b.targetEvent(t, m)
	case "Fetch":
		if traffic = t == nil || t.storage == nil; !traffic {
			t.storage.serve(m)
		}
	case "Network":
		traffic = true
		t.networkEvent(m)
	case "Page":
		t.pageEvent(m)
	case "Runtime":
		t.runtimeEvent(m)
	case "Debugger":
		t.debuggerEvent(m)
	case "WebAuthn":
		t.passkeyEvent(m)
	}
	return t, true, traffic
}

// wake ends the current wait of every await. The caller holds mu.
func (b *Browser) wake() {
	if b.changed != nil {
		close(b.changed)
		b.changed = nil
	}
}

// await returns once ready, which runs under mu, reports true.
func (b *Browser) await(ctx context.Context, ready func() bool) error {
	for {
		changed := b.changeUnless(ready)
		if changed == nil {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (b *Browser) changeUnless(ready func() bool) <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if ready() {
		return nil
	}
	if b.changed == nil {
		b.changed = make(chan struct{})
	}
	return b.changed
}

// Target returns a target once its guard is on the way, so that a command sent
// afterwards finds the guard in place. It is nil if the target has closed.
func (b *Browser) Target(ctx context.Context, id string) (t *Target, err error) {
	err = b.await(ctx, func() (known bool) {
		t, known = b.targets[id]
		return known
	})
	return t, err
}

// Frame returns a frame by its id, or nil.
func (b *Browser) Frame(id string) *Frame {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.frames[id]
}

// Frames returns every frame that keep accepts.
func (b *Browser) Frames(keep func(*Frame) bool) []*Frame {
	b.mu.Lock()
	all := slices.Collect(maps.Values(b.frames))
	b.mu.Unlock()
	return slices.DeleteFunc(all, func(f *Frame) bool { return !keep(f) })
}
