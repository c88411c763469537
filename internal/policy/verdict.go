package policy

// A Phase says whether a check ran before or after its action.
type Phase string

// The phases, spelled as violations name them.
const (
	Pre  Phase = "pre_condition"
	Post Phase = "post_condition"
)

// A Verdict is a decision with its reason. The zero Verdict blocks.
type Verdict struct {
	Allowed bool
	Reason  string
	// Phase, Rule and PolicyID say what blocked. A check that is built into
	// Statelock has no PolicyID.
	Phase    Phase
	Rule     string
	PolicyID string
	// Evidence holds the values that were compared, for the record.
	Evidence map[string]any
	// Parameters holds what rules read to judge a request, of it, the task and the memory, with nil for what was missing.
	Parameters map[string]any
	// Remembered holds the remembered values that rules read.
	Remembered Memory
	// Expects is set if the answer to an allowed request is to be judged too.
	Expects *Expectation
	// Judged is set for a request that some rule applied to.
	Judged  bool
	Summary Summary
	// ForPerson is set for a request that the person in control must confirm.
	ForPerson bool
	// Quiet is set on the block of a request that merely fails. It is no violation, and nobody is told.
	Quiet bool
	// Basis says what an allowing verdict read, one entry per document.
	Basis []Basis
	// Picture is the screenshot that a model judged, if the caller showed it one.
	Picture []byte
	// Objections is set when only rules with on_fail: review failed, so that a reviewer may allow it.
	Objections []Objection
	// Claims must be reserved before what was judged may happen.
	Claims []Claim
	// Review is set once the objections have been before a reviewer.
	Review *Review
}

// Block returns the verdict of a built-in check that failed before an action.
func Block(rule, reason string) Verdict {
	return Verdict{Phase: Pre, Rule: rule, Reason: reason}
}

// Allowable reports whether the verdict allows, or a reviewer could make it allow.
func (v Verdict) Allowable() bool { return v.Allowed || v.Objections != nil }
