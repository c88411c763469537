package gate

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/statelock/statelock/internal/policy"
)

const (
	requires = "post_conditions: [{require_page_text: {values: [Paid]}}]"
	forbids  = "post_conditions: [{prohibit_page_text: {values: [Declined]}}]"
	both     = "post_conditions: [{require_page_text: {values: [Paid]}}, {prohibit_page_text: {values: [Declined]}}]"
	denies   = "\non_violation: refuse\npre_conditions: [{trigger: {request: {url_contains: /pay}}, deny: {}}]"
)

func TestWhatIsStoredOfARequest(t *testing.T) {
	const rule = "pre_conditions: [{trigger: {request: {url_contains: /pay}}, limit: {max: 9, per: 24h}}]"
	for request, want := range map[[2]string]string{
		{"GET", "/list"}: "log, release", {"OPTIONS", "/list"}: "log, release",
		{"POST", "/note"}: "store, release", {"PURGE", "/note"}: "store, release",
		{"GET", "/pay"}: "reserve, sync, release", {"POST", "/pay"}: "reserve, sync, release",
	} {
		gated(t, request[0]+request[1], rule, func(t *testing.T, f *fixture) {
			f.request(request[0], site+request[1])
			f.expect(t, want)
		})
	}
	for call, want := range map[string]string{"store": "store, fault", "answer": "store, release, answer, fault"} {
		gated(t, "no "+call, rule, func(t *testing.T, f *fixture) {
			f.failing, f.fail = call, func(context.Context) error { return errors.New("the disk is full") }
			if a, result := f.request("POST", site+"/note"); result == Released {
				a.Request.Write.Answer(policy.Response{Status: 200})
			}
			f.expect(t, want)
		})
	}
}

func TestTheOutcomeOfAClickThatWrites(t *testing.T) {
	const never = time.Hour
	for name, c := range map[string]struct {
		policy string
		// The page shows before, then meanwhile after 4 seconds, and then after when the site answers with status.
		before, meanwhile, after string
		status                   int
		delay                    time.Duration

		want string
		ends bool
		took time.Duration
	}{
		"a late confirmation":    {requires, "", "", "Paid", 200, 5 * time.Second, "confirmed", false, 5 * time.Second},
		"a late decline":         {forbids, "", "", "Declined", 200, 5 * time.Second, "failed", true, 5 * time.Second},
		"an old confirmation":    {requires, "Paid", "Paid", "Later", 200, 5 * time.Second, "failed", true, 8 * time.Second},
		"assumed, then declined": {both, "", "Paid", "Declined", 200, 5 * time.Second, "failed", true, 5 * time.Second},
		"newly confirmed":        {requires, "", "Paid", "", 200, never, "confirmed", false, 4 * time.Second},
		"newly declined":         {forbids, "", "Declined", "", 200, never, "failed", true, 4 * time.Second},
		"a long poll":            {forbids, "", "", "", 200, never, "unknown", false, 10 * time.Second},
		"no answer":              {requires, "", "", "", 200, never, "unknown", true, 10 * time.Second},
		"an old decline":         {forbids, "Declined", "Declined", "", 200, never, "unknown", true, 10 * time.Second},
		"a dropped connection":   {requires, "", "", "", 0, 5 * time.Second, "unknown", true, 8 * time.Second},
	} {
		gated(t, name, c.policy, func(t *testing.T, f *fixture) {
			f.text = c.before
			start := time.Now()
			f.click(func() {
				a, _ := f.request("POST", site+"/pay")
				f.Tasks.After(4*time.Second, func() { f.show(func() { f.text = c.meanwhile }) })
				f.Tasks.After(c.delay, func() {
					f.show(func() { f.text = c.after })
					a.Request.Write.Answer(policy.Response{Status: c.status})
				})
			})
			if got, ends, took := f.outcome(), f.Session.Frozen(), time.Since(start); got != c.want || ends != c.ends || took != c.took {
				t.Errorf("it is %s after %v; the session ends: %v", got, took, ends)
			}
		})
	}
}

