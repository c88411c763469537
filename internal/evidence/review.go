package evidence

import (
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/statelock/statelock/internal/policy"
)

// ReviewScreenshot is the file of the picture that a reviewer judged.
const ReviewScreenshot = "review-screenshot.jpg"

// A Preview is an intent as its record would show it, redacted, for a reviewer to read.
type Preview struct {
	URL, Title           string
	Params, Target, Task jsontext.Value
	Fields               map[string]string
	Remembered           policy.Memory
	Objections           []policy.Objection
}

// Preview redacts an intent, which must have a State, and records nothing.
func (s *Session) Preview(i Intent) (Preview, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	entry := s.encoder.intent(i)
	target, err := json.Marshal(entry.State.Target, lenient)
	return Preview{
		URL: entry.State.URL, Title: entry.State.Title, Params: entry.Params, Target: target, Task: s.encoder.task,
		Fields: entry.State.Fields, Remembered: entry.Remembered, Objections: s.encoder.objections(i.Verdict.Objections),
	}, err
}

// Redact returns text as a record would hold it.
func (s *Session) Redact(text string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.encoder.text(text)
}

func (e *encoder) objections(raw []policy.Objection) []policy.Objection {
	clean := make([]policy.Objection, len(raw))
	for i, o := range raw {
		clean[i] = policy.Objection{PolicyID: o.PolicyID, Rule: o.Rule, Reason: e.text(o.Reason), Evidence: map[string]any{}}
		// What cannot be read back is left out.
		_ = json.Unmarshal(e.value(o.Evidence), &clean[i].Evidence, lenient)
		_ = json.Unmarshal(e.value(o.Comparison), &clean[i].Comparison, lenient)
	}
	return clean
}

// review redacts the reviewers' comments. Its failures came from Preview.
func (e *encoder) review(r *policy.Review) jsontext.Value {
	if r == nil {
		return nil
	}
	clean := *r
	if r.Comment != nil {
		clean.Comment = new(e.text(*r.Comment))
	}
	clean.Votes = slices.Clone(r.Votes)
	for i, vote := range r.Votes {
		clean.Votes[i].Comment = e.text(vote.Comment)
	}
	data, err := json.Marshal(clean, lenient)
	if err != nil {
		return unreadable
	}
	return data
}
