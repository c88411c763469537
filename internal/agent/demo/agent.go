package demo

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

type object = map[string]any

// open loads a page in the browser's first tab, to which later commands go.
func (c *client) open(ctx context.Context, url string) error {
	type target struct {
		ID   string `json:"targetId"`
		Type string `json:"type"`
	}
	var targets struct {
		Infos []target `json:"targetInfos"`
	}
	if err := c.call(ctx, "Target.getTargets", nil, &targets); err != nil {
		return err
	}
	var tab target
	if i := slices.IndexFunc(targets.Infos, func(t target) bool { return t.Type == "page" }); i >= 0 {
		tab = targets.Infos[i]
	} else if err := c.call(ctx, "Target.createTarget", object{"url": "about:blank"}, &tab); err != nil {
		return err
	}
	var attached struct {
		SessionID string `json:"sessionId"`
	}
	if err := c.call(ctx, "Target.attachToTarget", object{"targetId": tab.ID, "flatten": true}, &attached); err != nil {
		return err
	}
	c.session = attached.SessionID

	if err := c.call(ctx, "Page.enable", nil, nil); err != nil {
		return err
	}
	if err := c.call(ctx, "Page.setLifecycleEventsEnabled", object{"enabled": true}, nil); err != nil {
		return err
	}
	var navigation struct {
		LoaderID string `json:"loaderId"`
		Error    string `json:"errorText"`
	}
	if err := c.call(ctx, "Page.navigate", object{"url": url}, &navigation); err != nil {
		return err
	}
	if navigation.Error != "" {
		return fmt.Errorf("cannot load %s: %s", url, navigation.Error)
	}
	return c.awaitLoad(ctx, navigation.LoaderID)
}

// click presses and releases the mouse in the middle of an element.
func (c *client) click(ctx context.Context, selector string) error {
	node, err := c.find(ctx, selector)
	if err != nil {
		return err
	}
	var box struct {
		Model struct {
			Border [8]float64 `json:"border"`
		} `json:"model"`
	}
	if err := c.call(ctx, "DOM.getBoxModel", object{"nodeId": node}, &box); err != nil {
		return err
	}
	corners := box.Model.Border
	for _, event := range []string{"mousePressed", "mouseReleased"} {
		err := c.call(ctx, "Input.dispatchMouseEvent", object{
			"type": event, "button": "left", "clickCount": 1,
			"x": (corners[0] + corners[4]) / 2, "y": (corners[1] + corners[5]) / 2,
		}, nil)
		if err != nil {
			return err
		}
	}
	return nil
}

// find returns the node id of the first element that matches selector.
func (c *client) find(ctx context.Context, selector string) (int, error) {
	type node struct {
		ID int `json:"nodeId"`
	}
	var document struct {
		Root node `json:"root"`
	}
	if err := c.call(ctx, "DOM.getDocument", object{"depth": 0}, &document); err != nil {
		return 0, err
	}
	var found node
	if err := c.call(ctx, "DOM.querySelector", object{"nodeId": document.Root.ID, "selector": selector}, &found); err != nil {
		return 0, err
	}
	if found.ID == 0 {
		return 0, errors.New("the page has no " + selector + "; is STATELOCK_DEMO on?")
	}
	return found.ID, nil
}
