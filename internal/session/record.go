package session

import (
	"maps"
	"slices"
	"strings"

	"github.com/statelock/statelock/internal/browser/page"
	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/policy"
)

func (s *session) write(intent evidence.Intent, durable bool) (sequence int, err error) {
	intent.Remembered = s.remembered()
	defer func() { s.fileReview(intent.Verdict, sequence) }()
	s.recording.Lock()
	defer s.recording.Unlock()
	s.sequence++
	intent.Sequence = s.sequence
	s.Telemetry.Decided("pre", intent.Verdict.Allowed, intent.Verdict.Rule, s.sequence)
	// The first picture stands, and that is to be the one that a model judged.
	s.Evidence.Screenshot(s.sequence, evidence.Before, intent.Verdict.Picture)
	return s.sequence, s.Evidence.Record(intent, durable)
}

// record writes the intent of an allowed action. If it cannot, the session ends and the action must not happen.
func (s *session) record(intent evidence.Intent, durable bool) (sequence int, ok bool) {
	sequence, err := s.write(intent, durable)
	if err != nil {
		s.unrecorded(sequence, err)
	}
	return sequence, err == nil
}

func (s *session) unrecorded(sequence int, cause error) {
	if s.freeze() {
		s.Logger.Error("cannot write evidence", "error", cause)
		s.violated(policy.Block("evidence", "Blocked action because its evidence could not be written; the server's log has the cause"), sequence)
	}
}

// state returns what the record keeps of a sight.
func (s *session) state(sight *page.Sight) *evidence.State {
	top := sight.Documents[0]
	state := &evidence.State{URL: top.URL, Title: top.Title, Target: sight.Target, TargetID: sight.Frame().Tab.ID, Fields: map[string]string{}}
	if inner := sight.Documents[1:]; len(inner) > 0 {
		state.FrameURL = inner[len(inner)-1].URL
	}
	// The outermost document has the last word, as it has with rules.
	for _, doc := range slices.Backward(sight.Documents) {
		maps.Copy(state.Fields, s.Policy.Fields(doc))
		if doc.Text != nil {
			state.Text = doc.Text
		}
	}
	return state
}

// notePassword keeps a password out of later records, in which a page or a URL may repeat it.
func (s *session) notePassword(a *action, intoPassword bool) {
	typed := &s.hands.password
	switch {
	case a.passive:
	case intoPassword && a.Key == "Backspace" && !a.KeyUp && len(*typed) > 0:
		*typed = (*typed)[:len(*typed)-1]
	case intoPassword && a.kind == evidence.KindKeyboard && !a.Activation:
		*typed = append(*typed, a.text)
		*typed = slices.DeleteFunc(*typed, func(text string) bool { return text == "" || text == "\t" })
	default:
		if intoPassword && a.kind == evidence.KindText {
			s.Evidence.Hide(a.text)
		}
		if len(*typed) > 0 {
			s.Evidence.Hide(strings.Join(*typed, ""))
			*typed = nil
		}
	}
}
