package backtest

import (
	"cmp"
	"slices"
	"strings"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/gate"
	"github.com/statelock/statelock/internal/input"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/policy/trial"
)

// ActionOf returns what a record's input did, if it is one. PageDecides is set
// when the record does not show whether it was an activation.
func ActionOf(r *evidence.Record) (act input.Event, pageDecides, isInput bool) {
	c := &r.Context
	switch {
	case c.State.Address() == "" || c.State.CaptureError != "" || c.Kind == evidence.KindProtocol || c.Kind == evidence.KindDownload:
		return act, false, false
	case strings.HasPrefix(c.Method, "Input."):
		act = input.Recorded(c.Method, c.Params)
		pageDecides = act.PageDecides()
	case c.Method == "Statelock.request" || c.State.Target == nil:
		return act, false, false
	default:
		// An upload, or something that code did to an element, which is judged as a click on it.
		act.Activation, act.Part = true, input.Whole
	}
	if uploads := evidence.ReadParams(r.Context.Params).Uploads; uploads != nil {
		act.Upload = &policy.Upload{Dragged: c.Kind == evidence.KindDrag}
		for _, f := range uploads {
			act.Upload.Files = append(act.Upload.Files, policy.Content(f))
		}
	}
	if t := c.State.Target; act.Key == " " && t != nil {
		pressable := slices.Contains([]string{"submit", "image", "button", "reset", "checkbox", "radio", "file", "color"}, string(t.InputType))
		switch {
		case pressable || slices.Contains([]string{"BUTTON", "A", "SUMMARY", "SELECT"}, t.TagName):
			pageDecides = false
		case slices.Contains([]string{"INPUT", "TEXTAREA", "BODY", "HTML"}, t.TagName):
			act.Activation, act.Commit, pageDecides = false, false, false
		}
	}
	return act, pageDecides, true
}

func describe(r *evidence.Record, act input.Event) string {
	what := cmp.Or(evidence.ReadParams(r.Context.Params).Type, r.Context.Kind)
	if act.Key != "" {
		what += " " + cmp.Or(strings.TrimSpace(act.Key), "Space")
	}
	if s := r.Context.State; s != nil && s.Target != nil {
		if label := strings.Join(strings.Fields(cmp.Or(s.Target.Text, string(s.Target.AriaLabel))), " "); label != "" && len(label) < 80 {
			what += " on “" + label + "”"
		}
	}
	return what
}

// action judges a record's pre-conditions and post-conditions.
func (s *Session) action(r *evidence.Record) (judged []Judgment) {
	c := &r.Context
	if p := evidence.ReadParams(r.Context.Params); c.Method == "Statelock.request" {
		s.stopped[p.Method+" "+p.URL] = append(s.stopped[p.Method+" "+p.URL], r)
	}
	was, byPolicy := recorded(r.Verdict, reviewed(r))
	j := Judgment{Sequence: c.Sequence, Phase: policy.Pre, Was: was}
	if c.Kind == evidence.KindDownload && byPolicy {
		return s.download(r, j)
	}
	act, pageDecides, isInput := ActionOf(r)
	before := s.recall(c.State, r)
	if isInput && byPolicy {
		j.What, j.URL = describe(r, act), c.State.Address()
		judged = append(judged, s.eitherWay(act, pageDecides, func(act input.Event) Judgment {
			// Each record is judged by itself, as the whole of a gesture that the page does not get.
			act.Part = input.Whole
			page := &trial.Page{Before: before.Observation, Activates: act.Activation}
			s.use(before).Input(&gate.Action{Event: act, Page: page, Release: func() bool { return false }})
			return s.conclude(j, before)
		}))
		if _, wanted := s.causes[c.Sequence]; wanted {
			s.causes[c.Sequence] = before
		}
	}

	// The page on which Enter went down chooses its post-conditions, and its release has the outcome.
	if strings.HasPrefix(c.Method, "Input.") {
		event := input.Recorded(c.Method, c.Params)
		if stroke, _ := s.gestures.Take(&event); event.Key == "Enter" {
			if stroke.Value == nil && isInput && !event.KeyUp {
				stroke.Value = before
			}
			if stroke.Value == nil || !event.KeyUp && r.PostVerdict == nil {
				return judged
			}
			act, isInput, before, stroke.Value = event, true, stroke.Value, nil
		}
	}
	if j.Was, byPolicy = recorded(r.PostVerdict, false); !isInput || !byPolicy || r.Verdict.Blocks() {
		return judged
	}
	// Where the site gave no answer, or the request was refused, the page afterwards shows nothing of the action.
	if c.Unknown != "" || r.PostVerdict.Blocks() && string(r.PostVerdict.Phase) == string(policy.Pre) {
		return judged
	}
	if r.PostVerdict == nil && s.Now.After(act.Completed(), before.Observation) == nil {
		return judged
	}
	j.Phase, j.What, j.URL = policy.Post, "after "+describe(r, act), before.Documents[0].URL
	after := s.recall(c.PostState, r)
	if after.Documents == nil {
		after.Documents, after.lacks = before.Documents, "the page after the action was not stored"
	}
	after.Target, after.framed = before.Target, before.framed
	page := &trial.Page{Before: before.Observation, After: after.Observation}
	return append(judged, s.eitherWay(act, pageDecides, func(act input.Event) Judgment {
		s.use(after).Confirm(&gate.Action{Event: act, Seen: page.Seen()})
		return s.conclude(j, after)
	}))
}

// eitherWay judges a key that may or may not have operated its element.
func (s *Session) eitherWay(act input.Event, pageDecides bool, judge func(input.Event) Judgment) Judgment {
	j := judge(act)
	if act.Activation, act.Commit = false, false; pageDecides && judge(act).Now.Verdict != j.Now.Verdict {
		j.Now.Verdict, j.Now.Reason = Unknown, "the record does not show whether the key operated its element"
	}
	return j
}

func (s *Session) download(r *evidence.Record, j Judgment) []Judgment {
	p := evidence.ReadParams(r.Context.Params)
	if p.Name = p.Filename; p.Phase == "cancel" {
		return nil
	}
	j.What, j.URL = "download of "+p.Filename, p.URL
	sc := s.recall(r.Context.State, r)
	a := gate.NewDownload(nil, &gate.Download{Download: policy.Download{Content: policy.Content(p.File), URL: p.URL, Pages: p.Pages, Number: p.Number}})
	stage := gate.Ends
	if policy.IsRedacted(p.Filename + p.URL) {
		sc.lacks = "its name or URL was redacted"
	}
	// The page that starts a download is judged too, and was read only if a policy covered it.
	if p.Phase == "begin" && sc.Documents != nil {
		sc.unread = !slices.ContainsFunc(p.Pages, s.Was.Governs)
		stage, a.Page = gate.Begins, &trial.Page{Before: sc.Observation}
	}
	s.use(sc).Download(a, stage)
	return []Judgment{s.conclude(j, sc)}
}
