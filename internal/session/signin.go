package session

import (
	"context"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/callout/review"
)

// beginSignIn gives a browser that has no agent to the person who signs in, at the site's page.
func (s *session) beginSignIn(in *review.SignIn) error {
	ctx, cancel := context.WithTimeout(s.ctx, s.Settings.ChromiumStartTimeout)
	defer cancel()
	var tab struct {
		ID string `json:"targetId"`
	}
	if first := frontTab(s.browser.Tabs()); first != nil {
		tab.ID = first.ID
	} else if err := s.browser.Call(ctx, "Target.createTarget", cdp.Object{"url": "about:blank"}, &tab); err != nil {
		return err
	}
	target, err := s.browser.Target(ctx, tab.ID)
	if err == nil && target == nil {
		err = errNoSession
	}
	if err == nil {
		err = target.AwaitSetUp(ctx)
	}
	if err == nil {
		err = s.live.takeover.take(in.ReviewerID, "", nil)
	}
	if err == nil {
		s.gate.InTurn(func() { target.Send("Page.navigate", cdp.Object{"url": in.URL}, nil) })
	}
	return err
}
