package session

import (
	"context"
	"strings"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/callout/review"
	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/policy"
)

// help takes an agent's request for a person to the reviewers, and answers it when one has handed back.
type help struct {
	*core
	reviewers review.Session
	waiting   atomic.Pointer[helpRequest]
}

type helpRequest struct {
	reason string
	answer context.CancelCauseFunc
	done   chan handBack
}

// A handBack is what the agent is told when it has the browser again.
type handBack struct {
	ReviewerID string `json:"reviewer_id"`
	Note       string `json:"note"`
}

// maxNote bounds the characters of a reason, and of a note.
const maxNote = 2000

func (h *help) ask(c *command) {
	var p struct {
		Reason string `json:"reason"`
	}
	if !c.decode(&p) {
		return
	}
	ctx, cancel := context.WithCancelCause(h.ctx)
	r := &helpRequest{strings.TrimSpace(p.Reason), cancel, make(chan handBack, 1)}
	switch {
	case r.reason == "" || utf8.RuneCountInString(r.reason) > maxNote:
		c.decline(`"reason" must say what a person is to do, in at most %d characters`, maxNote)
	case !h.waiting.CompareAndSwap(nil, r):
		c.decline("this session is already waiting for help")
	default:
		h.life.note(evidence.MethodHelp, "The agent asked for help: "+r.reason)
		h.tasks.Go(func() {
			defer cancel(nil)
			answer := h.await(ctx, r)
			h.waiting.Store(nil)
			c.answer(answer)
		})
		return
	}
	cancel(nil)
}

func (h *help) await(ctx context.Context, r *helpRequest) cdp.Message {
	url, jpeg := h.page()
	outcome, err := h.reviewers.AskForHelp(ctx, r.reason, url, jpeg)
	if err != nil {
		h.Logger.Error("cannot ask for help", "error", err)
		return cdp.Message{Error: declined("nobody could be asked for help; the server's log has the cause")}
	}
	result := policy.Block("help_"+outcome.Status, "Nobody came to help in time (STATELOCK_REVIEW_TIMEOUT)")
	result.Review = &outcome
	defer func() { h.reviewers.Report(result, 0) }()
	switch outcome.Status {
	case policy.Approved:
		select {
		case back := <-r.done:
			result.Allowed, result.Reason = true, back.Note
			return cdp.Message{Result: cdp.Encode(back)}
		case <-h.ctx.Done():
			result.Reason = "The session ended before it was handed back"
		}
	case policy.Denied:
		if result.Reason = "Reviewer " + *outcome.ReviewerID + " declined to help"; outcome.Comment != nil {
			result.Reason += ": " + *outcome.Comment
		}
	}
	h.life.note(evidence.MethodNoHelp, result.Reason)
	return cdp.Message{Error: refusal(result)}
}

// page returns what reviewers are shown before they open the live view.
func (h *help) page() (url string, jpeg []byte) {
	f := frontTab(h.browser.Tabs())
	if f == nil {
		return "", nil
	} else if f.Tab.Busy() {
		return f.URL(), nil
	}
	ctx, cancel := context.WithTimeout(h.ctx, time.Second)
	defer cancel()
	return f.URL(), f.Picture("").Wait(ctx)
}

// reason returns what the agent is waiting for help with, or "".
func (h *help) reason() string {
	if r := h.waiting.Load(); r != nil {
		return r.reason
	}
	return ""
}

func (h *help) takenBy(person string) {
	if r := h.waiting.Load(); r != nil {
		r.answer(review.TakenOver{ReviewerID: person})
	}
}

func (h *help) handedBack(back handBack) {
	if r := h.waiting.Load(); r != nil {
		r.answer(review.TakenOver{ReviewerID: back.ReviewerID}) // It may have come just as they took over.
		select {
		case r.done <- back:
		default:
		}
	}
}
