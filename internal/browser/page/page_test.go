package page_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/page"
	. "github.com/statelock/statelock/internal/browser/page/pagetest"
	"github.com/statelock/statelock/internal/config"
)

const (
	site  = "https://erp.example/app.js"
	agent = "statelock:agent"
	hooks = "statelock:hooks"
)

func inBrowser(t *testing.T, name string, test func(*testing.T, *Chromium, *page.Frame)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			c := Start(t, config.Default())
			test(t, c, c.Browser.Frame(Tab))
		})
	})
}

func TestWhoseCodeItIs(t *testing.T) {
	after := func(stack *page.Stack, occasion string, earlier *page.Stack) *page.Stack {
		stack.Parent, earlier.Description = earlier, occasion
		return stack
	}
	through := func(function string, inner, outer string) *page.Stack {
		return &page.Stack{Calls: []page.Call{{URL: inner}, {URL: hooks, Function: function}, {URL: outer}}}
	}
	for name, c := range map[string]struct {
		stack *page.Stack
		want  page.Author
	}{
		"no script":                        {nil, page.Nobody},
		"only Statelock's":                 {Stack(page.GuardName, hooks), page.Nobody},
		"the site's":                       {Stack(hooks, site), page.Site},
		"the agent calls the site":         {Stack(site, agent), page.Agent},
		"a timer of the agent's":           {after(Stack(site), "setTimeout", Stack(agent)), page.Agent},
		"the site reacts to its scrolling": {after(Stack(site), "scroll", Stack(agent)), page.Site},
		"the agent's own scroll listener":  {after(Stack(agent), "scroll", Stack(site)), page.Agent},
		"a judged change is handed over":   {through("handOver", site, agent), page.Site},
		"the agent hands in a function":    {through("handedByAgent", site, site), page.Agent},
	} {
		inBrowser(t, name, func(t *testing.T, _ *Chromium, f *page.Frame) {
			if got := f.Tab.Target().Author(c.stack); got != c.want {
				t.Errorf("got author %d, want %d", got, c.want)
			}
		})
	}
	inBrowser(t, "a script that the agent made, under the site's name", func(t *testing.T, c *Chromium, f *page.Frame) {
		c.Emit("Debugger.scriptParsed", cdp.Object{"scriptId": "7", "url": site, "stackTrace": Stack(agent)})
		for script, want := range map[string]page.Author{"7": page.Agent, "8": page.Site} {
			if got := f.Tab.Target().Author(&page.Stack{Calls: []page.Call{{URL: site, Script: script}}}); got != want {
				t.Errorf("script %s: got author %d, want %d", script, got, want)
			}
		}
	})
}

// takes returns how long a wait lasts while the steps run, one each second.
func takes(wait func(), steps ...func()) time.Duration {
	start, took := time.Now(), make(chan time.Duration, 1)
	go func() {
		wait()
		took <- time.Since(start)
	}()
	for _, step := range steps {
		time.Sleep(time.Second)
		step()
	}
	return <-took
}

func TestAPagesClock(t *testing.T) {
	const limit = 1500 * time.Millisecond
	nothing := func() {}
	expiry := func(t *testing.T, f *page.Frame) func() {
		return func() {
			ctx, cancel := f.Within(t.Context(), limit)
			defer cancel()
			if <-ctx.Done(); !errors.Is(context.Cause(ctx), page.ErrLate) {
				t.Errorf("it ended with %v", context.Cause(ctx))
			}
		}
	}
	inBrowser(t, "runs", func(t *testing.T, _ *Chromium, f *page.Frame) {
		if got := takes(expiry(t, f)); got != limit {
			t.Errorf("it ran for %v", got)
		}
	})
	inBrowser(t, "starts again after a dialog", func(t *testing.T, c *Chromium, f *page.Frame) {
		open := func() { c.Emit("Page.javascriptDialogOpening", cdp.Object{}) }
		shut := func() { c.Emit("Page.javascriptDialogClosed", cdp.Object{}) }
		if got := takes(expiry(t, f), open, nothing, nothing, shut); got != 4*time.Second+limit {
			t.Errorf("it ran for %v", got)
		}
	})
	inBrowser(t, "waits only so long for a page load", func(t *testing.T, c *Chromium, f *page.Frame) {
		c.Emit("Page.frameStartedNavigating", cdp.Object{"frameId": Tab, "url": URL})
		c.Browser.Requested(f)
		if got := takes(expiry(t, f)); got != config.Default().HeldResponseTimeout {
			t.Errorf("it ran for %v", got)
		}
	})
}

