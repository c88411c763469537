package session

import "github.com/statelock/statelock/internal/browser/page"

// applyRedaction gives the evidence and the browser what the policy and the secrets say of hiding.
func (s *session) applyRedaction() {
	s.Evidence.Unredacted(s.Policy.Unredacted())
	masks := page.Masks{
		Selectors: s.Policy.Masks,
		Dropped: func(err error) {
			if s.ctx.Err() == nil {
				s.Logger.Warn("left out a screenshot, since what it must not show could not be found", "error", err)
			}
		},
	}
	if s.secrets.HasAny() {
		masks.HasSecret = func(text string) bool { return s.secrets.Text(text) != text }
	}
	if masks.HasSecret != nil || s.Policy.HasMasks() {
		s.browser.Mask(masks)
	}
}
