package page

import (
	"context"

	"github.com/statelock/statelock/internal/input"
)

// AimAtScriptClick scrolls to the element that agent code last clicked in the
// frame, and returns a point on it in the top page's viewport, or nil if it has none.
func (f *Frame) AimAtScriptClick(ctx context.Context) (*input.Point, error) {
	var point *input.Point
	if err := f.call(ctx, &point, "aimAtScriptClick"); err != nil || point == nil {
		return nil, err
	}
	frames := f.Chain()
	for i := len(frames) - 1; i > 0; i-- {
		err := frames[i-1].withGuard(ctx, func(w *world) error { return w.callOnOwner(ctx, frames[i], point, "pointOutside", point) })
		if err != nil {
			return nil, err
		}
	}
	return point, nil
}

// DropScriptClick forgets the click that AimAtScriptClick would aim at next.
func (f *Frame) DropScriptClick(ctx context.Context) error {
	return f.call(ctx, nil, "dropScriptClick")
}
