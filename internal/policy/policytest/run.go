package policytest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/yamlfile"
)

// A Result is what came of one case.
type Result struct {
	Name string
	At   yamlfile.Pos
	// Failure says what was expected and what happened. It is empty if the case passed.
	Failure string
	Took    time.Duration
}

// A Runner runs files of cases, and notes which rules they exercise.
type Runner struct {
	// Pages reads the pages that are given as HTML.
	Pages Pages

	rules map[ruleKey]exercise
}

// Run runs each case of a file, in a session of its own.
func (r *Runner) Run(ctx context.Context, f *File, policies *policy.Set) []Result {
	for _, id := range policies.AgentIDs() {
		agent, _ := policies.Agent(id)
		for _, c := range agent.Conditions() {
			r.note(c, unreached)
		}
	}
	results := make([]Result, len(f.Cases))
	for i, c := range f.Cases {
		start := time.Now()
		results[i] = Result{Name: c.Name, At: c.Only.Pos}
		if err := r.runCase(ctx, c, cmp.Or(c.AgentID, f.AgentID), policies); err != nil {
			results[i].Failure = err.Error()
		}
		results[i].Took = time.Since(start)
	}
	return results
}

func (r *Runner) runCase(ctx context.Context, c testCase, agentID string, policies *policy.Set) error {
	ids := policies.AgentIDs()
	if agentID == "" && len(ids) == 1 {
		agentID = ids[0]
	}
	agent, known := policies.Agent(agentID)
	if !known {
		return fmt.Errorf(`"agent_id" must be one of the agents with a policy: %s`, strings.Join(ids, ", "))
	}
	s := &session{Runner: r, ctx: ctx, agent: agent, answers: answers{agentID: agentID}}
	s.begin()
	defer func() { s.trial.End() }()
	for i, step := range c.Steps {
		verdict, err := s.takeAnswered(&step)
		if err == nil {
			err = step.compare(verdict)
		}
		if err != nil && len(c.Steps) > 1 {
			return fmt.Errorf("step %d, on line %d: %w", i+1, step.Pos.Line, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (s *step) compare(v policy.Verdict) error {
	got, want := Allow, cmp.Or(s.Expect, Allow)
	reasons := []policy.Objection{{PolicyID: v.PolicyID, Rule: v.Rule, Reason: v.Reason}}
	if len(v.Objections) > 0 {
		got, reasons = Review, v.Objections
	} else if !v.Allowed {
		got = Block
	}
	for _, o := range reasons {
		if got == want && s.Rule == o.Rule && cmp.Or(s.Policy, o.PolicyID) == o.PolicyID && strings.Contains(o.Reason, s.Reason) {
			return nil
		}
	}
	message := "expected " + describe(want, s.Rule, s.Policy)
	if s.Reason != "" {
		message += fmt.Sprintf(" with %q in its reason", s.Reason)
	}
	if message += ", got " + describe(got, v.Rule, v.PolicyID); !v.Allowed {
		message += ": " + v.Reason
	}
	return errors.New(message)
}

func describe(verdict, rule, policyID string) string {
	if rule != "" {
		verdict += " by " + rule
	}
	if policyID != "" {
		verdict += " in " + policyID
	}
	return verdict
}
