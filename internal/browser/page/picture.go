package page

import (
	"context"
	"time"

	"github.com/statelock/statelock/internal/browser/cdp"
)

// A Picture is a screenshot that is being taken, or has been.
type Picture struct {
	look  string
	taken time.Time
	done  chan struct{}
	jpeg  []byte
}

// pictureLife bounds the reuse of a picture, as a late image or font changes a page without any event that the guard sees.
const pictureLife = 2 * time.Second

// Picture starts a screenshot. One takes as long as a whole click, so the last
// is used again if look, from a Sight or from Settle, shows that the page has not changed.
func (tab *Tab) Picture(look string) *Picture {
	tab.browser.mu.Lock()
	defer tab.browser.mu.Unlock()
	if p := tab.unchanged(look); p != nil {
		return p
	}
	p := &Picture{look: look, taken: time.Now(), done: make(chan struct{})}
	tab.picture = p
	params := cdp.Object{"format": "jpeg", "quality": 60, "optimizeForSpeed": true}
	if tab.browser.masks != nil {
		go tab.capture(p, params)
		return p
	}
	tab.target.Send("Page.captureScreenshot", params, func(m cdp.Message) {
		var shot struct {
			Data []byte `json:"data"`
		}
		if m.Error == nil && cdp.Decode(m.Result, &shot) == nil {
			p.jpeg = shot.Data
		}
		close(p.done)
	})
	return p
}

// LastPicture returns the last picture if the page still looks that way, or nil.
func (tab *Tab) LastPicture(look string) *Picture {
	tab.browser.mu.Lock()
	defer tab.browser.mu.Unlock()
	return tab.unchanged(look)
}

func (tab *Tab) unchanged(look string) *Picture {
	if p := tab.picture; p != nil && look != "" && p.look == look && time.Since(p.taken) < pictureLife {
		return p
	}
	return nil
}

// Wait returns the picture as a JPEG, or nil if it failed or ctx ended first.
func (p *Picture) Wait(ctx context.Context) []byte {
	select {
	case <-p.done:
		return p.jpeg
	case <-ctx.Done():
		return nil
	}
}
