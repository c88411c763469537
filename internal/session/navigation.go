package session

import (
	"context"
	"regexp"
	"strings"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/network"
	"github.com/statelock/statelock/internal/browser/page"
)

// navigation takes the commands that load, leave or close a page.
type navigation struct {
	*core
	network *network.Monitor
	memory  *memory
}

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
func (n *navigation) mayLoad(c *command, url string) bool {
	if rule := urlRule(url); rule != "" {
		c.forbid(rule, "the agent may load only http and https URLs and about:blank")
		return false
	}
	if v := n.network.Reach(url); !v.Allowed && !blankURL.MatchString(url) {
		c.enforce(c.action(v))
		return false
	}
	return true
}

func (n *navigation) navigate(c *command) {
	var p struct {
		URL   string `json:"url"`
		Frame string `json:"frameId"`
	}
	if !c.decode(&p) || !c.onPage() || !n.mayLoad(c, p.URL) {
		return
	}
	f := c.target.Frame()
	if p.Frame != "" {
		f = n.browser.Frame(p.Frame)
	}
	if f == nil {
		c.answer(cdp.Message{Error: &cdp.Error{Code: cdp.CodeServer, Message: "No frame with given id found"}})
	} else if !f.IsTop() && n.Policy.Guard(f.Addresses()...).On {
		c.decline("an iframe of a governed page cannot be sent elsewhere, since rules read it as part of that page")
	} else {
		n.leave(c, f, p.URL)
	}
}

func (n *navigation) revisit(c *command) {
	var p struct {
		Script string `json:"scriptToEvaluateOnLoad"`
	}
	switch {
	case !c.decode(&p) || !c.onPage():
	case p.Script != "":
		c.decline("use Page.addScriptToEvaluateOnNewDocument in place of scriptToEvaluateOnLoad")
	default:
		n.leave(c, c.target.Frame(), "")
	}
}

// leave forwards a navigation in its turn among the actions. url is empty for a page of the history.
func (n *navigation) leave(c *command, f *page.Frame, url string) {
	n.gate.AfterInput(func() {
		ctx, cancel := context.WithTimeout(n.ctx, n.Settings.GuardReadyTimeout)
		defer cancel()
		if c.target.AwaitSetUp(ctx) != nil {
			c.decline("the page is not ready; if it waits for its debugger, send Runtime.runIfWaitingForDebugger first")
			return
		}
		if why := n.gate.TakeRefusalInstead(); why != nil {
			c.answer(cdp.Message{Error: refusal(*why)})
			return
		}
		if f != nil {
			n.memory.leaving(f.Tab)
			n.network.Expect(f.ID, url)
		}
		n.gate.Navigating()
		c.send(c.Params, func(m cdp.Message) {
			var result struct {
				Failure string `json:"errorText"`
			}
			// Chromium says only that the load was aborted.
			if cdp.Decode(m.Result, &result) == nil && result.Failure != "" {
				if why := n.gate.TakeRefusal(); why != nil {
					m = cdp.Message{Error: refusal(*why)}
				}
			}
			c.relay(m)
		})
	})
}

// stopLoading waits its turn, or it could keep a post-condition from seeing the page that an action led to.
func (n *navigation) stopLoading(c *command) {
	n.gate.AfterInput(c.forward)
}

func (n *navigation) closePage(c *command) {
	var p struct {
		Target string `json:"targetId"`
	}
	if !c.decode(&p) {
		return
	}
	if c.Method == "Page.close" {
		p.Target = c.channel.targetID
	}
	f := n.browser.Frame(p.Target)
	// An action that waits for this page's dialog would otherwise wait for ever.
	if f == nil || f.Tab.Busy() {
		c.forward()
		return
	}
	n.gate.AfterInput(func() {
		n.memory.leaving(f.Tab)
		c.forward()
	})
}

// createTarget opens a blank tab first, as Chromium may load a URL before the tab's guard is in place.
func (n *navigation) createTarget(c *command) {
	var p struct {
		URL    string `json:"url"`
		Hidden bool   `json:"hidden"`
		ForTab bool   `json:"forTab"`
	}
	if !c.decode(&p) || !n.mayLoad(c, p.URL) {
		return
	}
	if blankURL.MatchString(p.URL) {
		c.forward()
		return
	}
	if p.Hidden || p.ForTab {
		c.decline("a target made with hidden or forTab must start at about:blank")
		return
	}
	c.send(cdp.With(c.Params, cdp.Object{"url": "about:blank"}), func(m cdp.Message) {
		n.tasks.Go(func() {
			var made struct {
				ID string `json:"targetId"`
			}
			if m.Error == nil && cdp.Decode(m.Result, &made) == nil {
				ctx, cancel := context.WithTimeout(n.ctx, n.Settings.GuardReadyTimeout)
				defer cancel()
				if t, _ := n.browser.Target(ctx, made.ID); t != nil && t.AwaitSetUp(ctx) == nil && !n.life.Frozen() {
					n.network.Expect(made.ID, p.URL)
					t.Send("Page.navigate", cdp.Object{"url": p.URL}, nil)
				}
			}
			c.relay(m)
		})
	})
}
