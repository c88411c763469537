package session

import (
	"net/url"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/credentials"
	"github.com/statelock/statelock/internal/browser/page"
	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/policy"
)

// cookies answers a read of the browser's cookies with those that cookie_access allows.
func (s *session) cookies(c *command) {
	if !s.Policy.ReadsCookies() {
		b := s.commandBlock(c, policy.Block("cookie_export",
			"Declined to give the agent cookies, with which it could act outside Statelock; cookie_access in its policy can allow some"))
		b.declined, b.frame = true, nil
		s.stop(b)
		return
	}
	s.send(c, c.Params, func(m cdp.Message) {
		if m.Error != nil {
			s.relay(c, m)
			return
		}
		s.unfinished.start(func() {
			filtered, given, withheld, err := credentials.Cookies(m.Result, s.Policy.AllowsCookie)
			if err != nil {
				s.decline(c, "the browser's cookies could not be read: %v", err)
				return
			}
			intent := c.intent(evidence.KindProtocol)
			intent.Verdict = policy.Verdict{
				Allowed: true, Reason: "Gave the agent the cookies that cookie_access allows.",
				Evidence: map[string]any{"cookies_given": given, "cookies_withheld": withheld},
			}
			if _, ok := s.record(intent, false); ok {
				s.agent.answer(c, cdp.Message{Result: filtered})
			}
		})
	})
}

// showsCookie reports whether agent code may read a cookie of the frame, or with no name, all of them.
func (s *session) showsCookie(f *page.Frame, name string) bool {
	address, err := url.Parse(f.Addresses()[0])
	return err == nil && s.Policy.AllowsCookie(name, address.Hostname())
}
