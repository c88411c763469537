package session

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/page"
	"github.com/statelock/statelock/internal/callout/custom"
	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/policy"
)

// answerLife is how long the rest of a click or key press may rest on an answer.
const answerLife = 5 * time.Second

// An inquiry makes the calls that one verdict needs. It is a policy.Answers.
type inquiry struct {
	s *session
	// action is nil for a request and for post-conditions.
	action *action
	by     policy.Actor
	// sight is the page that a model would be shown.
	sight *page.Sight
	// tab has its clock stopped during a call, unless it is nil.
	tab *page.Tab

	known *answers
	// wanted is the first call that the last decision lacked an answer to.
	wanted *policy.Call
	// picture is what a model was shown, if this inquiry asked one.
	picture []byte
}

// answers are shared by the events of one click or key press, so that it is asked about once.
type answers struct {
	mu    sync.Mutex // guards the fields below
	list  []answered
	until time.Time
}

type answered struct {
	call   *policy.Call
	action *action
	answer policy.Answer
}

// examine decides on an action by the page, and by the rules that call out.
func (s *session) examine(f *page.Frame, a *action) policy.Verdict {
	a.inquiry = s.inquiryOn(a)
	verdict := s.examineOnce(f, a)
	if a.inquiry.picture != nil && judgeable(verdict) {
		// A model takes seconds. If the page has changed meanwhile, it is asked once more.
		verdict = s.examineOnce(f, a)
	}
	return verdict
}

// continues reports whether the action belongs to a click or key press that has begun.
func (a *action) continues() bool {
	return a.releases || a.KeyUp || a.char || a.method == methodJudgeAgain
}

// inquiryOn starts an inquiry, with the last action's answers if it continues that action and they are fresh.
func (s *session) inquiryOn(a *action) *inquiry {
	s.mu.Lock()
	defer s.mu.Unlock()
	known := s.answers
	if !a.continues() || known == nil || !known.fresh() {
		if known = new(answers); !a.passive {
			s.answers = known
		}
	}
	return &inquiry{s: s, action: a, known: known}
}

func (k *answers) fresh() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return time.Now().Before(k.until)
}

// before is Agent.Before, on a page that was seen as sight, or has gone if that is nil.
func (q *inquiry) before(agent *policy.Agent, sight *page.Sight, seen policy.Observation, memory policy.Memory) policy.Verdict {
	a := q.action
	q.sight, q.by = sight, policy.Actor{Method: a.method, Kind: a.kind, Activation: a.Activation}
	if sight != nil {
		q.tab = sight.Frame().Tab
	}
	return q.decide(func() policy.Verdict { return agent.With(q).Before(a.Action, seen, memory) })
}

// judgeAfter is Checks.Judge. The time to settle runs on during its calls, or a page that keeps changing would be asked about for ever.
func (q *inquiry) judgeAfter(checks *policy.Checks, seen policy.Observation, memory policy.Memory) (verdict policy.Verdict, final bool) {
	verdict = q.decide(func() policy.Verdict {
		verdict, final = checks.With(q).Judge(seen, memory)
		return verdict
	})
	return verdict, final
}

func (s *session) inquiryAfter(after *aftermath, sight *page.Sight) *inquiry {
	return &inquiry{s: s, sight: sight, known: new(answers), by: policy.Actor{Sequence: after.sequence, Activation: true}}
}

// inquiryOnRequest takes the frame that sent the request, or nil.
func (s *session) inquiryOnRequest(f *page.Frame) *inquiry {
	q := &inquiry{s: s, known: new(answers), by: policy.Actor{Method: "Statelock.request", Kind: evidence.KindSynthetic, Activation: true}}
	if f != nil {
		q.tab = f.Tab
	}
	return q
}

