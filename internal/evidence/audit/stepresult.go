package audit

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/store"
)

// The results of a step.
const (
	Allowed   = "allowed"   // It was passed on, and no post-condition applied.
	Confirmed = "confirmed" // Its post-conditions held.
	Blocked   = store.Blocked
	Failed    = "failed"   // It was passed on, and a post-condition failed.
	Rejected  = "rejected" // It was passed on, and the site turned it down, as rejected_when says.
	Unknown   = "unknown"  // It was passed on, and happened in part, got no answer, or was never judged.
	Pending   = "pending"  // Its outcome is awaited.
)

// result takes interrupted for the last step of a session that was interrupted.
func (s *Step) result(running, interrupted bool) string {
	switch {
	case s.answered == Failed, s.answered == Unknown:
		return s.answered
	case s.answered == Confirmed && len(s.missed) > 0:
		return Unknown
	case s.Verdict.blocks():
		return Blocked
	case s.Unknown != "":
		return Unknown
	case s.refused && s.PostVerdict.Rule == policy.RuleRejected:
		return Rejected
	case s.refused:
		return Blocked
	case s.PostVerdict.blocks():
		return Failed
	case s.PostVerdict != nil && !s.Unguarded:
		return Confirmed
	case s.awaits && running:
		return Pending
	case s.awaits, s.PostVerdict == nil && interrupted && (s.gesture == click || s.gesture == enter || s.gesture == tap):
		return Unknown
	case s.lost && s.answered == "":
		return Unknown
	}
	return cmp.Or(s.answered, Allowed)
}

// hear takes what the policy made of one of the step's requests, and of its answer.
func (s *Step) hear(line *evidence.RequestLine, r Request) {
	for _, v := range r.shadow {
		s.Shadow = append(s.Shadow, showShadow(v))
	}
	// Statelock's own checks stop analytics for another origin, and whatever comes after the session's end.
	refused := r.Decision == evidence.Block && line.PolicyID != "" && r.Rule != policy.RuleDropped &&
		evidence.Request{Method: r.Method, ResourceType: line.ResourceType}.Matters()
	missed := refused || r.Rejected || r.RejectedCalls != nil
	s.lost = s.lost || r.governed() && (r.Outcome == NoAnswer || r.Outcome == Unknown) && !policy.IsBeacon(line.ResourceType)
	switch {
	case missed:
		s.missed = append(s.missed, r.Operations...)
		if r.Rejected {
			s.answered = cmp.Or(s.answered, Rejected)
		}
	case r.PostVerdict != nil && !r.PostVerdict.blocks():
		s.missed = slices.DeleteFunc(s.missed, func(name string) bool { return slices.Contains(r.Operations, name) })
		if s.answered == "" || s.answered == Rejected {
			s.answered = Confirmed
		}
	}
	if s.PostVerdict != nil && r.At.After(s.judged) && r.Method != "OPTIONS" && !policy.IsBeacon(line.ResourceType) {
		s.doubt(r, missed)
	}
}

// doubt takes back the step's outcome if a request that came after it belies it.
func (s *Step) doubt(r Request, missed bool) {
	sent := r.Outcome != ""
	failed := sent && r.Outcome != Pending && (r.Status == 0 || r.Status >= 400)
	if s.refused && sent || !s.PostVerdict.blocks() && (failed || missed) {
		s.Unknown = fmt.Sprintf("After its post-conditions were judged came %s %.200s (%s).", r.Method, r.URL, r.Note())
	}
}
