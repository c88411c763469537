package review

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/gate"
	"github.com/statelock/statelock/internal/policy"
)

// A Session is the reviewers as one session's gate sees them.
type Session struct {
	desk     *Desk
	who      evidence.Identity
	evidence *evidence.Session
}

// For returns the reviewers of a session. They are shown what its evidence would keep, and no more.
func (d *Desk) For(who evidence.Identity, e *evidence.Session) Session { return Session{d, who, e} }

// Hold puts an action before the reviewers, and waits.
func (s Session) Hold(ctx context.Context, a *gate.Action, intent evidence.Intent, jpeg []byte) (policy.Review, error) {
	shown, err := s.evidence.Preview(intent)
	if err != nil {
		return policy.Review{}, err
	}
	// If another record comes first, Report puts the number right.
	draft := Review{SessionID: s.who.SessionID, AgentID: s.who.AgentID, TenantID: s.who.TenantID, Sequence: intent.Sequence, Page: shownPage(a)}
	draft.Failures, draft.Remembered, draft.Task = shown.Objections, shown.Remembered, shown.Task
	draft.Page.URL, draft.Page.Title, draft.Page.Fields = shown.URL, shown.Title, shown.Fields
	draft.Page.Row = fmt.Sprintf("%.300s", strings.Join(strings.Fields(s.evidence.Redact(a.Row)), " "))
	draft.Action = Action{
		Description: s.evidence.Redact(describe(a, intent.Password)), Method: a.Method, Kind: a.Kind, Params: shown.Params, Target: shown.Target,
	}
	if p := a.Person; p != nil {
		draft.Person = &Person{p.ID, p.Subject}
	}
	draft.need(intent.Verdict.Objections)
	if jpeg != nil {
		draft.Screenshot = new(evidence.ReviewScreenshot)
	}
	r, err := s.desk.Hold(ctx, draft, jpeg)
	if err != nil {
		return policy.Review{}, err
	}
	return r.Review, nil
}

// Report notes what became of a review's action.
func (s Session) Report(v policy.Verdict, sequence int) {
	result := Result{Released: v.Allowed, Reason: s.evidence.Redact(v.Reason)}
	if err := s.desk.Report(context.Background(), s.who.TenantID, v.Review.ID, sequence, result); err != nil {
		s.desk.log.Error("cannot note a review's result", "session", s.who.SessionID, "error", err)
	}
}

// Amend notes why an action that was let through then failed.
func (s Session) Amend(id string, why policy.Verdict) {
	reason := s.evidence.Redact(why.Reason)
	_, err := s.desk.change(context.Background(), s.who.TenantID, id, func(r *Review) error {
		if r.Result = cmp.Or(r.Result, &Result{Released: true}); why.Phase == policy.Post {
			r.Result.Failed = reason
		} else {
			r.Result.Blocked = reason
		}
		return nil
	})
	if err != nil {
		s.desk.log.Error("cannot note a review's result", "session", s.who.SessionID, "error", err)
	}
}

func describe(a *gate.Action, password bool) string {
	verb := "click"
	switch {
	case a.Request != nil:
		return "send " + a.Request.Method + " " + a.Request.URL
	case a.Upload != nil:
		verb = "upload to"
	case a.Kind == evidence.KindTouch:
		verb = "tap"
	case a.Kind == evidence.KindDrag:
		verb = "drop on"
	case password && !a.Activation:
		verb = "press a key in"
	case a.Shortcut:
		verb = "press a shortcut with " + a.Key + " on"
	case a.Kind == evidence.KindKeyboard, a.Kind == evidence.KindText:
		verb = "press " + cmp.Or(strings.TrimSpace(a.Aim.Key), "Space") + " on"
	}
	return verb + " " + nameOf(a.Seen.Target)
}

// shownPage says how to read an action's screenshot.
func shownPage(a *gate.Action) Page {
	seen := a.Shown()
	if seen == nil {
		return Page{}
	}
	shown := Page{Viewport: &Box{Width: seen.Width, Height: seen.Height}, EditedByAgent: seen.Edited()}
	// The box of a target in an iframe is measured within that frame.
	if t := seen.Target; t != nil && len(seen.Documents) == 1 {
		shown.Outline = &Box{X: t.X, Y: t.Y, Width: t.Width, Height: t.Height}
	} else if p := a.Aim.Point; p != nil && a.Page.Place().Top {
		shown.Outline = &Box{X: p.X - 16, Y: p.Y - 16, Width: 32, Height: 32}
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
