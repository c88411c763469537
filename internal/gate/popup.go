package gate

import "context"

// A form may send its write in a new tab. The outcome may then show there, or in the tab that has the form.

// bothTabs waits for the two.
type bothTabs struct {
	Effects
	popup     Effects
	popupPage Page
	gate      *Gate
}

// followPopup has the watch take in the tab that a write of its step loads, if there is one by now.
func (w *watch) followPopup() {
	w.gate.mu.Lock()
	page := w.step.popup
	w.gate.mu.Unlock()
	if _, two := w.effects.(bothTabs); page != nil && !two {
		w.effects = bothTabs{w.effects, page.Effects(Mark{}), page, w.gate}
	}
}

// judgePages forbids a text in either tab, and takes a required one from either. was is the first tab before the action.
func (w *watch) judgePages(was *outcome) outcome {
	first := w.judgePage(w.effects)
	both, two := w.effects.(bothTabs)
	if !two || first.final {
		return first
	}
	// The answer may be on its way, or be a download.
	place, popup := both.popupPage.Place(), outcome{}
	if place.Busy && !place.Gone || place.URL == "" || place.URL == "about:blank" {
		return first
	} else if !place.Gone {
		popup = w.judgePage(both.popup)
	}
	if popup.seen != nil && (popup.final || popup.verdict.Allowed) {
		return popup
	} else if first.verdict.Allowed && (was == nil || was.verdict.Allowed) {
		first.unknown = "The page shows nothing new, and the tab that the action opened did not show that it went well."
	}
	return first
}

func (b bothTabs) Settle(ctx context.Context) {
	b.Effects.Settle(ctx)
	b.popup.Settle(ctx)
}

func (b bothTabs) Pending(w Work) bool { return b.Effects.Pending(w) || b.popup.Pending(w) }

func (b bothTabs) Await(ctx context.Context, w Work) {
	b.Effects.Await(ctx, w)
	b.popup.Await(ctx, w)
}

func (b bothTabs) AwaitChange(ctx context.Context) {
	b.gate.awaitEither(ctx, b.Effects.AwaitChange, b.popup.AwaitChange)
}

// awaitEither ends each wait with the other.
func (g *Gate) awaitEither(ctx context.Context, one, other func(context.Context)) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	g.Tasks.Go(func() {
		defer close(done)
		defer cancel()
		other(ctx)
	})
	one(ctx)
	cancel()
	select {
	case <-done:
	case <-g.ctx.Done():
	}
}
