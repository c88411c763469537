package policy

import (
	"reflect"
	"slices"
	"time"

	"github.com/cockroachdb/apd/v3"

	"github.com/statelock/statelock/internal/yamlfile"
)

// An Objection is the failure of a rule with on_fail: review, which a person may overrule.
type Objection struct {
	PolicyID string         `json:"policy_id"`
	Rule     string         `json:"rule"`
	Reason   string         `json:"reason"`
	Evidence map[string]any `json:"evidence,omitzero"`
	// Comparison is set when the rule compared two values.
	Comparison *Comparison `json:"comparison,omitzero"`
	// Approvals is how many different reviewers must approve.
	Approvals int `json:"-"`
	// Approvers, if set, are the groups that they must be from.
	Approvers []string `json:"-"`

	condition *condition
	// claim identifies the claim that the store refused, if that is the objection.
	claim string
	// total is what the reviewer is told that a limit would come to, or nil.
	total *apd.Decimal
}

// ClaimID returns the ID of the claim whose refusal this is, or "".
func (o Objection) ClaimID() string { return o.claim }

// reaches reports whether approving o approves a limit's total.
func (o Objection) reaches(total *apd.Decimal) bool {
	return o.total == nil || total != nil && total.Cmp(o.total) <= 0
}

// A Comparison is what had to hold: Left Op Right.
type Comparison struct {
	Left  Operand `json:"left"`
	Op    string  `json:"op"`
	Right Operand `json:"right"`
}

// An Operand is a field, or a constant if it has no Name. Value is nil for a missing field.
type Operand struct {
	Name  string  `json:"name,omitempty"`
	Value *string `json:"value"`
}

// A Review is how a verdict's objections were settled, as the evidence keeps it.
type Review struct {
	ID          string      `json:"review_id"`
	Status      string      `json:"status"`
	RequestedAt time.Time   `json:"requested_at"`
	ExpiresAt   time.Time   `json:"expires_at"`
	DecidedAt   *time.Time  `json:"decided_at"`
	ReviewerID  *string     `json:"reviewer_id"`
	Comment     *string     `json:"comment"`
	Votes       []Vote      `json:"votes"`
	Failures    []Objection `json:"failures"`
	Screenshot  *string     `json:"screenshot_file"`
}

// The statuses of a review. Only a pending one changes.
const (
	Pending  = "pending"
	Approved = "approved"
	Denied   = "denied"
	Expired  = "expired"
	// Cancelled means that nothing waits for it any more: the agent left, or its server stopped.
	Cancelled = "cancelled"
)

// A Vote is one reviewer's decision: approve or deny.
type Vote struct {
	ReviewerID string    `json:"reviewer_id"`
	Decision   string    `json:"decision"`
	Comment    string    `json:"comment"`
	At         time.Time `json:"at"`
	// Subject is set for a reviewer who signed in at the identity provider.
	Subject string   `json:"subject,omitzero"`
	Groups  []string `json:"groups,omitempty"`
}

const maxApprovals = 10

// onFail reads the options that send a failure to reviewers, and returns the other options.
func (l *loader) onFail(c *condition, options *yamlfile.Node) *yamlfile.Node {
	at := options.Pos
	options, onFail := options.Cut("on_fail")
	options, approvals := options.Cut("approvals")
	options, approvers := options.Cut("approvers")
	var value string
	if onFail != nil {
		l.decode(onFail, `"on_fail"`, &value)
		l.choice(at, "on_fail", value, "block", "review")
	}
	switch {
	case value != "review":
		if approvals != nil {
			l.fail(at.Key("approvals"), `"approvals" needs on_fail: review`)
		}
		if approvers != nil {
			l.fail(at.Key("approvers"), `"approvers" needs on_fail: review`)
		}
	case c.phase == Post:
		l.fail(at.Key("on_fail"), "on_fail: review works only in pre_conditions, since the action has already happened")
	case c.name == "restrict_downloads":
		l.fail(at.Key("on_fail"), "on_fail: review does not work on restrict_downloads, since a download cannot wait")
	default:
		c.approvals = 1
		if approvals != nil && l.decode(approvals, `"approvals"`, &c.approvals) && (c.approvals < 1 || c.approvals > maxApprovals) {
			l.fail(at.Key("approvals"), `"approvals" must be from 1 to %d`, maxApprovals)
		}
		if approvers != nil && l.decode(approvers, `"approvers"`, &c.approvers) && (len(c.approvers) == 0 || slices.Contains(c.approvers, "")) {
			l.fail(at.Key("approvers"), `"approvers" must name groups, as in [treasury]`)
		}
	}
	return options
}

