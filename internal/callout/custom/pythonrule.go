package custom

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/yamlfile"
)

// A description is what a Python class declares.
type description struct {
	Name   string   `json:"name"`
	Phases []string `json:"phases"`
	// Timeout is in seconds, or nil if the class sets none.
	Timeout    *float64 `json:"timeout"`
	Reviewable bool     `json:"reviewable"`
}

// longestTimeout stands in for none, since a session must not hang for good.
const longestTimeout = time.Hour

// A pythonRule is one use of a class. The child keeps nothing that a restart would lose:
// the options go with every question.
type pythonRule struct {
	description
	python  *Python
	written map[string]*yamlfile.Node
	options jsontext.Value
}

func (r *pythonRule) Options() any { return &r.written }

func (r *pythonRule) Prepare(s *policy.Setup) time.Duration {
	if !slices.Contains(r.Phases, "post") {
		s.PreOnly()
	} else if !slices.Contains(r.Phases, "pre") {
		s.PostOnly()
	}
	if !r.Reviewable {
		s.NoReview()
	}
	options := map[string]any{}
	for key, n := range r.written {
		options[key] = plain(n)
	}
	ctx, cancel := context.WithTimeout(context.Background(), policy.DefaultTimeout)
	defer cancel()
	var said reply
	var err error
	if r.options, err = json.Marshal(options, json.Deterministic(true)); err == nil {
		said, err = r.python.ask(ctx, question{Op: "validate", Rule: r.Name, Options: r.options})
	}
	if err != nil {
		s.Errorf("", "cannot check the options of %s: %v", r.Name, err)
	}
	for _, f := range said.Faults {
		s.Errorf(f.Option, "%s: %s", r.Name, f.Message)
	}
	if r.Timeout == nil {
		return longestTimeout
	}
	return time.Duration(min(*r.Timeout, longestTimeout.Seconds()) * float64(time.Second))
}

func (r *pythonRule) Ask(ctx context.Context, c *policy.Call, by policy.Actor) (policy.Answer, error) {
	said, err := r.python.ask(ctx, question{Op: "check", Rule: r.Name, Options: r.options, Facts: &c.Facts, Actor: &by})
	return policy.Answer{Passed: said.Passed, Reason: said.Reason, Evidence: said.Evidence, Read: said.Read}, err
}

var (
	number   = regexp.MustCompile(`^-?(0|[1-9][0-9_]*)(\.[0-9_]+([eE][-+]\d+)?)?$`)
	booleans = map[string]bool{"true": true, "yes": true, "on": true, "false": false, "no": false, "off": false}
)

// plain returns a value with the type that Python's YAML reader would give it.
func plain(n *yamlfile.Node) any {
	switch {
	case n == nil || n.Kind == yamlfile.Null:
		return nil
	case n.Kind == yamlfile.List:
		items := make([]any, len(n.Items))
		for i, item := range n.Items {
			items[i] = plain(item)
		}
		return items
	case n.Kind == yamlfile.Mapping:
		entries := map[string]any{}
		for _, e := range n.Entries {
			entries[e.Key] = plain(e.Value)
		}
		return entries
	case n.Quoted:
		return n.Text
	case number.MatchString(n.Text):
		return jsontext.Value(strings.ReplaceAll(n.Text, "_", ""))
	}
	if value, ok := booleans[strings.ToLower(n.Text)]; ok {
		return value
	}
	return n.Text
}
