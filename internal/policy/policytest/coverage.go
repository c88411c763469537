package policytest

import (
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/yamlfile"
)

// How far the cases have taken a rule.
type exercise int

const (
	unreached exercise = iota
	held
	failed
)

// A ruleKey is the same for a rule however many files of cases load its policy.
type ruleKey struct {
	at             yamlfile.Pos
	name, policyID string
	phase          policy.Phase
}

func (r *Runner) note(c policy.Condition, how exercise) {
	at := c.At()
	key := ruleKey{yamlfile.Pos{File: at.File, Line: at.Line, Column: at.Column}, c.Rule(), c.PolicyID(), c.Phase()}
	if r.rules == nil {
		r.rules = map[ruleKey]exercise{}
	}
	r.rules[key] = max(r.rules[key], how)
}

// Unexercised lists the rules that could be deleted with no case failing, and counts all rules.
func (r *Runner) Unexercised() (gaps yamlfile.Errors, rules int) {
	var found []error
	for key, how := range r.rules {
		switch how {
		case unreached:
			found = append(found, key.at.Errorf("no case reaches %s in %s", key.name, key.policyID))
		case held:
			found = append(found, key.at.Errorf("no case makes %s in %s fail", key.name, key.policyID))
		case failed:
		}
	}
	gaps, _ = yamlfile.Join(found...).(yamlfile.Errors) //nolint:errorlint // Join gives this type or nil.
	return gaps, len(r.rules)
}
