package page

import (
	"context"
	"time"
)

// A Size is that of a viewport, in CSS pixels.
type Size struct {
	Width  float64 `json:"width"`
	Height float64 `json:"height"`
}

// A Subject tells whether a target is still the one that a reviewer saw.
type Subject struct {
	// Element is the same for as long as the element lives, and Path while another stands in its place.
	Element string `json:"element"`
	Path    string `json:"path"`
	// Row is the text of the table row or list item around it.
	Row string `json:"row"`
	// Entered holds the values of the document's form controls.
	Entered string `json:"entered"`
}

// Subject describes the target of the frame's last observation with a lock.
func (f *Frame) Subject(ctx context.Context) (s Subject, err error) {
	err = f.call(ctx, &s, "subject")
	return s, err
}

// DropScriptClick forgets the click that AimAtScriptClick would aim at next.
func (f *Frame) DropScriptClick(ctx context.Context) error {
	return f.call(ctx, nil, "dropScriptClick")
}

// StopClock stops the clock of Within and Recent, as a dialog does, until resume is called.
func (tab *Tab) StopClock() (resume func()) {
	tab.browser.mu.Lock()
	defer tab.browser.mu.Unlock()
	tab.reviews++
	return func() {
		tab.browser.mu.Lock()
		defer tab.browser.mu.Unlock()
		tab.reviews--
		tab.dialogClosed = time.Now()
	}
}

// AwaitGone returns nil once the tab has closed, or shows another document than at mark.
func (tab *Tab) AwaitGone(ctx context.Context, mark Mark) error {
	return tab.browser.await(ctx, func() bool { return tab.closed || tab.loads != mark.loads })
}

// LatestPicture returns the last picture that was started, however old, or nil.
func (tab *Tab) LatestPicture() *Picture {
	tab.browser.mu.Lock()
	defer tab.browser.mu.Unlock()
	return tab.picture
}
