package player

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/statelock/statelock/internal/browser/cdp"
)

// A Step is one step of a Chrome Recorder export, with each selector as a list of parts.
type Step struct {
	Type      string     `json:"type"`
	Target    string     `json:"target"`
	Frame     []int      `json:"frame"`
	Selectors [][]string `json:"selectors"`

	URL        string  `json:"url"`
	Value      string  `json:"value"`
	Key        string  `json:"key"`
	Button     string  `json:"button"`
	Width      int     `json:"width"`
	Height     int     `json:"height"`
	X          float64 `json:"x"`
	Y          float64 `json:"y"`
	Operator   string  `json:"operator"`
	Count      *int    `json:"count"`
	Expression string  `json:"expression"`
	// Visible is false in a step that waits until its other conditions no longer hold.
	Visible    *bool             `json:"visible"`
	Attributes map[string]string `json:"attributes"`
	Properties map[string]any    `json:"properties"`
}

// Play takes one step, and returns once the page has done what the step started.
func (p *Player) Play(ctx context.Context, s Step) error {
	id, session, err := p.tab(ctx, s.Target)
	if err != nil {
		return err
	}
	t := &tab{Player: p, ctx: ctx, session: session, step: s}
	switch s.Type {
	case "setViewport":
		return t.call("Emulation.setDeviceMetricsOverride", cdp.Object{"width": s.Width, "height": s.Height, "deviceScaleFactor": 1, "mobile": false}, nil)
	case "emulateNetworkConditions":
		return nil
	case "close":
		return p.conn.Call(ctx, "", "Target.closeTarget", cdp.Object{"targetId": id}, nil)
	case "navigate":
		err = t.navigate()
	case "click", "doubleClick", "hover":
		err = t.click()
	case "change":
		err = t.change()
	case "keyDown", "keyUp":
		err = t.key(s.Type, s.Key)
	case "scroll":
		// A click scrolls to its element, so this is only for pages that load more on the way.
		err = t.evaluate(fmt.Sprintf("(recorded.find(%s) ?? window).scroll(%f, %f)", cdp.Encode(s.Selectors), s.X, s.Y), nil)
	case "waitForElement":
		err = t.waitForElement()
	case "waitForExpression":
		err = t.waitFor("its expression never came true", func(holds *evaluated) error {
			return t.call("Runtime.evaluate", cdp.Object{"expression": "Promise.resolve(" + s.Expression + ").then(Boolean)", "awaitPromise": true}, holds)
		})
	default:
		return fmt.Errorf("a step of the type %q cannot be replayed", s.Type)
	}
	// A block explains a failure better than the failure does.
	return cmp.Or(p.settle(ctx), err)
}

// A tab is where one step is played.
type tab struct {
	*Player
	ctx     context.Context
	session string
	step    Step
}

func (t *tab) call(method string, params, result any) error {
	return t.conn.Call(t.ctx, t.session, method, params, result)
}

func (t *tab) navigate() error {
	var loaded struct {
		Error string `json:"errorText"`
	}
	if err := t.call("Page.navigate", cdp.Object{"url": t.step.URL}, &loaded); err != nil || loaded.Error == "" {
		return err
	}
	return fmt.Errorf("the page did not load (%s); is the site running?", loaded.Error)
}

func (t *tab) click() error {
	var box struct {
		Quads [][8]float64 `json:"quads"`
	}
	element, err := t.element()
	if err != nil {
		return err
	}
	if err := cmp.Or(t.call("DOM.scrollIntoViewIfNeeded", element, nil), t.call("DOM.getContentQuads", element, &box)); err != nil || len(box.Quads) == 0 {
		return cmp.Or(err, errors.New("its element has no box to click"))
	}
	q := box.Quads[0]
	button := cmp.Or(map[string]string{"auxiliary": "middle", "secondary": "right", "back": "back", "forward": "forward"}[t.step.Button], "left")
	mouse := func(event, button string, count int) error {
		return t.call("Input.dispatchMouseEvent", cdp.Object{"type": event, "x": (q[0] + q[4]) / 2, "y": (q[1] + q[5]) / 2, "button": button, "clickCount": count}, nil)
	}
	err = mouse("mouseMoved", "none", 0)
	for count := 1; err == nil && count <= map[string]int{"click": 1, "doubleClick": 2}[t.step.Type]; count++ {
		if err = mouse("mousePressed", button, count); err == nil {
			err = mouse("mouseReleased", button, count)
		}
	}
	return err
}

func (t *tab) change() error {
	if _, err := t.element(); err != nil {
		return err
	}
	var how evaluated
	err := t.evaluate(fmt.Sprintf("recorded.change(recorded.find(%s), %s)", cdp.Encode(t.step.Selectors), cdp.Encode(t.step.Value)), &how)
	t.mu.Lock()
	if how.Result.Value == "picked" {
		t.seen.Picked = append(t.seen.Picked, t.step.Value)
	} else {
		t.seen.Typed = append(t.seen.Typed, t.step.Value)
	}
	t.mu.Unlock()
	switch {
	case err != nil || how.Result.Value == "set" || how.Result.Value == "picked":
		return err
	case how.Result.Value != "type":
		return errors.New("a recording does not hold the file that was chosen, so an upload cannot be replayed")
	case t.step.Value == "":
		return cmp.Or(t.key("keyDown", "Delete"), t.key("keyUp", "Delete"))
	default:
		return t.call("Input.insertText", cdp.Object{"text": t.step.Value}, nil)
	}
}

// keyCodes holds the keys that Chromium acts on only if their code is given.
var keyCodes = map[string]int{
	"Backspace": 8, "Tab": 9, "Enter": 13, "Escape": 27, " ": 32, "PageUp": 33, "PageDown": 34, "End": 35, "Home": 36,
	"ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40, "Delete": 46,
}

// key types no letter, since a change step brings what was typed.
func (t *tab) key(event, key string) error {
	params := cdp.Object{"type": event, "key": key, "windowsVirtualKeyCode": keyCodes[key]}
	if text := map[string]string{"Enter": "\r", " ": " "}[key]; text != "" && event == "keyDown" {
		params["text"] = text
	}
	return t.call("Input.dispatchKeyEvent", params, nil)
}

func (t *tab) waitForElement() error {
	operator, known := map[string]string{"": ">=", ">=": ">=", "==": "==", "<=": "<="}[t.step.Operator]
	if !known {
		return fmt.Errorf("the operator %q is not known", t.step.Operator)
	}
	selectors, failure := cdp.Encode(t.step.Selectors), "what it waits for did not appear"
	test := fmt.Sprintf("recorded.count(%s) %s %d && recorded.have(%[1]s, %[4]s, %[5]s)",
		selectors, operator, *cmp.Or(t.step.Count, new(1)), cdp.Encode(t.step.Attributes), cdp.Encode(t.step.Properties))
	if !*cmp.Or(t.step.Visible, new(true)) {
		test, failure = "!("+test+")", "what it waits to be gone is still there"
	}
	return t.waitFor(failure, func(holds *evaluated) error { return t.evaluate(test, holds) })
}

func (t *tab) waitFor(failure string, test func(*evaluated) error) error {
	return until(t.ctx, func() error {
		var holds evaluated
		if err := test(&holds); err != nil || holds.Result.Value == true {
			return err
		}
		return errors.New(failure)
	})
}
