package session

import (
	"context"
	"regexp"
	"strings"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/network"
	"github.com/statelock/statelock/internal/browser/page"
	"github.com/statelock/statelock/internal/policy"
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
	// ownURL matches those whose content the agent or a page supplies.
	ownURL = regexp.MustCompile(`(?i)^(data:|blob:(https?:|null/))`)
	// A browser skips these wherever they are in a URL.
	skipped = strings.NewReplacer("\t", "", "\n", "", "\r", "")
)

// urlRule returns the rule that loading url breaks, or "", and whether only the guard has that rule.
func urlRule(url string) (rule string, guards bool) {
	url = strings.TrimFunc(skipped.Replace(url), func(r rune) bool { return r <= ' ' })
	switch {
	case webURL.MatchString(url), blankURL.MatchString(url):
		return "", false
	case strings.HasPrefix(strings.ToLower(url), "javascript:"):
		return "javascript_url", true
	}
	return "navigation_url", ownURL.MatchString(url)
}

// mayLoad reports whether the agent may send a page to url, and blocks the command if not.
func (n *navigation) mayLoad(c *command, url string) bool {
	switch rule, guards := urlRule(url); {
	case rule != "" && !guards:
		c.forbid(rule, "the agent may not load the server's files or the browser's own pages")
		return false
	case n.Policy.Free():
		// The agent may yet answer the request itself. If it does not, that is judged.
		return true
	case rule != "":
		c.forbid(rule, "the agent may load only http and https URLs and about:blank. "+policy.FreeWouldAllow)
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
	case p.Script != "" && !n.Policy.Free():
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
				Load    string `json:"loaderId"`
				Failure string `json:"errorText"`
			}
			// Chromium says only that the load was aborted.
			if cdp.Decode(m.Result, &result) == nil && result.Failure != "" {
				if why := n.gate.TakeRefusal(); why != nil {
					m = cdp.Message{Error: refusal(*why)}
				} else {
					m.Result = cdp.With(m.Result, cdp.Object{"errorText": n.explain(result.Load, result.Failure)})
				}
			}
			c.relay(m)
		})
	})
}

const trustCertificate = "to trust a private authority, set STATELOCK_CHROMIUM_CA_FILE on the server"

// explain returns what the agent is told of a page load that failed.
func (n *navigation) explain(request, failure string) string {
	if strings.HasPrefix(failure, "net::ERR_CERT_") {
		return failure + " (Statelock ignores no certificate error; " + trustCertificate + ")"
	}
	return n.network.Cause(request, failure)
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
		n.gate.Pictures.Leaving()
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
