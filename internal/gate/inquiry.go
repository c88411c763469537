package gate

import (
	"reflect"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/statelock/statelock/internal/policy"
)

// answerLife is how long the rest of a gesture may rest on an answer.
const answerLife = 5 * time.Second

// An inquiry makes the calls that one verdict needs. It is a policy.Answers.
type inquiry struct {
	gate *Gate
	// action is nil for post-conditions, which have the page after it and its number instead.
	action   *Action
	after    *Observation
	sequence int

	occasion policy.Occasion
	known    *answers
	// wanted is the first call that the last decision lacked an answer to.
	wanted *policy.Call
	// picture is what a model was shown, if this inquiry asked one.
	picture []byte
}

type answers struct {
	list  []answered
	until time.Time
}

type answered struct {
	call   *policy.Call
	asker  *inquiry
	answer policy.Answer
}

// newInquiry starts with the answers that earlier events of the gesture got, if they are fresh.
func (g *Gate) newInquiry(a *Action) *inquiry {
	g.mu.Lock()
	defer g.mu.Unlock()
	known := &a.clearance.answers
	// What has waited for a reviewer is asked about anew.
	if a.inquiry != nil || !g.Now().Before(known.until) {
		known.list = nil
	}
	return &inquiry{gate: g, action: a, known: known, occasion: policy.Occasion{Task: g.Task, Now: g.Now()}}
}

func (g *Gate) inquiryAfter(sequence int, seen *Observation) *inquiry {
	return &inquiry{gate: g, after: seen, sequence: sequence, known: new(answers), occasion: policy.Occasion{Task: g.Task, Now: g.Now()}}
}

// judge puts the inquiry's action to a policy.
func (q *inquiry) judge(agent *policy.Agent, seen policy.Observation, memory policy.Memory) policy.Verdict {
	return q.settle(func() policy.Verdict { return q.action.judgeBy(agent.On(q.occasion).With(q), seen, memory) })
}

// settle repeats a decision until it lacks no answer.
func (q *inquiry) settle(decision func() policy.Verdict) policy.Verdict {
	for {
		q.wanted = nil
		verdict := decision()
		if q.wanted == nil {
			verdict.Picture = q.picture
			return verdict
		}
		answer := q.call(*q.wanted)
		q.gate.mu.Lock()
		q.known.list, q.known.until = append(q.known.list, answered{q.wanted, q, answer}), q.gate.Now().Add(answerLife)
		q.gate.mu.Unlock()
	}
}

// explain passes on what each rule makes of an action, its claims included.
func (g *Gate) explain(a *Action, memory policy.Memory) {
	findings := a.inquiry.findings(func(agent *policy.Agent) []policy.Finding { return a.explainBy(agent, a.facts(), memory) })
	trial := policy.Reservation{DryRun: true, At: g.Now()}
	for _, f := range findings {
		trial.Claims = append(trial.Claims, f.Claims...)
	}
	refusals, _ := g.count(trial) // The reservation itself reports a failure.
	for i := range findings {
		findings[i].Refuse(refusals)
	}
	g.Explain(findings)
}

func (q *inquiry) findings(explain func(*policy.Agent) []policy.Finding) (found []policy.Finding) {
	q.settle(func() policy.Verdict {
		found = explain(q.gate.Policy.On(q.occasion).With(q))
		return policy.Verdict{}
	})
	return found
}

// Answer implements policy.Answers.
func (q *inquiry) Answer(c *policy.Call) (policy.Answer, bool) {
	q.gate.mu.Lock()
	known := q.known.list
	q.gate.mu.Unlock()
	for _, old := range slices.Backward(known) {
		if q.sameQuestion(old, c) {
			return old.answer, true
		}
	}
	if q.wanted == nil {
		q.wanted = c
	}
	return policy.Answer{}, false
}

func (q *inquiry) sameQuestion(old answered, c *policy.Call) bool {
	if old.call.At != c.At || old.call.Extension != c.Extension || old.call.Service != c.Service || old.call.Visual != c.Visual {
		return false
	}
	then, now := old.call.Facts, c.Facts
	if old.asker != q {
		switch {
		case c.Visual != nil:
			// Otherwise a clock on the page would cost a call for each event of a click.
			now.Text = then.Text
		case !c.Triggered && q.action.Method != methodJudgeAgain:
			return false
		}
	}
	// Fields holds the remembered values too, without the time at which they were last seen.
	same := sameLabel(then.Target, now.Target)
	now.Target, now.Remembered = then.Target, then.Remembered
	return same && reflect.DeepEqual(then, now)
}

func (q *inquiry) call(c policy.Call) policy.Answer {
	g, a, seen := q.gate, q.action, q.after
	by := policy.Actor{Sequence: q.sequence, Activation: true}
	if a != nil {
		seen, by = a.Seen, policy.Actor{Sequence: g.nextSequence(), Method: a.Method, Kind: a.Kind, Activation: a.Activation || a.Request != nil}
		if seen != nil && !seen.Password && a.Download == nil {
			_ = json.Unmarshal(a.Params, &by.Params) // They have been read once.
		}
	}
	var jpeg []byte
	if c.Visual != nil {
		if seen == nil {
			return policy.Answer{Fault: "the page is gone"}
		} else if seen.Edited() && g.guards(seen) {
			return policy.Answer{Fault: "the agent's code has changed the page, so a screenshot would not show what the site made"}
		}
		if jpeg = g.await(seen.Page.Picture(seen.Look), g.Settings.CDPCommandTimeout); jpeg == nil {
			return policy.Answer{Fault: "no screenshot could be taken"}
		}
		q.picture = jpeg
	}
	// After an action the clock runs on, or a page that keeps changing would be asked about for ever.
	if a != nil && a.Page != nil {
		_, resume := a.Page.Pause(g.ctx)
		defer resume()
	}
	return g.Callouts.Ask(g.ctx, c, by, jpeg)
}
