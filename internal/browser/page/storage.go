package page

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"html"
	"slices"
	"strings"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/logins"
	"github.com/statelock/statelock/internal/policy/scope"
)

//go:embed js/storage.js
var storageSource string

const storageScript = "statelock:storage"

// visit notes where a frame's new document keeps its storage. The caller holds mu.
func (b *Browser) visit(f *Frame) {
	place := logins.Place{Origin: scope.ParseURL(f.url).Origin(), Within: scope.ParseURL(f.chain()[0].url).Origin()}
	if place.Within == place.Origin {
		place.Within = ""
	}
	if in := f.Tab.target.browserContext; isWeb(f.url) && !slices.Contains(b.visited[in], place) {
		b.visited[in] = append(b.visited[in], place)
	}
}

// InContext adds a browser context's id to a command's parameters. The default context has none.
func InContext(browserContext string, params cdp.Object) cdp.Object {
	if browserContext != "" {
		params["browserContextId"] = browserContext
	}
	return params
}

// Visited lists the places whose documents a browser context has shown.
func (b *Browser) Visited(browserContext string) []logins.Place {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.visited[cmp.Or(browserContext, b.defaultContext)])
}

// A StorageTab reaches the storage of any origin through empty pages that Statelock
// serves itself, so no site hears of it. No agent may be attached to one.
type StorageTab struct {
	target *Target
	// The browser's mu guards these.
	url, body string
}

// OpenStorageTab opens one in a browser context.
func (b *Browser) OpenStorageTab(ctx context.Context, browserContext string) (*StorageTab, error) {
	var made struct {
		ID string `json:"targetId"`
	}
	if err := b.Call(ctx, "Target.createTarget", InContext(browserContext, cdp.Object{"url": "about:blank"}), &made); err != nil {
		return nil, err
	}
	t, err := b.Target(ctx, made.ID)
	if t == nil {
		return nil, errors.Join(ErrClosed, err)
	}
	tab := &StorageTab{target: t}
	b.mu.Lock()
	t.storage = tab
	b.mu.Unlock()
	// A tab's own interception comes before the browser's.
	return tab, errors.Join(t.Call(ctx, "Network.setBypassServiceWorker", cdp.Object{"bypass": true}, nil), t.Call(ctx, "Fetch.enable", nil, nil))
}

// serve answers a paused request. The caller holds mu.
func (tab *StorageTab) serve(m cdp.Message) {
	var e struct {
		ID      string `json:"requestId"`
		Request struct {
			URL string `json:"url"`
		} `json:"request"`
	}
	if cdp.Decode(m.Params, &e) != nil {
		return
	}
	body := "<!doctype html>"
	if e.Request.URL == tab.url {
		body += tab.body
	}
	tab.target.send("Fetch.fulfillRequest", cdp.Object{
		"requestId": e.ID, "responseCode": 200, "body": []byte(body),
		"responseHeaders": []cdp.Object{{"name": "Content-Type", "value": "text/html"}, {"name": "Cache-Control", "value": "no-store"}},
	})
}

// open returns a frame that shows an empty document at the place.
func (tab *StorageTab) open(ctx context.Context, place logins.Place) (found *Frame, err error) {
	t, b := tab.target, tab.target.browser
	b.mu.Lock()
	path := fmt.Sprintf("/statelock-storage-%d", t.Tab.next())
	tab.url, tab.body = place.Origin+path, ""
	if place.Within != "" {
		tab.url, tab.body = place.Within+path, `<iframe src="`+html.EscapeString(place.Origin+path)+`"></iframe>`
	}
	url := tab.url
	b.mu.Unlock()
	var loaded struct {
		Failure string `json:"errorText"`
	}
	if err := t.Call(ctx, "Page.navigate", cdp.Object{"url": url}, &loaded); err != nil {
		return nil, err
	} else if loaded.Failure != "" {
		return nil, errors.New(loaded.Failure)
	}
	err = b.await(ctx, func() bool {
		for _, f := range b.frames {
			if f.Tab == t.Tab && strings.HasSuffix(f.url, path) && f.guard != nil && f.guard.origin == place.Origin {
				found = f
			}
		}
		return found != nil
	})
	return found, err
}

// Read returns the storage of a place, and the number of IndexedDB records that cannot be copied.
func (tab *StorageTab) Read(ctx context.Context, place logins.Place) (site logins.Site, skipped int, err error) {
	var read struct {
		Items   map[string]string `json:"items"`
		Skipped int               `json:"skipped"`
	}
	f, err := tab.open(ctx, place)
	if err == nil {
		err = f.runOnce(ctx, storageScript, storageSource, "readStorage", nil, &read)
	}
	return logins.Site{Place: place, Items: read.Items}, read.Skipped, err
}

// Write gives a place the storage that Read returned.
func (tab *StorageTab) Write(ctx context.Context, site logins.Site) error {
	f, err := tab.open(ctx, site.Place)
	if err != nil {
		return err
	}
	return f.runOnce(ctx, storageScript, storageSource, "writeStorage", site.Items, nil)
}

// Close returns once the tab has gone.
func (tab *StorageTab) Close(ctx context.Context) error {
	t, b := tab.target, tab.target.browser
	if err := b.Call(ctx, "Target.closeTarget", cdp.Object{"targetId": t.ID}, nil); err != nil {
		return err
	}
	return b.await(ctx, func() bool { return t.Tab.closed })
}
