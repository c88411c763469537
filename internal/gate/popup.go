package gate

import "context"

// A form may send its write in a new tab. The outcome may then show there, or in the tab that has the form.

// bothTabs waits for the two.
type bothTabs struct {
	Effects
	popup Effects
	gate  *Gate
}

// followPopup has the watch take in the tab that a write of its step has loaded, if there is one by now.
func (w *watch) followPopup() {
	w.gate.mu.Lock()
	page := w.step.popup
	w.gate.mu.Unlock()
	if page != nil && w.popup == nil {
		w.popup = page.Effects(Mark{})
		w.effects = bothTabs{w.effects, w.popup, w.gate}
	}
}

// judgePages goes by the new tab, unless the first one newly shows how the action went. was is that one before it.
func (w *watch) judgePages(was *outcome) outcome {
	first := w.judgePage(w.effects)
	if w.popup == nil {
		return first
	}
	popup := w.judgePage(w.popup)
	if was != nil && !was.final && (first.final || first.verdict.Allowed && !was.verdict.Allowed && !popup.final) {
		return first
	}
	return popup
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