// decide repeats a decision until it lacks no answer. No lock is held during a call.
func (q *inquiry) decide(decision func() policy.Verdict) policy.Verdict {
	for {
		q.wanted = nil
		verdict := decision()
		if q.wanted == nil {
			verdict.Picture = q.picture
			return verdict
		}
		answer := q.call(q.s.ctx, *q.wanted)
		q.known.mu.Lock()
		q.known.list, q.known.until = append(q.known.list, answered{q.wanted, q.action, answer}), time.Now().Add(answerLife)
		q.known.mu.Unlock()
	}
}

// Answer implements policy.Answers.
func (q *inquiry) Answer(c *policy.Call) (policy.Answer, bool) {
	q.known.mu.Lock()
	defer q.known.mu.Unlock()
	for _, old := range slices.Backward(q.known.list) {
		if q.settles(old, c) {
			return old.answer, true
		}
	}
	if q.wanted == nil {
		q.wanted = c
	}
	return policy.Answer{}, false
}

// settles reports whether an earlier call was about the same thing.
func (q *inquiry) settles(old answered, c *policy.Call) bool {
	if old.call.At != c.At || old.call.Extension != c.Extension || old.call.Service != c.Service || old.call.Visual != c.Visual {
		return false
	}
	then, now := old.call.Facts, c.Facts
	if old.action != q.action {
		switch {
		case c.Visual != nil:
			// Otherwise a clock on the page would cost a call for each event of a click.
			now.Text = then.Text
		case !c.Triggered && q.action.method != methodJudgeAgain:
			return false
		}
	}
	// Fields holds the remembered values too, without the time at which they were last seen.
	same := sameLabel(then.Target, now.Target)
	now.Target, now.Remembered = then.Target, then.Remembered
	return same && reflect.DeepEqual(then, now)
}

func (q *inquiry) call(ctx context.Context, c policy.Call) policy.Answer {
	s := q.s
	if c.Visual != nil {
		return q.askModel(ctx, c.Visual)
	}
	if q.tab != nil {
		defer q.tab.StopClock()()
	}
	by := q.by
	by.SessionID, by.AgentID, by.TenantID = s.ID, s.AgentID, s.TenantID
	if by.Sequence == 0 {
		s.recording.Lock()
		by.Sequence = s.sequence + 1
		s.recording.Unlock()
	}
	if a := q.action; a != nil && a.params != nil && q.sight != nil && !q.sight.Password {
		_ = cdp.Decode(s.secrets.Data(a.params), &by.Params) // They have been read once.
	}
	// A page may repeat an injected secret, which no rule has a use for. What the agent itself
	// typed as a password stays: by typing a payee's name there, it could hide that from a rule.
	var facts policy.Facts
	if err := cdp.Decode(s.secrets.Data(cdp.Encode(c.Facts)), &facts); err != nil {
		return policy.Answer{Fault: "the page's values could not be passed to it"}
	}
	// A page chooses the names of a request's parameters.
	c.Facts, c.Facts.Fields = facts, make(map[string]string, len(facts.Fields))
	for name, value := range facts.Fields {
		c.Facts.Fields[s.secrets.Text(name)] = value
	}
	return custom.Ask(ctx, &c, by, s.Logger)
}

func (q *inquiry) askModel(ctx context.Context, question *policy.Visual) policy.Answer {
	s, sight := q.s, q.sight
	switch {
	case s.Perception == nil:
		return policy.Answer{Fault: "no model is configured; set STATELOCK_PERCEPTION_MODEL"}
	case sight == nil:
		return policy.Answer{Fault: "the page is gone"}
	case (sight.Honest != nil || slices.Contains(sight.Restyled, true)) && s.guard(sight.Frame()).On:
		return policy.Answer{Fault: "the agent's code has changed the page, so a screenshot would not show what the site made"}
	}
	taking, cancel := context.WithTimeout(ctx, s.Settings.CDPCommandTimeout)
	jpeg := sight.Frame().Tab.Picture(sight.Look).Wait(taking)
	cancel()
	if jpeg == nil {
		return policy.Answer{Fault: "no screenshot could be taken"}
	}
	if q.picture = jpeg; q.tab != nil {
		defer q.tab.StopClock()()
	}
	return s.Perception.Ask(ctx, question, jpeg)
}
