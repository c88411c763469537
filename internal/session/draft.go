package session

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/page"
	"github.com/statelock/statelock/internal/callout/review"
	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/policy/params"
)

// fillDraft adds to a draft what every review shows, redacted as the evidence is.
func (s *session) fillDraft(draft *review.Review, intent evidence.Intent, pictured bool) error {
	intent.Remembered = s.remembered()
	shown, err := s.Evidence.Preview(intent)
	draft.SessionID, draft.AgentID, draft.TenantID = s.ID, s.AgentID, s.TenantID
	draft.Failures, draft.Remembered = shown.Objections, shown.Remembered
	draft.Page.URL, draft.Page.Title, draft.Page.Fields = shown.URL, shown.Title, shown.Fields
	draft.Action = review.Action{
		Description: s.Evidence.Redact(draft.Action.Description), Method: intent.Method, Kind: intent.Kind, Params: shown.Params, Target: shown.Target,
	}
	for _, o := range intent.Verdict.Objections {
		draft.ApprovalsNeeded = max(draft.ApprovalsNeeded, o.Approvals)
	}
	if pictured {
		draft.Screenshot = new(evidence.ReviewScreenshot)
	}
	// If another record comes first, fileReview puts the number right.
	s.recording.Lock()
	defer s.recording.Unlock()
	draft.Sequence = s.sequence + 1
	return err
}

func actionDraft(a *action) review.Review {
	var draft review.Review
	draft.Page = shownPage(a.sight)
	if p := a.aim.Point; draft.Page.Outline == nil && p != nil && a.target == a.target.Tab.Target() {
		draft.Page.Outline = &review.Box{X: p.X - 16, Y: p.Y - 16, Width: 32, Height: 32}
	}
	verb := "click"
	switch {
	case a.Upload != nil:
		verb = "upload to"
	case a.kind == evidence.KindTouch:
		verb = "tap"
	case a.kind == evidence.KindDrag:
		verb = "drop on"
	case a.intent().Password && !a.Activation:
		verb = "press a key in"
	case a.Shortcut:
		verb = "press a shortcut with " + a.Key + " on"
	case a.kind == evidence.KindKeyboard, a.kind == evidence.KindText:
		verb = "press " + cmp.Or(strings.TrimSpace(a.aim.Key), "Space") + " on"
	}
	draft.Action.Description = verb + " " + nameOf(a.sight.Target)
	return draft
}

// shownPage says how to read the screenshot of a sight.
func shownPage(sight *page.Sight) review.Page {
	shown := review.Page{
		Viewport:      &review.Box{Width: sight.Viewport.Width, Height: sight.Viewport.Height},
		EditedByAgent: sight.Honest != nil || slices.Contains(sight.Restyled, true),
	}
	// The box of a target in an iframe is measured within that frame.
	if t := sight.Target; t != nil && len(sight.Frames) == 1 {
		shown.Outline = &review.Box{X: t.X, Y: t.Y, Width: t.Width, Height: t.Height}
	}
	return shown
}

func nameOf(t *policy.Target) string {
	if t == nil || t.Unresolved {
		return "an element that could not be identified"
	}
	if name := cmp.Or(append([]string{t.Text, t.AriaLabel}, t.Names...)...); name != "" {
		return `"` + strings.Join(strings.Fields(name), " ") + `"`
	}
	return "<" + strings.ToLower(t.TagName) + ">"
}

const (
	maxShownParams = 100
	maxShownValue  = 2000
)

// requestParams returns what a reviewer, and the record, are shown of a request.
func requestParams(request policy.Request) []byte {
	values, whole := params.New(request.URL, request.Headers, request.Body, request.BodyUnreadable).List(maxShownParams)
	for name, list := range values {
		for i, value := range list {
			// Not cut short: redaction would not know half a card number or secret.
			if params.IsCredential(name) || len(value) > maxShownValue {
				list[i] = fmt.Sprintf("(%d bytes, not shown)", len(value))
			}
		}
	}
	return cdp.Encode(cdp.Object{"method": request.Method, "url": request.URL, "parameters": values, "all_parameters": whole})
}
