package session

import (
	"context"
	"fmt"
	"time"

	"github.com/statelock/statelock/internal/browser/page"
	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/policy"
)

// An aftermath is an action that has happened, with the post-conditions that it must meet.
type aftermath struct {
	// checks is nil if there are none.
	checks   *policy.Checks
	tab      *page.Tab
	frame    *page.Frame
	mark     page.Mark
	sequence int
	// target is what an Enter activated.
	target *policy.Target
	// typed is set once an Enter has had its character, so that another is a new press.
	typed bool
}

// keyPatience is how long the post-conditions of an Enter wait for the key to be let go.
const keyPatience = time.Second

// follow judges the post-conditions of an action that the page got.
func (s *session) follow(a *action, after *aftermath) {
	after.frame = a.sight.Frame()
	owed := s.hands.owed
	switch {
	case a.optional && a.KeyUp:
		owed.sequence = after.sequence
		s.checkOwed()
	case a.optional && sameLabel(owed.target, a.sight.Target):
		owed.typed = true
	case a.Key == "Enter" && !a.KeyUp:
		// The focus may have moved between the key and its character, which then activated something else.
		s.checkOwed()
		after.target = a.sight.Target
		// Most pages act on the press, so the page before it chooses. Some act on the release, so judging waits for that.
		after.checks = s.Policy.After(policy.Action{Activation: true, Commit: true, Key: a.Key, KeyUp: true}, a.sight.Observation)
		after.typed, s.hands.owed = a.text != "", after
		time.AfterFunc(keyPatience, func() {
			s.actions.add(func() {
				if s.hands.owed == after {
					s.checkOwed()
				}
			})
		})
	default:
		after.checks = s.Policy.After(a.Action, a.sight.Observation)
		s.check(after)
	}
}

// checkOwed judges the post-conditions of an Enter that is still down.
func (s *session) checkOwed() {
	if owed := s.hands.owed; owed != nil {
		s.hands.owed = nil
		s.check(owed)
	}
}

func (s *session) check(after *aftermath) {
	if after.checks == nil || s.frozen.Load() {
		return
	}
	sight, look, verdict := s.settleAll(after)
	if s.ctx.Err() != nil {
		return
	}
	s.Telemetry.Decided("post", verdict.Allowed, verdict.Rule, after.sequence)
	ends := !verdict.Allowed && s.freeze()
	outcome := evidence.Outcome{Sequence: after.sequence, Verdict: &verdict}
	if sight != nil {
		outcome.State = s.state(sight)
	}
	err := s.Evidence.Finish(outcome)
	s.Evidence.Screenshot(after.sequence, evidence.After, verdict.Picture)
	keepPicture := func() {
		if sight == nil {
			return
		}
		ctx, cancel := context.WithTimeout(s.ctx, picturePatience)
		defer cancel()
		if jpeg := sight.Frame().Tab.Picture(look).Wait(ctx); jpeg != nil {
			s.Evidence.Screenshot(after.sequence, evidence.After, jpeg)
		}
	}
	switch {
	case ends:
		keepPicture()
		s.violated(verdict, after.sequence)
	case err != nil:
		s.unrecorded(after.sequence, err)
	default:
		s.unfinished.start(keepPicture)
	}
}

// settle judges the page once the work that the action started is done, and
// again at each change until the verdict can be trusted or time is up.
func (s *session) settle(after *aftermath) (sight *page.Sight, look string, verdict policy.Verdict) {
	ctx, cancel := after.tab.Within(s.ctx, s.Settings.SettleTimeout)
	defer cancel()
	var watchUntil time.Time
	for {
		// At the bound the page is judged as it is, since some pages never go quiet.
		look, _ = after.tab.Settle(ctx, after.mark, after.frame)
		if watchUntil.IsZero() && after.checks.Forbids() {
			watchUntil = time.Now().Add(s.Settings.PostCaptureSettle)
		}
		late, watched := ctx.Err() != nil, !time.Now().Before(watchUntil)
		var final bool
		if sight, verdict, final = s.judgeAfter(after); final || verdict.Allowed && watched || !verdict.Allowed && late {
			return sight, look, verdict
		}
		if verdict.Allowed {
			watching, stop := context.WithDeadline(s.ctx, watchUntil)
			sight.AwaitChange(watching)
			stop()
		} else {
			sight.AwaitChange(ctx)
		}
	}
}

func (s *session) judgeAfter(after *aftermath) (sight *page.Sight, verdict policy.Verdict, final bool) {
	failed := func(rule, reason string) policy.Verdict {
		v := policy.Block(rule, reason)
		v.Phase = policy.Post
		return v
	}
	ctx, cancel := after.tab.Within(s.ctx, s.Settings.CaptureTimeout)
	defer cancel()
	// A frame that has gone leaves its tab to show the outcome, and a popup its opener.
	err := page.ErrClosed
	frames := []*page.Frame{after.frame, after.tab.Top()}
	if opener := after.tab.Opener(); opener != nil {
		frames = append(frames, opener.Top())
	}
	for _, f := range frames {
		if f == nil {
			continue
		}
		if sight, err = observe(ctx, f, page.Plan{Reads: after.checks.Reads}); err == nil || !f.Gone() {
			break
		}
	}
	if err != nil {
		return nil, failed("state_capture", fmt.Sprintf("The page could not be read after the action: %v", err)), true
	}
	memory, q := s.remembered(), s.inquiryAfter(after, sight)
	if verdict, final = q.judgeAfter(after.checks, sight.Observation, memory); !verdict.Allowed {
		return sight, verdict, final
	}
	decide := func(seen policy.Observation) policy.Verdict {
		v, _ := q.judgeAfter(after.checks, seen, memory)
		return v
	}
	if forgery := s.forgery(sight, verdict, decide, nil); forgery != "" {
		// The site may yet show the same by itself.
		return sight, failed(ruleTampering, "The outcome of the action cannot be trusted because the agent "+forgery), false
	}
	return sight, verdict, false
}
