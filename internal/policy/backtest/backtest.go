// Package backtest judges stored evidence again, under the same policy or a new
// one, with the gate that the server uses. Where the evidence lacks a value,
// the result is Unknown. Begin with Session.
package backtest

import (
	"context"
	"slices"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/input"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/policy/trial"
)

// The outcomes of a judgment, and the results of a rule.
const (
	Allow   = "allow"
	Block   = "block"
	Review  = "review"
	Unknown = "unknown"

	Held    = "held"
	Failed  = "failed"
	Skipped = "skipped"
)

// A Judgment is one action, its outcome or one request, as it was judged then and is now.
type Judgment struct {
	// Sequence is the action, or the one that caused the request, or 0.
	Sequence int          `json:"sequence"`
	Phase    policy.Phase `json:"phase"`
	// What says in a few words what was judged.
	What  string  `json:"what"`
	URL   string  `json:"url"`
	Was   Outcome `json:"was"`
	Now   Outcome `json:"now"`
	Rules []Rule  `json:"rules"`
}

// An Outcome is a verdict, or Unknown, with the rule that decided it.
type Outcome struct {
	Verdict  string `json:"verdict"`
	Rule     string `json:"rule,omitempty"`
	PolicyID string `json:"policy_id,omitempty"`
	Reason   string `json:"reason,omitempty"`
}

// A Rule is what one condition read, and what came of it.
type Rule struct {
	Name     string `json:"rule"`
	PolicyID string `json:"policy_id"`
	At       string `json:"at"`
	Shadow   bool   `json:"shadow,omitzero"`
	// Result is Held, Failed, Skipped or Unknown, and Reason says why.
	Result string  `json:"result"`
	Reason string  `json:"reason,omitempty"`
	Inputs []Input `json:"inputs,omitempty"`

	// effect is the verdict that a failure leads to.
	effect string
}

// An Input is one thing that a rule read. Value is nil if it was missing or is not known.
type Input struct {
	Name  string  `json:"name"`
	Value *string `json:"value"`
	Note  string  `json:"note,omitempty"`
}

// A Session is one session's evidence, with the policies to judge it by.
type Session struct {
	Dir string
	// Was holds the policies that were in force, and Now those to try.
	Was, Now *policy.Agent
	// KeepShadow keeps Now's shadow policies out of the outcomes, as the server does.
	KeepShadow bool
	// Reloaded is set when other rules than Was's judged a part of the session, so that its verdicts say nothing of those.
	Reloaded bool

	// unchanged holds Was's conditions, by fingerprint.
	unchanged map[string]policy.Condition
	trial     *trial.Session
	// uncounted holds the limits that have missed a request, since its amount is not known.
	uncounted map[policy.Condition]bool
	// gestures keeps the page on which each Enter went down.
	gestures input.Tracker[*scene]
	// causes holds the activations that led to requests, and stopped the records of blocked and reviewed requests, by URL.
	causes  map[int]*scene
	stopped map[string][]*evidence.Record
}

// Judge passes on a judgment for each action and request that either set of policies has a say in.
func (s *Session) Judge(each func(Judgment)) error {
	s.trial = trial.New(context.Background(), s.Now, unasked{}, unasked{})
	defer s.trial.End()
	s.unchanged, s.uncounted = map[string]policy.Condition{}, map[policy.Condition]bool{}
	s.causes, s.stopped = map[int]*scene{}, map[string][]*evidence.Record{}
	for _, c := range s.Was.Conditions() {
		s.unchanged[s.Was.Fingerprint(c)] = c
	}
	answers := map[int]*evidence.Entry{}
	for e, err := range evidence.Entries(s.Dir) {
		if err == nil && e.Type == evidence.TypeAnswer {
			answers[e.Request] = e
		} else if err == nil && e.Type == evidence.TypeTask {
			s.trial.Task, _ = policy.ParseTask(e.Task) // One that redaction has spoilt is missing.
		}
	}
	var requests []*evidence.RequestLine
	for r, err := range evidence.Requests(s.Dir) {
		if err != nil {
			return err
		}
		requests = append(requests, r)
		s.causes[r.Action()] = nil
	}
	for record, err := range evidence.Records(s.Dir) {
		if err != nil {
			return err
		}
		for _, j := range s.action(record) {
			each(j)
		}
	}
	for _, r := range requests {
		if j, ok := s.request(r); ok {
			each(j)
		}
		if j, ok := s.answer(r, answers[r.Number]); ok {
			each(j)
		}
	}
	return nil
}

