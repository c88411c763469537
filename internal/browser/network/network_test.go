package network

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/page"
	. "github.com/statelock/statelock/internal/browser/page/pagetest"
	"github.com/statelock/statelock/internal/browser/secrets"
	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/gate"
	"github.com/statelock/statelock/internal/policy"
)

const (
	pay        = "https://erp.example/pay"
	policyFile = `policies: [{agent_id: clerk, target_url_contains: "https://erp.example/", allowed_origins: ["https://erp.example"]}]`
)

var (
	bySite  = Stack("https://erp.example/app.js")
	byAgent = Stack("statelock:agent")
)

// A fixture is a Monitor on a browser in whose page agent code has run. Its gate allows everything.
type fixture struct {
	*Chromium
	monitor *Monitor

	mu    sync.Mutex
	lines []string
}

func monitored(t *testing.T, name string, test func(*testing.T, *fixture)) {
	set, err := policy.Load(policy.File{Name: "policy.yaml", Data: []byte(policyFile)})
	if err != nil {
		t.Fatal(err)
	}
	agent, _ := set.Agent("clerk")
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			settings := config.Default()
			settings.AllowInternalAddresses = true // No name is looked up.
			f := &fixture{Chromium: Start(t, settings)}
			f.monitor = New(Params{Policy: agent, Settings: settings, Tasks: f.Tasks, Evidence: f, Session: f, Secrets: new(secrets.Keeper)})
			f.monitor.Watch(f.Browser)
			f.Traffic = f.monitor.Handle
			f.Browser.Frame(Tab).Tab.Target().BeginCode()()
			test(t, f)
		})
	})
}

func (f *fixture) Ended() bool           { return false }
func (f *fixture) Cause(*page.Frame) int { return 0 }

func (f *fixture) Request(line evidence.Request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.lines = append(f.lines, strings.TrimSpace(line.InitiatedBy+" "+line.Rule))
}

func (f *fixture) Pass(_ context.Context, _ *page.Frame, r gate.Request, release func(*gate.Write)) (policy.Verdict, bool) {
	f.Request(r.Line)
	release(nil)
	return policy.Verdict{Allowed: true}, true
}

func (f *fixture) Block(_ *page.Frame, line evidence.Request, v policy.Verdict, declined bool) {
	if !declined {
		v.Rule += " (violation)"
	}
	f.Request(line.With(v))
}

func (f *fixture) announce(method, url, kind string, by *page.Stack) {
	f.Emit("Network.requestWillBeSent", cdp.Object{
		"requestId": "1", "frameId": Tab, "type": kind, "request": cdp.Object{"method": method, "url": url}, "initiator": cdp.Object{"stack": by},
	})
}

func (f *fixture) pause(method, url, kind string) {
	f.EmitFromBrowser("Fetch.requestPaused", cdp.Object{
		"requestId": "paused", "networkId": "1", "frameId": Tab, "resourceType": kind, "request": cdp.Object{"method": method, "url": url},
	})
}

