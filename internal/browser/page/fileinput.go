package page

import (
	"context"
	"errors"
	"slices"
)

// ErrNoFileInput has Chromium's wording.
var ErrNoFileInput = errors.New("Node is not a file input element") //nolint:staticcheck // see above

// ChooseFileInput finds the frame of a file input, by its backend node id. An Aim with Chosen set then leads to it.
func (t *Target) ChooseFileInput(ctx context.Context, node int) (*Frame, error) {
	frames := t.browser.Frames(func(f *Frame) bool {
		t.browser.mu.Lock()
		defer t.browser.mu.Unlock()
		return f.target == t
	})
	slices.SortFunc(frames, func(a, b *Frame) int { return a.number - b.number })
	for _, f := range frames {
		w, err := f.awaitGuard(ctx)
		var e evaluation
		var found string
		// A frame of another origin cannot even be asked about the node.
		if err != nil || w.callOnNode(ctx, node, &e, "function () { return statelock.choose(this) }", nil) != nil || e.decode(&found) != nil {
			continue
		}
		switch found {
		case "chosen":
			return f, nil
		case "other":
			return nil, ErrNoFileInput
		}
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return nil, errors.New("the file input is in no page that is open")
}
