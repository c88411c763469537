// Package draft writes a first policy from recorded runs and checks in plain
// words, with no model. Begin with Write.
package draft

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/policy/learn"
	"github.com/statelock/statelock/internal/policy/scope"
)

// The limits on a brief.
const (
	MaxRuns   = 10
	MaxSteps  = 2000
	maxChecks = 200
	maxWords  = 2000
)

// A Brief is what the page tells of the recordings. It holds nothing that was typed in them.
type Brief struct {
	AgentID string `json:"agent_id"`
	// Scope is the target_url_contains that the author wants, or "" for each site's origin.
	Scope  string  `json:"scope"`
	Runs   []Run   `json:"runs"`
	Checks []Check `json:"checks"`
}

// A Run is one recording, with what the policy must do to it.
type Run struct {
	// BlockStep is the number of the step at which it must be blocked, or 0 if it must pass.
	BlockStep int    `json:"block_step"`
	Reason    string `json:"reason"`
	Steps     []Step `json:"steps"`
	// Wrong is set on a run that must be blocked and has no steps, which is a HAR file.
	Wrong bool `json:"wrong"`
	// Learned holds what is known of its requests, from its HAR file or from replays.
	Learned []*learn.Draft `json:"learned"`
}

// Good reports whether the run must be allowed.
func (r Run) Good() bool { return r.BlockStep == 0 && !r.Wrong }

// A Step is the summary of one recorded step. Its URLs have no query, and * for a segment that was typed.
// Its name has • for what was typed.
type Step struct {
	Type string `json:"type"`
	// Name is the text that the element goes by, if the recording shows it.
	Name        string   `json:"name,omitempty"`
	Selectors   []string `json:"selectors,omitempty"`
	PageURL     string   `json:"page_url,omitempty"`
	NavigatesTo string   `json:"navigates_to,omitempty"`
	Frame       bool     `json:"frame,omitzero"`
	Key         string   `json:"key,omitempty"`
	// Absent is set if it waits for its element to go.
	Absent bool `json:"absent,omitzero"`
}

// A Check says in plain words what must be true before or after a step. Runs and steps count from 1.
type Check struct {
	Run   int    `json:"run"`
	Step  int    `json:"step"`
	Phase string `json:"phase"`
	Text  string `json:"text"`
}

// Validate says what keeps a brief from being used.
func (b *Brief) Validate() error {
	long := func(s string) bool { return utf8.RuneCountInString(s) > maxWords }
	_, scopeErr := scope.Parse(b.Scope)
	switch {
	case strings.TrimSpace(b.AgentID) == "" || utf8.RuneCountInString(b.AgentID) > 200:
		return errors.New("give the agent's id, in at most 200 characters")
	case scopeErr != nil:
		return fmt.Errorf("the page scope is not valid: %w", scopeErr)
	case len(b.Runs) > MaxRuns || len(b.Checks) > maxChecks || long(b.Scope):
		return fmt.Errorf("a draft takes at most %d recordings, %d checks and a scope of %d characters", MaxRuns, maxChecks, maxWords)
	case !slices.ContainsFunc(b.Runs, Run.Good):
		return errors.New("add at least one recording that must be allowed")
	}
	for i, r := range b.Runs {
		if len(r.Steps)+len(r.Learned) == 0 || len(r.Steps) > MaxSteps || r.BlockStep < 0 || r.BlockStep > len(r.Steps) || long(r.Reason) {
			return fmt.Errorf("run %d needs 1 to %d steps, a block at one of them, and a reason of at most %d characters", i+1, MaxSteps, maxWords)
		}
	}
	for _, c := range b.Checks {
		if c.Run < 1 || c.Run > len(b.Runs) || c.Step < 1 || c.Step > len(b.Runs[c.Run-1].Steps) || c.Phase != "before" && c.Phase != "after" || long(c.Text) {
			return fmt.Errorf("a check belongs before or after a recorded step, and has at most %d characters", maxWords)
		}
	}
	return nil
}

func (s Step) clicks() bool { return s.Type == "click" || s.Type == "doubleClick" }

func (s Step) named() bool { return policy.FoldText(s.Name) != "" }

// css returns a selector that a policy can use, or "". One with a record's id in it comes last.
func (s Step) css() (found string) {
	for _, selector := range s.Selectors {
		kind, _, _ := strings.Cut(selector, "/")
		if slices.Contains([]string{"aria", "text", "xpath", "pierce"}, kind) || strings.Contains(selector, " >>> ") || s.Frame {
			continue
		} else if !namesRecord(selector) {
			return selector
		}
		found = cmp.Or(found, selector)
	}
	return found
}

func origin(url string) string { return scope.ParseURL(url).Origin() }
