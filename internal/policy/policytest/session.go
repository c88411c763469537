package policytest

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"strings"

	"github.com/statelock/statelock/internal/gate"
	"github.com/statelock/statelock/internal/input"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/policy/scope"
	"github.com/statelock/statelock/internal/policy/trial"
)

// A session is what one case's steps have in common. Its clock moves only by "now" and "wait".
type session struct {
	*Runner
	ctx     context.Context
	agent   *policy.Agent
	ledger  policy.Ledger
	answers answers

	trial     *trial.Session
	downloads int
	// shown is the last step's page. To stay on a page is not to load it again.
	shown *pageSpec
}

var allowed = policy.Verdict{Allowed: true}

// begin starts a session of the agent's, in the place of the last.
func (s *session) begin() {
	next := trial.New(s.ctx, s.agent, &s.ledger, &s.answers)
	if s.trial != nil {
		next.Clock = s.trial.Clock
		s.trial.End()
	}
	s.trial, s.downloads, s.shown = next, 0, nil
}

// take sets a step's page up, and takes what the step does through the gate.
func (s *session) take(step *step) (policy.Verdict, error) {
	if step.NewSession {
		s.begin()
	}
	t := s.trial
	t.Clock, t.Task = cmp.Or(step.Now, &t.Clock).Add(step.wait), step.task
	if err := s.agent.CheckTask(t.Task); err != nil {
		return policy.Verdict{}, fmt.Errorf(`give the case a "task": %w`, err)
	}
	var before policy.Observation
	if step.Page != nil {
		if v := s.agent.Origins().Reach(step.Page.URL, false); !v.Allowed {
			return v, nil
		}
		var err error
		if before, err = s.observe(step.Page, step.target, step.Key); err != nil {
			return policy.Verdict{}, err
		}
		if step.Page != s.shown || step.Click != nil || step.Key != "" {
			t.Remembered, s.shown = s.agent.Remember(t.Remembered, before.Documents[0], "case", t.Clock), step.Page
		}
	}
	for name, v := range step.Remembered {
		field, _, hasKey := strings.Cut(name, "[")
		if remembers, keyed := s.agent.RemembersField(field); !remembers {
			return policy.Verdict{}, fmt.Errorf("the agent has no field %q with remember: true", field)
		} else if keyed != hasKey {
			return policy.Verdict{}, fmt.Errorf(`only a field with "by" has a value for each key, as in %s: {1042: 160.00}`, field)
		}
		next := policy.Memory{}
		maps.Copy(next, t.Remembered)
		if next[name] = (policy.Remembered{Value: textOf(v), CapturedAt: t.Clock}); textOf(v) == "" {
			delete(next, name)
		}
		t.Remembered = next
	}
	page := &trial.Page{Before: before, Activates: policy.KeyName(step.Key) != " " || step.Focus != nil}
	if step.After != nil {
		var err error
		if page.After, err = s.observe(step.After, target{}, ""); err != nil {
			return policy.Verdict{}, err
		}
	}
	return s.act(step, page), nil
}

// act returns the first verdict that blocks the step's input, what that leads to, or its outcome.
func (s *session) act(step *step, page *trial.Page) policy.Verdict {
	events, verdict := step.events(), allowed
	if events == nil {
		return s.leadTo(step, nil)
	}
	s.trial.Outcome = nil
	for i, event := range events {
		a := &gate.Action{Event: event, Page: page}
		a.Release = func() bool {
			if s.cover(allowed); i == 0 && a.Activation {
				verdict = s.leadTo(step, &page.Before)
			} else if i == 0 {
				verdict = s.leadTo(step, nil)
			}
			// Without the page after it, there is no outcome to judge.
			return verdict.Allowed && step.After != nil
		}
		if s.trial.Input(a) != gate.Released {
			return s.cover(a.Verdict)
		} else if !verdict.Allowed {
			return verdict
		}
	}
	return s.cover(*cmp.Or(s.trial.Outcome, &allowed))
}

