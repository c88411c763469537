package policy

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/statelock/statelock/internal/policy/params"
	"github.com/statelock/statelock/internal/yamlfile"
)

// DefaultTimeout is how long a custom rule or a service may take, unless it says otherwise.
const DefaultTimeout = 30 * time.Second

// An Extension is one use of a rule that the operator wrote.
type Extension interface {
	// Options returns a pointer to what the rule's options are decoded into.
	Options() any
	// Prepare validates the options, and returns the time limit of Ask.
	Prepare(s *Setup) time.Duration
	// Ask is never called by this package. It must be safe for concurrent use.
	Ask(ctx context.Context, c *Call, by Actor) (Answer, error)
}

// An Actor says who does what is judged, and by which command.
type Actor struct {
	SessionID string `json:"session_id"`
	AgentID   string `json:"agent_id"`
	TenantID  string `json:"tenant_id"`
	// Sequence is the number that the action's record is expected to get.
	Sequence int    `json:"sequence"`
	Method   string `json:"method"`
	Kind     string `json:"action_kind"`
	// Activation is set when the action operates its target.
	Activation bool           `json:"activation"`
	Params     map[string]any `json:"params,omitzero"`
}

// Register adds a rule. It must not be called while policies load.
func Register(name string, extension func() Extension) error {
	switch {
	case !nameForm.MatchString(name):
		return fmt.Errorf("%q cannot name a rule: a name has letters, digits and _, and does not start with a digit", name)
	case rules[name] != nil || name == "trigger" || name == "on_fail":
		return fmt.Errorf("the rule name %q is taken", name)
	}
	rules[name] = func() Rule { return &custom{extension: extension()} }
	return nil
}

// NamesUnknownRule reports whether the files use a rule that is not registered.
func NamesUnknownRule(files ...File) bool {
	l := newLoader()
	for _, f := range files {
		l.file(f)
	}
	return l.unknownRule
}

// optionsOf returns what a rule's options are decoded into.
func optionsOf(r Rule) any {
	if c, ok := r.(*custom); ok {
		return c.extension.Options()
	}
	return r
}

// custom holds when its extension says so.
type custom struct {
	extension Extension
	call      Call
	// named holds the texts in its options, some of which may name fields.
	named []string
}

func (r *custom) Prepare(s *Setup) {
	s.ReadsText()
	r.call = s.callsOut(Call{Extension: r.extension, Timeout: r.extension.Prepare(s)})
	for _, e := range s.condition.entry.Entries {
		if e.Key == s.condition.name {
			for _, option := range e.Value.Entries {
				s.rememberedIn(option.Key, option.Value)
				r.noteNames(option.Value)
			}
		}
	}
}

func (r *custom) noteNames(n *yamlfile.Node) {
	r.named = append(r.named, n.Text)
	for _, item := range n.Items {
		r.noteNames(item)
	}
	for _, e := range n.Entries {
		r.noteNames(e.Value)
	}
}

// withholds reports whether a field is a credential in a request, which the policy has not given to the rule.
func (r *custom) withholds(name string) bool {
	return strings.HasPrefix(name, "request.") && params.IsCredential(name) && !slices.Contains(r.named, name)
}

// rememberedIn checks each remembered.NAME in an option, which is the only text that surely names a field.
func (s *Setup) rememberedIn(option string, n *yamlfile.Node) {
	if name, ok := strings.CutPrefix(n.Text, rememberedPrefix); ok && nameForm.MatchString(name) {
		s.fieldOrList(option, n.Text)
	}
	for _, item := range n.Items {
		s.rememberedIn(option, item)
	}
}

// PostOnly refuses the rule as a pre-condition.
func (s *Setup) PostOnly() {
	if s.condition.phase != Post {
		s.Errorf("", "%s works only in post_conditions", s.condition.name)
	}
}

// NoReview refuses on_fail: review.
func (s *Setup) NoReview() {
	if s.condition.approvals > 0 {
		s.Errorf("on_fail", "%s cannot be overruled by a reviewer", s.condition.name)
	}
}

func (r *custom) Check(in *Input) *Failure {
	offered := slices.DeleteFunc(in.fieldNames(), r.withholds)
	answer := in.ask(r.call, offered)
	// A rule that was told of no such parameter may have passed for that reason.
	for _, name := range slices.Compact(slices.Sorted(slices.Values(answer.Read))) {
		if r.withholds(name) {
			return in.failure(Answer{Fault: name + " is named like a credential; name it in one of the rule's options to pass it on"})
		}
		switch v := in.Field(name); {
		case in.request == nil || !strings.HasPrefix(name, "request."):
		case v.Problem != "":
			return in.failure(Answer{Fault: name + " has no single value: " + v.Problem})
		case v.Found && !slices.Contains(offered, name):
			return in.failure(Answer{Fault: fmt.Sprintf("%s is not among the first %d parameters of a well-formed request", name, maxRequestFields)})
		}
	}
	return in.failure(answer)
}
