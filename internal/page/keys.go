package page

import (
	"context"
	"reflect"
	"time"
)

// runLife is how long one observation may stand for later keys. The guard's RUN_LIFE is longer.
const runLife = 100 * time.Millisecond

// A keyRun is the last observation of a text field, kept for the keys that follow it.
type keyRun struct {
	sight  *Sight
	began  time.Time
	blamed int
	// typed is set if the observed key had text, and steady once typing has been seen to change nothing that is read.
	typed, steady bool
}

// ObserveKey is Observe for a plain key in the top page f. While keys come in a fast run, it
// gives the last sight again. The lock checks each key against that sight, and the guard
// stops the page if the focus moves. Any question ends the run.
func (f *Frame) ObserveKey(ctx context.Context, plan Plan, types bool) (*Sight, error) {
	b, readsText, busy := f.browser, plan.Reads(f.URL()).Text, f.Tab.Busy()
	b.mu.Lock()
	last, next := f.run, &keyRun{began: time.Now(), blamed: f.blamed, typed: types}
	if last != nil && last.stands(f) && !readsText && !busy {
		again := *last.sight
		again.repeats++
		last.sight = &again
		b.mu.Unlock()
		return &again, nil
	}
	b.mu.Unlock()

	plan.run = last != nil && (last.typed || last.steady) && !readsText
	sight, err := f.Observe(ctx, plan)
	if err != nil || len(sight.Frames) > 1 {
		return sight, err
	}
	next.sight = sight
	next.steady = sight.held && sight.Honest == nil && sight.Password == last.sight.Password && reflect.DeepEqual(sight.Documents, last.sight.Documents)
	b.mu.Lock()
	defer b.mu.Unlock()
	f.run = next
	return sight, nil
}

// stands reports whether nothing is known to have happened since the observation. The caller holds mu.
func (r *keyRun) stands(f *Frame) bool {
	untouched := f.guard == r.sight.guard && f.blamed == r.blamed && f.forged == "" && !f.scripted
	return r.steady && untouched && time.Since(r.began) < runLife && f.browser.asked.Before(r.began)
}
