package policytest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"github.com/statelock/statelock/internal/callout/custom"
	"github.com/statelock/statelock/internal/policy"
)

// An answerSpec stands in for a model, a service or a custom rule.
type answerSpec struct {
	Passed    bool              `yaml:"passed,required"`
	Reason    string            `yaml:"reason"`
	Extracted map[string]string `yaml:"extracted"`
}

// answers gives one step's answers. A custom rule that has none is run; no model or service is ever called.
type answers struct {
	agentID string
	step    *step
	asked   map[string]bool
	// unanswered names a call that the step should have answered.
	unanswered string
}

// takeAnswered is take with the step's answers.
func (s *session) takeAnswered(step *step) (policy.Verdict, error) {
	a := &s.answers
	a.step, a.asked, a.unanswered = step, map[string]bool{}, ""
	verdict, err := s.take(step)
	if err == nil && a.unanswered != "" {
		err = fmt.Errorf("a test calls no model or service; add answers: {%s: {passed: true}}", a.unanswered)
	}
	for _, name := range slices.Sorted(maps.Keys(step.Answers)) {
		if !a.asked[name] {
			err = errors.Join(err, fmt.Errorf("nothing asked for the answer %q, which must name a rule or a check_name", name))
		}
	}
	return verdict, err
}

// Ask implements gate.Callouts.
func (a *answers) Ask(ctx context.Context, c policy.Call, by policy.Actor, _ []byte) policy.Answer {
	name := c.Facts.Rule
	if c.Visual != nil {
		name = c.Visual.Name
	}
	a.asked[name] = true
	if given, ok := a.step.Answers[name]; ok {
		return policy.Answer{Passed: given.Passed, Reason: given.Reason, Extracted: given.Extracted}
	} else if c.Extension == nil {
		a.unanswered = name
		return policy.Answer{Fault: "it was not asked"}
	}
	by.AgentID = a.agentID
	return custom.Ask(ctx, &c, by, slog.Default())
}
