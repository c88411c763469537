package session

import (
	"context"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/files"
	"github.com/statelock/statelock/internal/input"
)

// anyDragOperation lets the page choose among copy, link and move.
const anyDragOperation = 1 | 2 | 16

// takeDrop reports whether a command is Playwright's locator.drop, and if so makes a real, judged drag of it. Its code never runs.
func (u *uploads) takeDrop(c *command) bool {
	drop := files.DropFromPlaywright(c.Params)
	if drop == nil {
		return false
	}
	// A record of the command must not hold the files.
	c.Params = nil
	paths := []string{}
	for _, b := range drop.Files {
		file, err := u.files.Take(b)
		if err != nil {
			c.answer(cdp.Message{Result: cdp.Thrown(declined("the upload failed: " + err.Error()).Message)})
			return true
		}
		paths = append(paths, file.Path)
	}
	// Only a tab's top page takes input, and the command may have come to an iframe.
	tab := c.target.Tab
	var stages []*action
	for _, stage := range []string{"dragEnter", "dragOver", "drop"} {
		params := cdp.Encode(cdp.Object{
			"type": stage, "x": drop.X, "y": drop.Y, "data": cdp.Object{"items": drop.Items, "files": paths, "dragOperationsMask": anyDragOperation},
		})
		a := newAction(tab.Target(), input.Parse("Input.dispatchDragEvent", input.Params{Type: stage, Point: input.Point{X: drop.X, Y: drop.Y}}), params)
		a.answer = func(m cdp.Message) {
			// Playwright tries again after a protocol error, but shows an exception.
			if m.Error != nil {
				c.answer(cdp.Message{Result: cdp.Thrown(m.Error.Message)})
			}
		}
		if !u.drag(c, a, paths) || !u.actions.arrive(a) {
			return true
		}
		stages = append(stages, a)
	}
	u.gate.InTurn(func() {
		for _, a := range stages {
			if !u.actions.perform(a) {
				return
			}
		}
		ctx, cancel := context.WithTimeout(u.ctx, u.Settings.CDPCommandTimeout)
		defer cancel()
		outcome := "not-accepted"
		if tab.Busy() || frameOf(stages[len(stages)-1].Seen).GotInput(ctx) {
			outcome = "accepted"
		}
		c.reply(cdp.Object{"result": cdp.Object{"type": "string", "value": outcome}})
	})
	return true
}