// object notes a failure that a reviewer may overrule, and reports whether it is one.
func (s *scene) object(c *condition, v Verdict) bool {
	if c.approvals == 0 {
		return false
	}
	s.objections = append(s.objections, Objection{
		PolicyID: v.PolicyID, Rule: v.Rule, Reason: v.Reason, Evidence: v.Evidence,
		Comparison: comparisonOf(c.rule, v.Evidence), Approvals: c.approvals, Approvers: c.approvers, condition: c,
	})
	s.keyed = s.keyed || c.trigger.keys != nil
	return true
}

func comparisonOf(rule Rule, evidence map[string]any) *Comparison {
	var o operands
	op := "=="
	switch r := rule.(type) {
	case *assertCompare:
		o, op = r.Operands, r.Op
	case *assertFieldEqual:
		o = r.Operands
	default:
		return nil
	}
	fields, _ := evidence["fields"].(map[string]any)
	field := func(name string) Operand {
		if text, found := fields[name].(string); found {
			return Operand{name, &text}
		}
		return Operand{Name: name}
	}
	if o.Value != nil {
		return &Comparison{field(o.Left), op, Operand{Value: &o.Value.Text}}
	}
	return &Comparison{field(o.Left), op, field(o.Right)}
}

// conclude completes the verdict on something that no rule blocked outright.
// Only what operates the page waits for a reviewer, or a key that a trigger names.
func (s *scene) conclude(v Verdict, operates bool) Verdict {
	v.Claims = s.claims
	if len(s.objections) > 0 && !operates && !s.keyed {
		v.Reason = "Allowed; review deferred to the next activation: " + s.objections[0].Reason
		v.Evidence = map[string]any{"review_deferred": s.objections}
		return s.withPassed(v)
	}
	return s.withPassed(v.objecting(s.objections...))
}

// Undeferred returns v as a block if it put off a review, for what cannot wait for one.
func (v Verdict) Undeferred() Verdict {
	deferred, _ := v.Evidence["review_deferred"].([]Objection)
	return v.objecting(deferred...)
}

func (v Verdict) objecting(more ...Objection) Verdict {
	if len(more) == 0 {
		return v
	}
	v.Objections = slices.Concat(v.Objections, more)
	first := v.Objections[0]
	v.Allowed, v.Phase, v.Rule, v.PolicyID, v.Reason = false, Pre, first.Rule, first.PolicyID, first.Reason
	v.Evidence = map[string]any{"review_failures": v.Objections}
	return v
}

// Waiving returns v as an allowing verdict if it has objections and all of them
// are among those given, with the same values and no greater total. Otherwise it returns v.
func (v Verdict) Waiving(approved []Objection) Verdict {
	fresh := func(o Objection) bool {
		return !slices.ContainsFunc(approved, func(p Objection) bool { return o.same(p) && p.reaches(o.total) })
	}
	if len(v.Objections) > 0 && !slices.ContainsFunc(v.Objections, fresh) {
		v.Allowed, v.Phase, v.Rule, v.PolicyID, v.Objections = true, "", "", "", nil
	}
	return v
}

// Repeats reports whether v has objections and all of them are among those given, at any total.
func (v Verdict) Repeats(earlier []Objection) bool {
	fresh := func(o Objection) bool { return !slices.ContainsFunc(earlier, o.same) }
	return len(v.Objections) > 0 && !slices.ContainsFunc(v.Objections, fresh)
}

// same leaves out what changes by itself: when a value was remembered, and the total under a limit.
func (o Objection) same(other Objection) bool {
	return o.condition == other.condition && (o.Reason == other.Reason || o.Rule == "limit") &&
		reflect.DeepEqual(o.Evidence["fields"], other.Evidence["fields"])
}
