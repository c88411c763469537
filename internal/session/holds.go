package session

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/page"
	"github.com/statelock/statelock/internal/callout/review"
	"github.com/statelock/statelock/internal/policy"
)

// holds keeps a session's reviews to one for each click. Clients give up on input long
// before a person answers, and then try again; none of those tries may reach the page.
type holds struct {
	// ctx ends when the session takes no more commands.
	ctx    context.Context
	cancel func()

	mu      sync.Mutex // guards the fields below
	waiting int
	// retried is set once input has been turned away from the present wait.
	retried bool
	// down is the last press that was taken in, until its release is.
	down *action
	// requests holds the requests that wait, each for as long as its page wants it.
	requests map[string]context.Context
	settled  []settled
	// pictures holds what reviewers saw, by review, until the action has its record.
	pictures map[string][]byte
}

// A settled review is one whose action is not put to reviewers again.
type settled struct {
	objections []policy.Objection
	subject    subject
	reason     string
	// until is zero after a denial, which lasts.
	until time.Time
}

const (
	// ruleRepeat declines what would repeat a review. The session goes on.
	ruleRepeat = "review_repeat"
	// lateRetries is how long a client that kept trying during a review must stop for its next try to count as new.
	lateRetries = 30 * time.Second

	maxHeldRequests = 10
	maxSettled      = 100
)

var errWaiting = declined("an earlier action is waiting for a reviewer, and happens once it is approved; " +
	"this input was not sent. Wait, and do not repeat the action")

// beginHold has the agent's input turned away until end is called.
func (s *session) beginHold() (end func()) {
	h := &s.holds
	h.mu.Lock()
	defer h.mu.Unlock()
	h.retried = h.retried && h.waiting > 0
	h.waiting++
	reopen := func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.waiting--
	}
	return func() {
		h.mu.Lock()
		retried := h.retried
		h.mu.Unlock()
		if retried {
			// The next try must not slip in behind the rest of the click.
			s.actions.add(reopen)
		} else {
			reopen()
		}
	}
}

func (h *holds) active() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.waiting > 0
}

// takesIn reports whether input may join the queue of actions, and answers it if not.
// During a review, only what completes the last press may.
func (s *session) takesIn(a *action) bool {
	h := &s.holds
	h.mu.Lock()
	down := h.down
	completes := down != nil && a.kind == down.kind && a.Key == down.Key && (a.releases || a.KeyUp || a.char)
	if h.waiting == 0 || completes || a.KeyUp && !a.Activation {
		if completes && !a.char {
			h.down = nil
		} else if !a.passive && !a.Commit && !a.KeyUp && !a.char {
			h.down = a
		}
		h.mu.Unlock()
		return true
	}
	h.retried = true
	abandoned := a.presses && down != nil && down.method == methodMouse
	if abandoned {
		h.down = nil
	}
	h.mu.Unlock()
	if abandoned {
		// The client has given its press up, and an approval would leave the button down.
		release := newAction(methodMouse, inputParams{Type: "mouseReleased", X: down.aim.Point.X, Y: down.aim.Point.Y})
		release.params, release.target = cdp.With(down.params, cdp.Object{"type": "mouseReleased", "buttons": nil}), down.target
		s.actions.add(func() { s.perform(release) })
	}
	s.refuseInput(a, errWaiting)
	return false
}

const methodMouse = "Input.dispatchMouseEvent"

// takesScriptClick is takesIn for a click by agent code.
func (s *session) takesScriptClick(f *page.Frame) bool {
	if s.takesIn(&action{Action: policy.Action{Activation: true, Commit: true}, presses: true}) {
		return true
	}
	s.mu.Lock()
	s.refusals.count, s.refusals.last = s.refusals.count+1, errWaiting
	s.mu.Unlock()
	s.actions.add(func() {
		ctx, cancel := f.Tab.Within(s.ctx, s.Settings.CDPCommandTimeout)
		defer cancel()
		_ = f.DropScriptClick(ctx) // It fails when the document has gone, and the click with it.
	})
	return false
}

// enter notes a request that is about to wait, or says why it may not.
func (h *holds) enter(wanted context.Context, key string) (leave func(), why string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch other := h.requests[key]; {
	case other != nil && other.Err() == nil:
		h.retried = true
		return nil, "Blocked a request because the same one is waiting for a reviewer"
	case len(h.requests) >= maxHeldRequests:
		return nil, "Blocked a request because too many of this session's are waiting for a reviewer"
	}
	h.requests[key] = wanted
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		if h.requests[key] == wanted {
			delete(h.requests, key)
		}
	}, ""
}

// settle notes how a review ended, if the same action must not be reviewed again.
func (h *holds) settle(v policy.Verdict, objections []policy.Objection, about subject) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case v.Review == nil:
		return
	case v.Review.Status == review.Denied:
		h.settled = append(h.settled, settled{objections, about, v.Reason, time.Time{}})
	case v.Allowed && h.retried:
		const reason = "Blocked a repeat of an action that was just approved and carried out"
		h.settled = append(h.settled, settled{objections, about, reason, time.Now().Add(lateRetries)})
	}
	h.settled = slices.Delete(h.settled, 0, max(0, len(h.settled)-maxSettled))
}

// repeats returns the verdict on an action that would repeat a settled review.
func (h *holds) repeats(v policy.Verdict, about subject) (policy.Verdict, bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for i, old := range h.settled {
		if (old.until.IsZero() || time.Now().Before(old.until)) && v.Repeats(old.objections) && about.differsFrom(old.subject) == "" {
			if !old.until.IsZero() {
				h.settled[i].until = time.Now().Add(lateRetries)
			}
			return policy.Block(ruleRepeat, old.reason), true
		}
	}
	return v, false
}

func (h *holds) keepPicture(id string, jpeg []byte) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.pictures[id] = jpeg
}

func (h *holds) takePicture(id string) (jpeg []byte, kept bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	jpeg, kept = h.pictures[id]
	delete(h.pictures, id)
	return jpeg, kept
}

func (h *holds) open(ctx context.Context) {
	h.ctx, h.cancel = context.WithCancel(ctx)
	h.requests, h.pictures = map[string]context.Context{}, map[string][]byte{}
}
