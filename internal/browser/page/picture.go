package page

import (
	"context"
	"time"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/gate"
)

// A picture is a screenshot that is being taken, or has been.
type picture struct {
	look  string
	taken time.Time
	// work is the number of the tab's last request when it was begun. early is set once one
	// of those has been answered, since the page then went on to show something else. The browser's mu guards it.
	work  int
	early bool
	// measured is closed when the page is no longer needed, and done when jpeg is set.
	measured, done chan struct{}
	jpeg           []byte
}

const pictureQuality = 60

// pictureLife bounds the reuse of a picture, as a late image or font changes a page without any event that the guard sees.
const pictureLife = 2 * time.Second

// Picture starts a screenshot of the frame's tab. One takes as long as a whole click, so
// the last is used again if look, from an observation, shows that the page has not changed.
func (f *Frame) Picture(look string) gate.Picture {
	tab := f.Tab
	tab.browser.mu.Lock()
	defer tab.browser.mu.Unlock()
	if p := tab.picture; p != nil && look != "" && p.look == look && time.Since(p.taken) < pictureLife {
		return p
	}
	p := &picture{look: look, taken: time.Now(), work: tab.count, measured: make(chan struct{}), done: make(chan struct{})}
	tab.picture = p
	tab.browser.tasks.Go(func() {
		tab.capture(p, cdp.Object{"format": "jpeg", "quality": pictureQuality, "optimizeForSpeed": true})
		tab.browser.mu.Lock()
		defer tab.browser.mu.Unlock()
		if p.jpeg == nil && tab.picture == p {
			tab.picture = nil
		}
	})
	return p
}

// Newest returns the tab's last picture and its age, or nil if it is too old, came too early or failed, or the tab has had input since.
func (f *Frame) Newest() (gate.Picture, time.Duration) {
	f.browser.mu.Lock()
	defer f.browser.mu.Unlock()
	if p := f.Tab.picture; p != nil && !p.early && time.Since(p.taken) < pictureLife {
		return p, time.Since(p.taken)
	}
	return nil, 0
}

// answered is called under mu when a request has its answer.
func (tab *Tab) answered(w *work) {
	if p := tab.picture; p != nil && !w.routine && w.number <= p.work {
		p.early = true
	}
}

// GetsInput is called for all input but moves.
func (tab *Tab) GetsInput() {
	tab.browser.mu.Lock()
	defer tab.browser.mu.Unlock()
	tab.picture = nil
	tab.routines.interrupt()
}

// Taken reports whether the picture was taken before ctx ended.
func (p *picture) Taken(ctx context.Context) bool {
	select {
	case <-p.measured:
		return true
	case <-ctx.Done():
		return false
	}
}

// Wait returns the picture as a JPEG, or nil if it failed or ctx ended first.
func (p *picture) Wait(ctx context.Context) []byte {
	select {
	case <-p.done:
		return p.jpeg
	case <-ctx.Done():
		return nil
	}
}
