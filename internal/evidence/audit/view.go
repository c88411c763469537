// Package audit reads evidence for people: it lists and searches sessions, turns
// one into a timeline, and exports them. It reads only the evidence, so it works
// on a copy of a folder as well. Start at [NewFolder]. A server has a [Cluster], which
// keeps summaries of all replicas' sessions in the database.
package audit

import (
	"cmp"
	"maps"
	"regexp"
	"strconv"
	"time"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/policy"
)

// The types in this file are what the API shows of the stored ones.

// A Target is the element that was acted on.
type Target struct {
	TagName   string `json:"tag_name"`
	ID        string `json:"id,omitzero"`
	Text      string `json:"text,omitzero"`
	AriaLabel string `json:"aria_label,omitzero"`
	Label     string `json:"label,omitzero"`
	// FrameURL is set for an element in an iframe, to which its box is relative.
	FrameURL string `json:"frame_url,omitzero"`
	Box
}

func showTarget(state *evidence.EntryState) *Target {
	t := state.Target
	if t == nil {
		return nil
	}
	return &Target{TagName: t.TagName, ID: string(t.ID), Text: t.Text, AriaLabel: string(t.AriaLabel), Label: t.Label, FrameURL: state.FrameURL, Box: boxOf(t)}
}

// A Box is a rectangle in CSS pixels.
type Box struct {
	X      float64 `json:"x"`
	Y      float64 `json:"y"`
	Width  float64 `json:"width"`
	Height float64 `json:"height"`
}

func boxOf(t *evidence.Target) Box { return Box{t.X, t.Y, t.Width, t.Height} }

// A Verdict is a decision, or the failure that asked for a review.
type Verdict struct {
	Decision string `json:"decision"`
	Reason   string `json:"reason"`
	Rule     string `json:"rule,omitzero"`
	PolicyID string `json:"policy_id,omitzero"`
	Evidence struct {
		// Fields holds the values that the rule compared.
		Fields map[string]any `json:"fields,omitempty"`
	} `json:"evidence,omitempty"`
}

func showVerdict(stored *evidence.Verdict) *Verdict {
	if stored == nil {
		return nil
	}
	v := &Verdict{Decision: stored.Decision, Reason: stored.Reason, Rule: string(stored.Rule), PolicyID: string(stored.PolicyID)}
	if v.Evidence.Fields = stored.Fields(); !v.blocks() {
		v.Reason = reword(v.Reason, held)
	}
	return v
}

// A rule words its reason as a block, also where it only asked for a review or was in shadow.
const (
	held       = "Held for review"
	wouldBlock = "Would be blocked"
)

var blockWords = regexp.MustCompile(`(^|: )Blocked( action)?\b`)

func reword(reason, verb string) string { return blockWords.ReplaceAllString(reason, "${1}"+verb) }

func showShadow(stored *evidence.Verdict) Verdict {
	v := *showVerdict(stored)
	v.Reason = reword(v.Reason, wouldBlock)
	return v
}

func (v *Verdict) blocks() bool { return v != nil && v.Decision == evidence.Block }

// A Review is what people decided of an action.
type Review struct {
	Status     string        `json:"status"`
	ReviewerID string        `json:"reviewer_id,omitzero"`
	Comment    string        `json:"comment,omitzero"`
	DecidedAt  time.Time     `json:"decided_at,omitzero"`
	Votes      []policy.Vote `json:"votes"`
	// Failures holds the rules that asked for the review.
	Failures []Verdict `json:"failures"`
}

// Decided reports whether people decided. Nobody did if it expired or was cancelled.
func (r *Review) Decided() bool {
	return r != nil && (r.Status == policy.Approved || r.Status == policy.Denied)
}

func showReview(stored *policy.Review) *Review {
	if stored == nil {
		return nil
	}
	r := &Review{
		Status: stored.Status, Votes: stored.Votes,
		ReviewerID: *cmp.Or(stored.ReviewerID, new("")),
		Comment:    *cmp.Or(stored.Comment, new("")),
		DecidedAt:  *cmp.Or(stored.DecidedAt, new(time.Time)),
	}
	for _, o := range stored.Failures {
		failure := Verdict{Reason: reword(o.Reason, held), Rule: o.Rule, PolicyID: o.PolicyID}
		failure.Evidence.Fields, _ = o.Evidence["fields"].(map[string]any)
		r.Failures = append(r.Failures, failure)
	}
	return r
}

// A Request is a line of network.jsonl.
type Request struct {
	At          time.Time `json:"recorded_at"`
	Method      string    `json:"method"`
	URL         string    `json:"url"`
	InitiatedBy string    `json:"initiated_by"`
	Decision    string    `json:"decision"`
	Rule        string    `json:"rule,omitzero"`
	Reason      string    `json:"reason,omitzero"`
	Sequence    int       `json:"sequence,omitzero"`
	// ConfirmedBy is the person who agreed to an operation with for: person.
	ConfirmedBy string `json:"confirmed_by,omitzero"`
	// Operations names those that it is.
	Operations []string `json:"operations,omitempty"`
	// Outcome is set on a request that was stored before it left. Status goes with Answered, and Error with NoAnswer.
	Outcome string `json:"outcome,omitzero"`
	Status  int    `json:"status,omitzero"`
	Error   string `json:"error,omitzero"`
	// Fields holds the values that rules read, of its answer too, and Remembered where the remembered ones came from.
	Fields     map[string]any `json:"fields,omitempty"`
	Remembered policy.Memory  `json:"remembered,omitempty"`
	// These say what the policy made of its answer.
	PostVerdict   *Verdict `json:"post_verdict,omitzero"`
	Rejected      bool     `json:"rejected,omitzero"`
	RejectedCalls []int    `json:"rejected_calls,omitzero"`

	shadow []*evidence.Verdict
}

// The outcomes of a request, beside Pending and Unknown.
const (
	Answered = "answered"
	NoAnswer = "no_answer"
)

// Note says what became of a request, in a few words, or returns "" for a read that was sent.
func (r Request) Note() string {
	if r.Status != 0 {
		return strconv.Itoa(r.Status)
	}
	return cmp.Or(r.Rule, map[string]string{NoAnswer: "no answer", Unknown: "outcome unknown", Pending: "waiting"}[r.Outcome])
}

func showRequest(line *evidence.RequestLine, answer *evidence.Entry, running bool) Request {
	r := Request{
		At: line.RecordedAt, Method: line.Method, URL: line.URL, InitiatedBy: line.InitiatedBy, Decision: line.Decision,
		Rule: string(line.Rule), Reason: string(line.Reason), Sequence: line.Action(), Fields: line.Parameters(), Operations: line.Operations,
		Remembered: line.Remembered,
	}
	if line.Confirmed {
		r.ConfirmedBy = line.Person
	}
	if answer != nil {
		r.PostVerdict, r.Rejected, r.RejectedCalls, r.shadow = showVerdict(answer.Verdict), answer.Rejected, answer.RejectedCalls, answer.Shadow
		if read := answer.Values(); read != nil {
			maps.Copy(read, r.Fields)
			r.Fields = read
		}
	}
	switch {
	case line.Number == 0:
	case answer != nil && answer.Status != 0:
		r.Outcome, r.Status = Answered, answer.Status
	case answer != nil:
		r.Outcome, r.Error = NoAnswer, answer.Error
	case running:
		r.Outcome = Pending
	default:
		r.Outcome = Unknown
	}
	return r
}
