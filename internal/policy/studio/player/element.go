package player

import (
	_ "embed"
	"errors"
	"fmt"

	"github.com/statelock/statelock/internal/browser/cdp"
)

//go:embed element.js
var script string

type evaluated struct {
	Result struct {
		Value  any    `json:"value"`
		Object string `json:"objectId"`
	} `json:"result"`
}

type frameTree struct {
	Frame struct {
		ID string `json:"id"`
	} `json:"frame"`
	Children []frameTree `json:"childFrames"`
}

// evaluate runs an expression in the step's frame, with element.js at hand.
func (t *tab) evaluate(expression string, result any) error {
	var page struct {
		Tree frameTree `json:"frameTree"`
	}
	if err := t.call("Page.getFrameTree", nil, &page); err != nil {
		return err
	}
	frame := page.Tree
	for _, i := range t.step.Frame {
		if i < 0 || i >= len(frame.Children) {
			return errors.New("its frame is missing; for another site's frame, give its URL as the step's target")
		}
		frame = frame.Children[i]
	}
	var world struct {
		ID int `json:"executionContextId"`
	}
	if err := t.call("Page.createIsolatedWorld", cdp.Object{"frameId": frame.Frame.ID, "worldName": "replay"}, &world); err != nil {
		return err
	}
	return t.call("Runtime.evaluate", cdp.Object{"contextId": world.ID, "expression": "(() => {" + script + "\nreturn " + expression + "})()"}, result)
}

// element waits for the step's element, and returns the parameters that name it.
func (t *tab) element() (element cdp.Object, err error) {
	err = until(t.ctx, func() error {
		var found evaluated
		if err := t.evaluate(fmt.Sprintf("recorded.find(%s)", cdp.Encode(t.step.Selectors)), &found); err != nil {
			return err
		}
		if element = (cdp.Object{"objectId": found.Result.Object}); found.Result.Object == "" {
			return errors.New("its element is not on the page; does the recording begin before signing in?")
		}
		return nil
	})
	return element, err
}
