package page

import (
	"context"
	"slices"
)

// What a person who watches the browser is shown.

// A Dialog is an alert, confirm, prompt or beforeunload that is open.
type Dialog struct {
	// Number counts the tab's dialogs, so that one differs from the same before it.
	Number  int    `json:"number"`
	Type    string `json:"type"`
	Message string `json:"message"`
	Default string `json:"default"`
}

// Dialog returns the one that the tab shows, or nil.
func (tab *Tab) Dialog() *Dialog {
	tab.browser.mu.Lock()
	defer tab.browser.mu.Unlock()
	if !tab.dialog {
		return nil
	}
	return new(tab.lastDialog)
}

// Tabs returns the top page of each tab, the oldest first. Statelock's own are left out.
func (b *Browser) Tabs() []*Frame {
	tops := b.Frames((*Frame).IsTop)
	b.mu.Lock()
	defer b.mu.Unlock()
	slices.SortFunc(tops, func(x, y *Frame) int { return x.Tab.opened.Compare(y.Tab.opened) })
	return slices.DeleteFunc(tops, func(f *Frame) bool { return f.Tab.target.storage != nil })
}

// Size returns that of the area which a picture of the top page shows, in the pixels by which input is aimed.
func (f *Frame) Size(ctx context.Context) (width, height float64, err error) {
	var view area
	err = f.call(ctx, &view, "pictureArea")
	return view.Width, view.Height, err
}
