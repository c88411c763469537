package policytest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"mime"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/page"
	"github.com/statelock/statelock/internal/browser/pool"
	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/internal/gate"
	"github.com/statelock/statelock/internal/input"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/tasks"
)

// Pages shows HTML files in a Chromium that has no network, and reads them as a
// governed session would. The browser starts when it is first needed.
type Pages struct {
	Settings *config.Settings

	browser *page.Browser
	stop    []func() error
	loaded  chan struct{}

	mu sync.Mutex // guards the fields below
	// file is served at address.
	file, address string
}

// pageTimeout bounds loading and reading one file.
const pageTimeout = 30 * time.Second

// Close ends the browser, if there is one.
func (p *Pages) Close() {
	for _, stop := range slices.Backward(p.stop) {
		_ = stop() // The results are in, and the browser's watcher removes what is left.
	}
}

func (p *Pages) start(ctx context.Context) error {
	// Requests are answered from files. The proxy stops what is no request, such as a WebSocket.
	launcher, err := pool.NewLauncher(ctx, p.Settings, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	process, err := launcher.Launch(ctx)
	if err != nil {
		return err
	}
	p.stop, p.loaded = append(p.stop, process.Close), make(chan struct{}, 1)
	conn := cdp.NewConn(process)
	group := tasks.NewGroup(context.WithoutCancel(ctx), func(err error) { slog.Error("cannot read a page", "error", err) })
	browser := page.New(conn, group, p.Settings, false, watcher{p})
	p.browser = browser
	go func() { _ = conn.Run(func(m cdp.Message) { browser.Handle(m) }) }() // Its end fails every call.
	return browser.Attach(ctx)
}

// Observe loads a file as if it were at address. With a selector, the target is
// what a click on that element, or the key while it has the focus, would operate.
func (p *Pages) Observe(ctx context.Context, file, address string, agent *policy.Agent, selector, key string) (none policy.Observation, err error) {
	if _, err := os.Stat(file); err != nil {
		return none, errors.Unwrap(err)
	}
	if p.browser == nil {
		if err := p.start(ctx); err != nil {
			return none, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	var tab struct {
		ID string `json:"targetId"`
	}
	if err := p.browser.Call(ctx, "Target.createTarget", cdp.Object{"url": "about:blank"}, &tab); err != nil {
		return none, err
	}
	defer p.browser.Send("Target.closeTarget", tab)
	target, err := p.browser.Target(ctx, tab.ID)
	if target == nil {
		return none, cmp.Or(err, page.ErrClosed)
	}
	if err := p.load(ctx, target, file, address); err != nil {
		return none, err
	}
	plan := gate.Plan{Reads: func(url string) policy.Reads {
		reads := agent.Reads(url, policy.Action{})
		reads.Text = true
		return reads
	}}
	if selector != "" {
		if plan.Aim, err = aim(ctx, target, selector, key); err != nil {
			return none, err
		}
	}
	seen, err := target.Frame().Observe(ctx, plan)
	if err != nil {
		return none, err
	}
	return seen.Observation, nil
}

func (p *Pages) load(ctx context.Context, target *page.Target, file, address string) error {
	p.mu.Lock()
	p.file, p.address = file, address
	p.mu.Unlock()
	if err := target.AwaitSetUp(ctx); err != nil {
		return err
	}
	if err := target.Call(ctx, "Page.navigate", cdp.Object{"url": address}, nil); err != nil {
		return err
	}
	select {
	case <-p.loaded:
		return nil
	case <-ctx.Done():
		return errors.New("the page did not finish loading")
	}
}

func aim(ctx context.Context, target *page.Target, selector, key string) (*input.Aim, error) {
	var document struct {
		Root struct {
			ID int `json:"nodeId"`
		} `json:"root"`
	}
	var node struct {
		ID int `json:"nodeId"`
	}
	if err := target.Call(ctx, "DOM.getDocument", cdp.Object{"depth": 0}, &document); err != nil {
		return nil, err
	}
	if err := target.Call(ctx, "DOM.querySelector", cdp.Object{"nodeId": document.Root.ID, "selector": selector}, &node); err != nil || node.ID == 0 {
		return nil, fmt.Errorf("no element matches %s", selector)
	}
	if key != "" {
		return &input.Aim{Key: domKey(key)}, target.Call(ctx, "DOM.focus", node, nil)
	}
	var box struct {
		Quads [][8]float64 `json:"quads"`
	}
	if errors.Join(target.Call(ctx, "DOM.scrollIntoViewIfNeeded", node, nil), target.Call(ctx, "DOM.getContentQuads", node, &box)) != nil || len(box.Quads) == 0 {
		return nil, fmt.Errorf("%s is not shown, so it cannot be clicked", selector)
	}
	q := box.Quads[0]
	return &input.Aim{Point: &input.Point{X: (q[0] + q[4]) / 2, Y: (q[1] + q[5]) / 2}}, nil
}

type watcher struct{ *Pages }

func (watcher) Ask(*page.Question) page.Answer  { return page.Allow }
func (watcher) Found(*page.Frame, page.Finding) {}
func (watcher) Failed(error)                    {}

func (w watcher) Loaded(f *page.Frame) {
	if f.IsTop() && strings.HasPrefix(f.URL(), "http") {
		select {
		case w.loaded <- struct{}{}:
		default:
		}
	}
}

func (w watcher) Traffic(_ *page.Target, m cdp.Message) {
	var paused struct {
		ID      string `json:"requestId"`
		Request struct {
			URL string `json:"url"`
		} `json:"request"`
	}
	if m.Method != "Fetch.requestPaused" || cdp.Decode(m.Params, &paused) != nil {
		return
	}
	body, contentType, err := w.content(paused.Request.URL)
	if err != nil {
		w.browser.Send("Fetch.failRequest", cdp.Object{"requestId": paused.ID, "errorReason": "Aborted"})
		return
	}
	w.browser.Send("Fetch.fulfillRequest", cdp.Object{
		"requestId": paused.ID, "responseCode": 200, "body": body, "responseHeaders": []cdp.Object{{"name": "Content-Type", "value": contentType}},
	})
}

// content returns the page's file, or one in its folder that it names by a relative address.
func (p *Pages) content(requested string) (body []byte, contentType string, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	own, errOwn := url.Parse(p.address)
	asked, errAsked := url.Parse(requested)
	if errOwn != nil || errAsked != nil || !strings.EqualFold(own.Hostname(), asked.Hostname()) {
		return nil, "", os.ErrNotExist
	}
	ownPath := cmp.Or(own.Path, "/")
	if asked.Path == ownPath {
		body, err = os.ReadFile(p.file)
		return body, "text/html; charset=utf-8", err
	}
	folder, err := os.OpenRoot(filepath.Dir(p.file))
	if err != nil {
		return nil, "", err
	}
	defer folder.Close()
	base, _ := path.Split(ownPath)
	body, err = folder.ReadFile(strings.TrimPrefix(asked.Path, base))
	return body, mime.TypeByExtension(path.Ext(asked.Path)), err
}