func TestTheOutcomeOfAClickWhoseRequestIsRefused(t *testing.T) {
	const elsewhere, blocked = "https://api.example/charge", "blocked by deny"
	for name, c := range map[string]struct{ refused, other, want string }{
		"alone":                    {"POST", "", blocked},
		"beside a read":            {"POST", "GET", blocked},
		"beside its preflight":     {"POST", "OPTIONS", blocked},
		"beside a write that went": {"POST", "POST", "failed"},
		"a read alone":             {"GET", "", blocked},
		"a read beside another":    {"GET", "GET", "failed"},
	} {
		gated(t, name, requires+denies, func(t *testing.T, f *fixture) {
			f.click(func() {
				if c.other != "" {
					if a, _ := f.request(c.other, elsewhere); a.Request.Write != nil {
						a.Request.Write.Answer(policy.Response{Status: 200})
					}
				}
				f.request(c.refused, site+"/pay")
			})
			if got := f.outcome(); got != c.want || f.Session.Frozen() != (got == "failed") || (f.TakeRefusal() != nil) != (got == blocked) {
				t.Errorf("it is %s; the session ends: %v", got, f.Session.Frozen())
			}
		})
	}
	for _, rule := range []string{requires, forbids} {
		gated(t, "and ends the session", rule+strings.Replace(denies, "refuse", "end_session", 1), func(t *testing.T, f *fixture) {
			if f.click(func() { f.request("POST", site+"/pay") }); f.outcome() != blocked {
				t.Errorf("it is %s", f.outcome())
			}
		})
	}
}

func TestAWriteThatWentDoesNotConfirmOneThatWasRefused(t *testing.T) {
	for name, c := range map[string]struct{ policy, before, refused, want string }{
		"nothing forbidden shows": {forbids, "", "POST", "unknown"},
		"an old confirmation":     {requires, "Paid", "POST", "unknown"},
		"an old decline goes":     {forbids, "Declined", "POST", "unknown"},
		"a new confirmation":      {both, "", "POST", "confirmed"},
		"only reads were refused": {forbids, "", "GET", "confirmed"},
	} {
		gated(t, name, c.policy+denies, func(t *testing.T, f *fixture) {
			f.text = c.before
			f.click(func() {
				f.request("GET", site+"/pay/track")
				f.request(c.refused, site+"/pay")
				a, _ := f.request("POST", site+"/heartbeat")
				a.Request.Write.Answer(policy.Response{Status: 200})
				f.show(func() { f.text = "Paid" })
			})
			if got := f.outcome(); got != c.want || f.Session.Frozen() {
				t.Errorf("it is %s; the session ends: %v", got, f.Session.Frozen())
			}
		})
	}
}

func TestTheAgentHearsOfARefusedRequestOnce(t *testing.T) {
	gated(t, "in place of its next gesture", denies, func(t *testing.T, f *fixture) {
		f.click()
		f.request("POST", site+"/pay")
		if f.input(mouse("mouseMoved")) != Released || f.click() != Refused {
			t.Error("the move was to go, and the whole click not")
		}
		f.request("POST", site+"/pay")
		if f.click() != Released {
			t.Error("it was told twice")
		}
		f.expect(t, "release, release, release, release, release", "release")
	})
	gated(t, "unless it came long after", denies, func(t *testing.T, f *fixture) {
		f.click()
		time.Sleep(f.Settings.TrustedSubmitWindow + time.Second)
		if f.request("POST", site+"/pay"); f.click() != Released {
			t.Error("the click was refused")
		}
		f.expect(t, "refused deny", "refused")
	})
}

func TestAWriteThatATimerSendsIsWaitedFor(t *testing.T) {
	for name, rules := range map[string]string{"beside an old confirmation": requires, "after a refusal": requires + denies} {
		gated(t, name, rules, func(t *testing.T, f *fixture) {
			f.text = "Paid"
			f.click(func() {
				if rules != requires {
					f.request("POST", site+"/pay")
				}
				f.Tasks.After(f.Settings.PostCaptureSettle/2, func() {
					a, _ := f.request("POST", site+"/transfer")
					f.show(func() { f.text = "Declined" })
					a.Request.Write.Answer(policy.Response{Status: 200})
				})
			})
			if got := f.outcome(); got != "failed" {
				t.Errorf("it is %s", got)
			}
		})
	}
}
