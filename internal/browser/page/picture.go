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
	p := &picture{look: look, taken: time.Now(), measured: make(chan struct{}), done: make(chan struct{})}
	tab.picture = p
	tab.browser.tasks.Go(func() {
		tab.capture(p, cdp.Object{"format": "jpeg", "quality": pictureQuality, "optimizeForSpeed": true})
	})
	return p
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