// expect checks the answers that Chromium has had, and the lines of the log.
func (f *fixture) expect(t *testing.T, want string) {
	t.Helper()
	var answers []string
	for _, m := range f.Received("Fetch.continueRequest", "Fetch.failRequest") {
		answers = append(answers, map[string]string{"Fetch.continueRequest": "sent", "Fetch.failRequest": "failed"}[m.Method])
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if got := fmt.Sprint(answers, f.lines); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestWhoSentItInEitherOrder(t *testing.T) {
	for name, c := range map[string]struct {
		method, url, kind string
		by                *page.Stack
		before            func(*fixture)
		want              string
	}{
		"the site's script":        {"POST", pay, "XHR", bySite, nil, "[sent] [site]"},
		"the agent's code":         {"POST", pay, "XHR", byAgent, nil, "[failed] [agent_code agent_code_request (violation)]"},
		"a picture from elsewhere": {"GET", "https://ads.example/", "Image", nil, nil, "[failed] [site allowed_origins]"},
		"a page from elsewhere":    {"GET", "https://ads.example/", "Document", nil, nil, "[failed] [site allowed_origins (violation)]"},
		"a link":                   {"GET", pay, "Document", nil, nil, "[sent] [site]"},
		"the agent's goto":         {"GET", pay, "Document", nil, func(f *fixture) { f.monitor.Expect(Tab, pay) }, "[sent] [agent_navigation]"},
		"a form that nobody sent":  {"POST", pay, "Document", nil, nil, "[failed] [unknown untrusted_form_submission (violation)]"},
		"a form that input sent": {"POST", pay, "Document", nil, func(f *fixture) {
			f.Report(cdp.Object{"kind": "form", "what": pay}, nil)
		}, "[sent] [site]"},
		"a form that the agent's code sent": {"POST", pay, "Document", nil, func(f *fixture) {
			f.Report(cdp.Object{"kind": "form", "what": pay}, byAgent)
		}, "[failed] [agent_code untrusted_form_submission (violation)]"},
	} {
		for _, first := range []string{"announced", "paused"} {
			monitored(t, name+"/"+first, func(t *testing.T, f *fixture) {
				if c.before != nil {
					c.before(f)
				}
				if first == "paused" {
					f.pause(c.method, c.url, c.kind)
				}
				if f.announce(c.method, c.url, c.kind, c.by); first == "announced" {
					f.pause(c.method, c.url, c.kind)
				}
				time.Sleep(time.Minute)
				f.expect(t, c.want)
			})
		}
	}
}

// Agent code can keep a page too busy to say that the markup which loads something is the agent's.
func TestABusyPageGetsNoBenefitOfTheDoubt(t *testing.T) {
	request := func(f *fixture, kind string, edited bool) (free func()) {
		free = f.Busy()
		if edited {
			f.Report(cdp.Object{"batch": 1}, byAgent)
		}
		f.announce("GET", pay, kind, nil)
		f.pause("GET", pay, kind)
		return free
	}
	monitored(t, "the site's own request waits for it", func(t *testing.T, f *fixture) {
		free := request(f, "Image", false)
		time.Sleep(5 * f.monitor.Settings.AttributionTimeout)
		f.expect(t, "[] []")
		free()
		f.expect(t, "[sent] [site]")
	})
	for name, c := range map[string]struct {
		kind   string
		edited bool
	}{"an edit may be untold": {"Image", false}, "an edit is uninspected": {"Image", true}, "an edit may load a page": {"Document", true}} {
		monitored(t, name, func(t *testing.T, f *fixture) {
			request(f, c.kind, c.edited)
			time.Sleep(time.Minute)
			f.expect(t, "[failed] [unknown attribution_timeout]")
		})
	}
	monitored(t, "a service worker may be relaying", func(t *testing.T, f *fixture) {
		f.EmitFromBrowser("Target.attachedToTarget", cdp.Object{"sessionId": "worker", "targetInfo": cdp.Object{"targetId": "worker", "type": "service_worker"}})
		worker, _ := f.Browser.Target(t.Context(), "worker")
		f.Busy()
		f.monitor.announced(worker, cdp.Message{Params: cdp.Encode(cdp.Object{"requestId": "1", "request": cdp.Object{"url": pay}})})
		f.pause("GET", pay, "XHR")
		time.Sleep(time.Minute)
		f.expect(t, "[failed] [unknown attribution_timeout]")
	})
	monitored(t, "a WebSocket may be the agent's", func(t *testing.T, f *fixture) {
		if !f.monitor.admitSocket(t.Context(), "erp.example", 443) {
			t.Error("it was refused with the page at rest")
		}
		if f.Busy(); f.monitor.admitSocket(t.Context(), "erp.example", 443) {
			t.Error("it was admitted")
		}
	})
}

func (*fixture) Remember(*policy.Source, policy.Response) {}
