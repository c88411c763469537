package page

import "github.com/statelock/statelock/internal/browser/cdp"

// Crashed reports whether an event says that a tab's renderer has died. Chromium says
// the same of a service worker that merely stops, and a page outlives its iframes.
func (b *Browser) Crashed(m cdp.Message) bool {
	if m.Method != "Inspector.targetCrashed" {
		return false
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	t := b.bySession[m.Session]
	return t != nil && t.Type == "page"
}

// Probe asks the main thread of each running tab for a sign of life, and calls answered once all have given one.
func (b *Browser) Probe(answered func()) {
	var tabs []*Target
	b.mu.Lock()
	for _, t := range b.bySession {
		// Without a guard, the tab may still be waiting for the agent to let it run.
		if f := b.frames[t.ID]; t.Type == "page" && f != nil && f.guard != nil {
			tabs = append(tabs, t)
		}
	}
	b.mu.Unlock()
	var next func(cdp.Message)
	next = func(cdp.Message) {
		if len(tabs) == 0 {
			answered()
			return
		}
		t := tabs[0]
		tabs = tabs[1:]
		t.Send("Runtime.getIsolateId", nil, next)
	}
	next(cdp.Message{})
}

// Waiting reports whether a page has a good reason to give no answer: a dialog, a reviewer,
// a question or a page load. Tabs may share a renderer, so one tab's reason counts for all.
func (b *Browser) Waiting() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, t := range b.bySession {
		if t.stopped {
			return true
		}
		if tab := t.Tab; tab != nil {
			if w := tab.pending[tab.ID]; tab.dialog || tab.reviews > 0 || w != nil && w.load && !w.committed {
				return true
			}
		}
	}
	return false
}