func TestSettleWaitsForWhatAnActionStarted(t *testing.T) {
	for name, c := range map[string]struct {
		kind    string
		earlier bool
		want    time.Duration
	}{
		"its request":        {"XHR", false, time.Second},
		"an earlier request": {"XHR", true, 0},
		"a picture":          {"Image", false, 0},
		"a stream of events": {"EventSource", false, 0},
	} {
		inBrowser(t, name, func(t *testing.T, browser *Chromium, f *page.Frame) {
			since := f.Tab.Mark()
			browser.Emit("Network.requestWillBeSent", cdp.Object{"requestId": "1", "type": c.kind})
			if c.earlier {
				since = f.Tab.Mark()
			}
			finish := func() { browser.Emit("Network.loadingFinished", cdp.Object{"requestId": "1"}) }
			if got := takes(func() { f.Effects(since).Settle(t.Context()) }, finish); got != c.want {
				t.Errorf("it waited for %v, want %v", got, c.want)
			}
		})
	}
}

func TestSettleDoesNotWaitForPolling(t *testing.T) {
	for name, c := range map[string]struct {
		inputBetween bool
		want         time.Duration
	}{
		"a timer's requests":             {false, 0},
		"a timer that each input starts": {true, time.Second},
	} {
		inBrowser(t, name, func(t *testing.T, browser *Chromium, f *page.Frame) {
			begin := func() {
				browser.Emit("Network.requestWillBeSent", cdp.Object{"requestId": "1", "type": "XHR", "initiator": cdp.Object{"stack": cdp.Object{}}})
			}
			finish := func() { browser.Emit("Network.loadingFinished", cdp.Object{"requestId": "1"}) }
			for range 5 {
				if c.inputBetween {
					f.Tab.GetsInput()
				}
				begin()
				finish()
				time.Sleep(30 * time.Millisecond)
			}
			f.Tab.GetsInput()
			since := f.Tab.Mark()
			begin()
			if got := takes(func() { f.Effects(since).Settle(t.Context()) }, finish); got != c.want {
				t.Errorf("it waited for %v, want %v", got, c.want)
			}
		})
	}
}

func TestAPictureFromBeforeAnAnswerStandsForNoPress(t *testing.T) {
	for name, c := range map[string]struct {
		askedFirst bool
		answer     string
	}{
		"the request ends":                 {true, "Network.loadingFinished"},
		"a fetch has its headers":          {true, "Network.responseReceived"},
		"a request came after the picture": {false, "Network.loadingFinished"},
	} {
		inBrowser(t, name, func(t *testing.T, browser *Chromium, f *page.Frame) {
			request := cdp.Object{"requestId": "1", "type": "Fetch"}
			if c.askedFirst {
				browser.Emit("Network.requestWillBeSent", request)
			}
			// This browser's screenshots are empty, and one that has failed is forgotten.
			defer browser.Busy()()
			f.Picture("")
			browser.Emit("Network.requestWillBeSent", request)
			if picture, _ := f.Newest(); picture == nil {
				t.Fatal("there is no picture before the answer")
			}
			browser.Emit(c.answer, request)
			if picture, _ := f.Newest(); (picture == nil) != c.askedFirst {
				t.Errorf("after the answer, the newest picture is %v", picture)
			}
		})
	}
}

func TestFrames(t *testing.T) {
	inBrowser(t, "an iframe goes with the one around it", func(t *testing.T, c *Chromium, _ *page.Frame) {
		c.Emit("Page.frameNavigated", cdp.Object{"frame": cdp.Object{"id": "outer", "parentId": Tab, "url": "https://bank.example/"}})
		c.Emit("Page.frameAttached", cdp.Object{"frameId": "inner", "parentFrameId": "outer"})
		inner := c.Browser.Frame("inner")
		if got, want := strings.Join(inner.Addresses(), " "), "about:blank https://bank.example/ "+URL; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		if c.Emit("Page.frameDetached", cdp.Object{"frameId": "outer", "reason": "swap"}); inner.Gone() {
			t.Error("a frame that only changes its process is gone")
		}
		if c.Emit("Page.frameDetached", cdp.Object{"frameId": "outer"}); !inner.Gone() {
			t.Error("the inner frame is still there")
		}
	})
	inBrowser(t, "a review ends when its page is replaced", func(t *testing.T, c *Chromium, f *page.Frame) {
		ctx, resume := f.Pause(t.Context())
		defer resume()
		if c.Emit("Page.navigatedWithinDocument", cdp.Object{"frameId": Tab, "url": URL + "#2"}); ctx.Err() != nil {
			t.Error("it ended within the document")
		}
		if c.Emit("Page.frameNavigated", cdp.Object{"frame": cdp.Object{"id": Tab, "url": URL}}); ctx.Err() == nil {
			t.Error("it outlived its page")
		}
	})
	inBrowser(t, "a load that sends no request is a fault", func(t *testing.T, c *Chromium, _ *page.Frame) {
		c.Emit("Page.frameStartedNavigating", cdp.Object{"frameId": Tab, "url": URL})
		time.Sleep(config.Default().NavigationStallTimeout)
		if _, failures := c.Reported(); len(failures) != 1 || !errors.Is(failures[0], page.ErrStalled) {
			t.Errorf("got %v", failures)
		}
	})
}
