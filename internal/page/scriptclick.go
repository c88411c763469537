package page

import (
	"context"

	"github.com/statelock/statelock/internal/cdp"
)

// AimAtScriptClick scrolls to the element that agent code last clicked in the
// frame, and returns a point on it in the top page's viewport, or nil if it has none.
func (f *Frame) AimAtScriptClick(ctx context.Context) (*Point, error) {
	var point *Point
	if err := f.call(ctx, &point, "aimAtScriptClick"); err != nil || point == nil {
		return nil, err
	}
	frames := f.Chain()
	for i := len(frames) - 1; i > 0; i-- {
		err := frames[i-1].withGuard(ctx, func(w *world) error { return w.pointOutside(ctx, frames[i], point) })
		if err != nil {
			return nil, err
		}
	}
	return point, nil
}

// pointOutside moves a point from the viewport of a frame to that of its parent, whose guard is w.
func (w *world) pointOutside(ctx context.Context, inner *Frame, point *Point) error {
	var owner struct {
		Node int `json:"backendNodeId"`
	}
	if err := w.target.Call(ctx, "DOM.getFrameOwner", cdp.Object{"frameId": inner.ID}, &owner); err != nil {
		return err
	}
	var e evaluation
	if err := w.callOnNode(ctx, owner.Node, &e, "function (point) { return statelock.pointOutside(this, point) }", point); err != nil {
		return err
	}
	return e.decode(point)
}
