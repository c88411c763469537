package session

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/policy"
)

// The causes for which Statelock ends a session that broke no rule, as the evidence, the log and the metrics name them.
const (
	causeFault          = "fault"
	causeBrowserCrashed = "browser_crashed"
	causeBrowserHung    = "browser_hung"
	causePageCrashed    = "page_crashed"
	causePageHung       = "page_hung"
	causeIdle           = "idle"
	causeTooLong        = "too_long"
	causeTooLarge       = "message_too_large"
	causeNotReading     = "not_reading"
)

// cutOff ends a session that broke no rule. The agent and the evidence are told why; only the log is told err.
func (s *session) cutOff(cause string, code websocket.StatusCode, why string, err error) {
	defer s.unfinished.begin()()
	if !s.freeze() {
		return
	}
	if err != nil {
		s.Logger.Error(why, "cause", cause, "error", err)
	} else {
		s.Logger.Warn(why, "cause", cause)
	}
	s.cutFor.Store(&cause)
	_, _ = s.write(evidence.Intent{ // Close logs a failure.
		Method: "Statelock.cutOff", Kind: evidence.KindProtocol, Params: cdp.Encode(cdp.Object{"cause": cause}),
		Verdict: policy.Verdict{Allowed: true, Reason: "Ended the session because " + why},
	}, true)
	s.agent.failAll(&cdp.Error{Code: cdp.CodeServer, Message: "Statelock: " + why})
	s.end(ending{code, "Statelock: " + why})
}

// outcome names how a session ended.
func (s *session) outcome(end ending) string {
	if cause := s.cutFor.Load(); cause != nil {
		return *cause
	}
	switch end.code {
	case closePre, closePost:
		return "violation"
	case websocket.StatusGoingAway:
		return "shutdown"
	case websocket.StatusInternalError:
		return "no_browser"
	default:
		return "closed"
	}
}

// enforceLimits ends the session when it is idle or old, or its agent is too far behind.
func (s *session) enforceLimits() {
	idle, longest := s.Settings.SessionIdleTimeout, s.Settings.MaxSessionLength
	for idleness, age := after(idle), after(longest); ; {
		select {
		case <-s.ctx.Done():
			return
		case <-s.agent.overrun:
			s.cutOff(causeNotReading, websocket.StatusPolicyViolation, "the agent stopped reading its messages", nil)
		case <-age:
			s.cutOff(causeTooLong, websocket.StatusPolicyViolation,
				fmt.Sprintf("the session reached its limit of %g seconds (STATELOCK_MAX_SESSION_SECONDS)", longest.Seconds()), nil)
		case <-idleness:
			left := idle - s.agent.idleFor()
			if s.holds.active() {
				left = idle
			}
			if left > 0 {
				idleness = after(left)
				continue
			}
			s.cutOff(causeIdle, websocket.StatusPolicyViolation,
				fmt.Sprintf("the agent sent no command for %g seconds (STATELOCK_SESSION_IDLE_TIMEOUT)", idle.Seconds()), nil)
		}
		return
	}
}

// after is time.After, except that 0 means never.
func after(d time.Duration) <-chan time.Time {
	if d == 0 {
		return nil
	}
	return time.After(d)
}

// A pulse has one question at a time open, and counts the looks that found it so.
type pulse struct {
	open   atomic.Bool
	missed int
}

// looks is how often in a row a question must be found open. Counting looks, not time,
// keeps a server that was itself suspended from blaming its browsers.
const looks = 4

func (p *pulse) stopped(ask func(answered func())) bool {
	if p.open.Swap(true) {
		p.missed++
	} else {
		p.missed = 0
		// A hung browser's pipe may be full.
		go ask(func() { p.open.Store(false) })
	}
	return p.missed >= looks
}

// watchForHangs ends the session when the browser or a tab stops answering.
func (s *session) watchForHangs() {
	limit := s.Settings.ChromiumHangTimeout
	var browser, pages pulse
	ping := func(answered func()) { s.conn.Send("", "Browser.getVersion", nil, func(cdp.Message) { answered() }) }
	for ticks := time.Tick(limit / looks); ; {
		select {
		case <-s.ctx.Done():
			return
		case <-ticks:
		}
		cause, what := "", ""
		if browser.stopped(ping) {
			cause, what = causeBrowserHung, "the browser"
		} else if browser.missed > 0 || s.browser.Waiting() || s.holds.active() {
			pages.missed = 0
		} else if pages.stopped(s.browser.Probe) {
			cause, what = causePageHung, "a page"
		}
		if cause != "" {
			s.cutOff(cause, websocket.StatusInternalError,
				fmt.Sprintf("%s did not answer for %g seconds (STATELOCK_CHROMIUM_HANG_TIMEOUT)", what, limit.Seconds()), nil)
			return
		}
	}
}
