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
	done  chan struct{}
	jpeg  []byte
}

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
	p := &picture{look: look, taken: time.Now(), done: make(chan struct{})}
	tab.picture = p
	tab.browser.tasks.Go(func() { tab.capture(p, cdp.Object{"format": "jpeg", "quality": 60, "optimizeForSpeed": true}) })
	return p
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