// events returns the step's input, as a client would send it.
func (s *step) events() []input.Event {
	switch {
	case s.Click != nil:
		return []input.Event{input.Parse(input.MouseMethod, input.Params{Type: "mousePressed"}), input.Parse(input.MouseMethod, input.Params{Type: "mouseReleased"})}
	case s.Key != "":
		return []input.Event{input.Parse(input.KeyMethod, input.Params{Type: "keyDown", Key: domKey(s.Key)}), input.Parse(input.KeyMethod, input.Params{Type: "keyUp", Key: domKey(s.Key)})}
	case s.Upload != nil:
		e := input.Upload()
		for _, file := range s.Upload {
			e.Upload.Files = append(e.Upload.Files, file.content())
		}
		return []input.Event{e}
	default:
		return nil
	}
}

// domKey spells the keys that activate as a page does.
func domKey(key string) string {
	return cmp.Or(map[string]string{"enter": "Enter", " ": " "}[policy.KeyName(key)], key)
}

// leadTo judges the step's download and its request. cause is the page at the activation that led to them, or nil.
func (s *session) leadTo(step *step, cause *policy.Observation) policy.Verdict {
	if file := step.Download; file != nil {
		d := policy.Download{Content: file.content(), URL: cmp.Or(file.URL, step.Page.URL), Pages: []string{step.Page.URL}, Number: s.downloads + 1}
		a := gate.NewDownload(nil, &gate.Download{Download: d})
		if s.trial.Download(a, gate.Ends); !s.cover(a.Verdict).Allowed {
			return a.Verdict
		}
		s.downloads++
	}
	if step.Request == nil {
		return allowed
	}
	request := step.Request.build()
	if v, dropped := s.agent.Dropped(request); dropped {
		return v
	} else if v := s.agent.Origins().Reach(request.URL, request.IsAsset("")); !v.Allowed {
		return v
	} else if scope.ParseURL(request.URL).Socket() {
		return s.agent.WebSocket(request.URL)
	}
	t := s.trial
	v := s.cover(t.Request(request, cause, nil))
	if !v.Allowed || step.Response == nil {
		return v
	}
	response := step.Response.build()
	if source := s.agent.Source(request); source != nil {
		t.Remembered = t.Remembered.With(source.Read(response, t.Remembered, t.Clock))
	}
	if t.Sent.JudgesAnswer() {
		return s.cover(*cmp.Or(t.Sent.Answer(response), &v))
	}
	return v
}

func (f fileSpec) content() policy.Content {
	return policy.Content{Name: f.Name, Size: f.Size, ContentType: cmp.Or(f.ContentType, "application/octet-stream")}
}

// cover notes which rules had a part in the verdict that the gate last came to.
func (s *session) cover(v policy.Verdict) policy.Verdict {
	findings := s.trial.Findings
	s.trial.Findings = nil
	for _, f := range findings {
		switch {
		case f.Skipped != "":
		case f.Failure == nil:
			s.note(f.Condition, held)
		case f.Decided(v):
			s.note(f.Condition, failed)
			if !f.Reviewable() {
				return v
			}
		}
	}
	return v
}

func (s *session) observe(p *pageSpec, at target, key string) (policy.Observation, error) {
	seen := policy.Observation{Documents: []policy.Document{{URL: p.URL, Text: &policy.Text{Value: p.Text}}}}
	if p.HTML != "" {
		var err error
		file := filepath.Join(filepath.Dir(p.Pos.File), filepath.FromSlash(p.HTML))
		if seen, err = s.Pages.Observe(s.ctx, file, p.URL, s.agent, at.Selector, key); err != nil {
			return seen, fmt.Errorf("%s: %w", file, err)
		}
	}
	for name, v := range p.Fields {
		s.agent.Give(&seen.Documents[0], name, textOf(v))
	}
	switch {
	case at.Selector != "":
		return seen, nil
	case at.Label != "" || at.Matches != nil || key == "":
		seen.Target = &policy.Target{TagName: "BUTTON", Text: at.Label}
	default:
		seen.Target = &policy.Target{TagName: "INPUT", InputType: "text"}
	}
	seen.Target.Selectors = map[string]policy.Match{}
	for _, selector := range s.agent.Selectors() {
		seen.Target.Selectors[selector] = policy.MatchesNot
	}
	for _, selector := range at.Matches {
		if seen.Target.Selectors[selector] == "" {
			return seen, fmt.Errorf(`no rule has the selector %q; write it in "matches" as the policy does`, selector)
		}
		seen.Target.Selectors[selector] = policy.MatchesItself
	}
	return seen, nil
}
