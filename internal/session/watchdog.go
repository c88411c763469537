package session

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/tasks"
)

// A watchdog ends a session that has passed a limit or stopped answering.
type watchdog struct {
	*core
	connection *connection
}

// enforceLimits ends the session when it is idle or old, or its agent is too far behind.
func (w *watchdog) enforceLimits() {
	idle, longest := w.Settings.SessionIdleTimeout, w.Settings.MaxSessionLength
	for idleness, age := after(idle), after(longest); ; {
		select {
		case <-w.ctx.Done():
			return
		case <-w.connection.agent.overrun:
			w.life.cutOff(causeNotReading, websocket.StatusPolicyViolation, "the agent stopped reading its messages", nil)
		case <-age:
			w.life.cutOff(causeTooLong, websocket.StatusPolicyViolation,
				fmt.Sprintf("the session reached its limit of %g seconds (STATELOCK_MAX_SESSION_SECONDS)", longest.Seconds()), nil)
		case <-idleness:
			left := idle - w.connection.agent.idleFor()
			if w.gate.InReview() || w.gate.Control.Person() != "" {
				left = idle
			}
			if left > 0 {
				idleness = after(left)
				continue
			}
			w.life.cutOff(causeIdle, websocket.StatusPolicyViolation,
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

func (p *pulse) stopped(group *tasks.Group, ask func(answered func())) bool {
	if p.open.Swap(true) {
		p.missed++
	} else {
		p.missed = 0
		// A hung browser's pipe may be full.
		group.Go(func() { ask(func() { p.open.Store(false) }) })
	}
	return p.missed >= looks
}

// watchForHangs ends the session when the browser or a tab stops answering.
func (w *watchdog) watchForHangs() {
	limit := w.Settings.ChromiumHangTimeout
	var browser, pages pulse
	ping := func(answered func()) {
		w.connection.pipe.Send("", "Browser.getVersion", nil, func(cdp.Message) { answered() })
	}
	for ticks := time.Tick(limit / looks); ; {
		select {
		case <-w.ctx.Done():
			return
		case <-ticks:
		}
		cause, what := "", ""
		if browser.stopped(w.tasks, ping) {
			cause, what = causeBrowserHung, "the browser"
		} else if browser.missed > 0 || w.browser.Waiting() || w.gate.InReview() {
			pages.missed = 0
		} else if pages.stopped(w.tasks, w.browser.Probe) {
			cause, what = causePageHung, "a page"
		}
		if cause != "" {
			w.life.cutOff(cause, websocket.StatusInternalError,
				fmt.Sprintf("%s did not answer for %g seconds (STATELOCK_CHROMIUM_HANG_TIMEOUT)", what, limit.Seconds()), nil)
			return
		}
	}
}