// use returns the gate, with what was remembered in a scene.
func (s *Session) use(sc *scene) *trial.Session {
	s.trial.Remembered, s.trial.Clock, s.trial.Findings = sc.memory, sc.at, nil
	return s.trial
}

// unasked stands in for the agent's other sessions, and for services and models. What rests on them is Unknown.
type unasked struct{}

func (unasked) Reserve(context.Context, policy.Reservation) ([]policy.Refusal, error) {
	return nil, nil
}

func (unasked) GiveBack(context.Context, policy.Reservation) error { return nil }

func (unasked) Ask(context.Context, policy.Call, policy.Actor, []byte) policy.Answer {
	return policy.Answer{Fault: "it was not asked"}
}

// recorded reads a stored verdict. It reports false for a block that no policy made.
func recorded(v *evidence.Verdict, reviewed bool) (Outcome, bool) {
	switch {
	case reviewed:
		return Outcome{Review, string(v.Rule), string(v.PolicyID), v.Reason}, true
	case !v.Blocks():
		return Outcome{Verdict: Allow}, true
	default:
		return Outcome{Block, string(v.Rule), string(v.PolicyID), v.Reason}, v.PolicyID != "" || v.Rule == policy.RuleOrigins || v.Rule == policy.RuleWebSockets
	}
}

func reviewed(r *evidence.Record) bool { return r.Review.Kind() == '{' }

// conclude fills in a judgment from the gate's last findings, which rest on what the scene holds.
func (s *Session) conclude(j Judgment, sc *scene) Judgment {
	j.Rules, j.Now = nil, Outcome{Verdict: Allow}
	// A doubt changes nothing once another rule is sure to lead to as much.
	ranks, worst := [][2]string{{Unknown, Review}, {Failed, Review}, {Unknown, Block}, {Failed, Block}}, -1
	for _, f := range s.trial.Findings {
		rule := sc.assess(f)
		if rule.Result == Unknown {
			s.fromRecord(&rule, f, j.Was)
		}
		j.Rules = append(j.Rules, rule)
		if rank := slices.Index(ranks, [2]string{rule.Result, rule.effect}); rank > worst && (!rule.Shadow || !s.KeepShadow) {
			if worst, j.Now = rank, (Outcome{rule.effect, rule.Name, rule.PolicyID, rule.Reason}); rule.Result == Unknown {
				j.Now.Verdict = Unknown
			}
		}
	}
	return j
}

// fromRecord settles a rule that has not changed, since the server judged it on the real values.
func (s *Session) fromRecord(rule *Rule, f policy.Finding, was Outcome) {
	old, same := s.unchanged[s.Now.Fingerprint(f.Condition)]
	if !same || s.Reloaded {
		return
	}
	// The record names a rule but not its entry, and after an approval not even that.
	suspects := slices.DeleteFunc(s.Was.Conditions(), func(c policy.Condition) bool {
		if was.Verdict == Review {
			return !c.Reviewable()
		}
		return c.Rule() != was.Rule || c.PolicyID() != was.PolicyID || c.Phase() != old.Phase()
	})
	allSame := !slices.ContainsFunc(suspects, func(c policy.Condition) bool { return !s.keeps(c) })
	switch {
	case was.Verdict == Allow && rule.effect != Allow, was.Verdict == Review && rule.effect == Block:
		rule.Result, rule.Reason = Held, "as recorded"
	case len(suspects) == 1 && suspects[0] == old:
		rule.Result, rule.Reason = Failed, was.Reason
	case allSame && slices.Contains(suspects, old):
		rule.Result, rule.Reason = Failed, "this rule or another, as recorded: "+was.Reason
	}
}

// keeps reports whether Now has one of Was's conditions.
func (s *Session) keeps(old policy.Condition) bool {
	return slices.ContainsFunc(s.Now.Conditions(), func(c policy.Condition) bool { return s.Now.Fingerprint(c) == s.Was.Fingerprint(old) })
}
