package page

import "context"

// AimAtScriptClick scrolls to the element that agent code last clicked in the
// frame, and returns a point on it in the top page's viewport, or nil if it has none.
func (f *Frame) AimAtScriptClick(ctx context.Context) (*Point, error) {
	var point *Point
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
