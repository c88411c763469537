package session

import (
	"context"
	"regexp"
	"strings"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/page"
)

var (
	webURL   = regexp.MustCompile(`(?i)^https?://`)
	blankURL = regexp.MustCompile(`(?i)^(about:blank([?#]|$)|$)`)
	// A browser skips these wherever they are in a URL.
	skipped = strings.NewReplacer("\t", "", "\n", "", "\r", "")
)

// urlRule returns the rule that loading url breaks, or "".
func urlRule(url string) string {
	url = strings.TrimFunc(skipped.Replace(url), func(r rune) bool { return r <= ' ' })
	switch {
	case webURL.MatchString(url), blankURL.MatchString(url):
		return ""
	case strings.HasPrefix(strings.ToLower(url), "javascript:"):
		return "javascript_url"
	}
	return "navigation_url"
}

// mayLoad reports whether the agent may send a page to url, and blocks the command if not.
func (s *session) mayLoad(c *command, url string) bool {
	if rule := urlRule(url); rule != "" {
		s.forbid(c, rule, "the agent may load only http and https URLs and about:blank")
		return false
	}
	if v := s.network.Reach(url); !v.Allowed && !blankURL.MatchString(url) {
		s.stop(s.commandBlock(c, v))
		return false
	}
	return true
}

func (s *session) navigate(c *command) {
	var p struct {
		URL   string `json:"url"`
		Frame string `json:"frameId"`
	}
	if !s.decode(c, &p) || !s.onPage(c) || !s.mayLoad(c, p.URL) {
		return
	}
	f := c.target.Frame()
	if p.Frame != "" {
		f = s.browser.Frame(p.Frame)
	}
	if f == nil {
		s.agent.answer(c, cdp.Message{Error: &cdp.Error{Code: cdp.CodeServer, Message: "No frame with given id found"}})
	} else if !f.IsTop() && s.guard(f).On {
		s.decline(c, "an iframe of a governed page cannot be sent elsewhere, since rules read it as part of that page")
	} else {
		s.leave(c, f, p.URL)
	}
}

func (s *session) revisit(c *command) {
	var p struct {
		Script string `json:"scriptToEvaluateOnLoad"`
	}
	switch {
	case !s.decode(c, &p) || !s.onPage(c):
	case p.Script != "":
		s.decline(c, "use Page.addScriptToEvaluateOnNewDocument in place of scriptToEvaluateOnLoad")
	default:
		s.leave(c, c.target.Frame(), "")
	}
}

// leave forwards a navigation in its turn among the actions. url is empty for a page of the history.
func (s *session) leave(c *command, f *page.Frame, url string) {
	s.actions.add(func() {
		ctx, cancel := context.WithTimeout(s.ctx, s.Settings.GuardReadyTimeout)
		defer cancel()
		if c.target.AwaitSetUp(ctx) != nil {
			s.decline(c, "the page is not ready; if it waits for its debugger, send Runtime.runIfWaitingForDebugger first")
			return
		}
		s.checkOwed()
		if f != nil {
			s.rememberTab(f.Tab)
			s.network.Expect(f.ID, url)
		}
		s.forward(c)
	})
}

// stopLoading waits its turn, or it could keep a post-condition from seeing the page that an action led to.
func (s *session) stopLoading(c *command) {
	s.actions.add(func() {
		s.checkOwed()
		s.forward(c)
	})
}

func (s *session) closePage(c *command) {
	var p struct {
		Target string `json:"targetId"`
	}
	if !s.decode(c, &p) {
		return
	}
	if c.Method == "Page.close" {
		p.Target = c.channel.targetID
	}
	f := s.browser.Frame(p.Target)
	// An action that waits for this page's dialog would otherwise wait for ever.
	if f == nil || f.Tab.Busy() {
		s.forward(c)
		return
	}
	s.actions.add(func() {
		s.checkOwed()
		s.rememberTab(f.Tab)
		s.forward(c)
	})
}

// createTarget opens a blank tab first, as Chromium may load a URL before the tab's guard is in place.
func (s *session) createTarget(c *command) {
	var p struct {
		URL    string `json:"url"`
		Hidden bool   `json:"hidden"`
		ForTab bool   `json:"forTab"`
	}
	if !s.decode(c, &p) || !s.mayLoad(c, p.URL) {
		return
	}
	if blankURL.MatchString(p.URL) {
		s.forward(c)
		return
	}
	if p.Hidden || p.ForTab {
		s.decline(c, "a target made with hidden or forTab must start at about:blank")
		return
	}
	s.send(c, cdp.With(c.Params, cdp.Object{"url": "about:blank"}), func(m cdp.Message) {
		go func() {
			var made struct {
				ID string `json:"targetId"`
			}
			if m.Error == nil && cdp.Decode(m.Result, &made) == nil {
				ctx, cancel := context.WithTimeout(s.ctx, s.Settings.GuardReadyTimeout)
				defer cancel()
				if t, _ := s.browser.Target(ctx, made.ID); t != nil && t.AwaitSetUp(ctx) == nil && !s.frozen.Load() {
					s.network.Expect(made.ID, p.URL)
					t.Send("Page.navigate", cdp.Object{"url": p.URL}, nil)
				}
			}
			s.relay(c, m)
		}()
	})
}
