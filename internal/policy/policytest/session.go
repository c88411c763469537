package policytest

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"time"

	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/policy/scope"
)

// A session is what one case's steps have in common. Its clock moves only by "wait".
type session struct {
	*Runner
	ctx     context.Context
	agent   *policy.Agent
	agentID string
	now     time.Time
	ledger  policy.Ledger

	memory    policy.Memory
	usage     policy.Usage
	downloads int
	// shown is the last step's page. To stay on a page is not to load it again.
	shown *pageSpec
}

var allowed = policy.Verdict{Allowed: true}

// take judges a step in the order in which a governed session would.
func (s *session) take(step *step) (policy.Verdict, error) {
	if s.now = s.now.Add(step.wait); step.NewSession {
		s.memory, s.usage, s.downloads, s.shown = nil, policy.Usage{}, 0, nil
	}
	var before policy.Observation
	if step.Page != nil {
		if v := s.reach(step.Page.URL); !v.Allowed {
			return v, nil
		}
		var err error
		if before, err = s.observe(step.Page, step.target, step.Key); err != nil {
			return policy.Verdict{}, err
		}
		if step.Page != s.shown || step.Click != nil || step.Key != "" {
			s.memory, s.shown = s.agent.Remember(s.memory, before.Documents[0], "case", s.now), step.Page
		}
	}
	for name, v := range step.Remembered {
		if !s.agent.RemembersField(name) {
			return policy.Verdict{}, fmt.Errorf("the agent has no field %q with remember: true", name)
		}
		next := policy.Memory{}
		maps.Copy(next, s.memory)
		if next[name] = (policy.Remembered{Value: textOf(v), CapturedAt: s.now}); textOf(v) == "" {
			delete(next, name)
		}
		s.memory = next
	}
	memory := s.agent.Aged(s.memory, s.now)

	down, up := step.actions()
	verdict := allowed
	var locked *policy.Observation
	if down != nil {
		verdict = s.settle(s.agent.Before(*down, before, memory), s.agent.ExplainBefore(*down, before, memory))
		if down.Activation {
			locked = &before
		}
	}
	if verdict.Allowed && step.Download != nil {
		verdict = s.download(step)
	}
	if verdict.Allowed && step.Request != nil {
		verdict = s.request(step.Request.build(), locked, memory)
	}
	if !verdict.Allowed || step.After == nil {
		return verdict, nil
	}
	checks := s.agent.After(up, before)
	if checks == nil {
		return verdict, nil
	}
	after, err := s.observe(step.After, target{}, "")
	if err != nil {
		return policy.Verdict{}, err
	}
	verdict, _ = checks.Judge(after, memory)
	return s.settle(verdict, s.agent.ExplainAfter(up, before, after, memory)), nil
}

// actions returns what begins the step's input, or nil, and what completes it.
func (s *step) actions() (down *policy.Action, up policy.Action) {
	switch {
	case s.Click != nil:
		return &policy.Action{Activation: true}, policy.Action{Activation: true, Commit: true}
	case s.Key != "":
		key := policy.KeyName(s.Key)
		operates := key == "enter" || key == " " && s.Focus != nil
		return &policy.Action{Key: s.Key, Activation: operates}, policy.Action{Key: s.Key, KeyUp: true, Activation: operates, Commit: operates}
	case s.Upload != nil:
		upload := &policy.Upload{}
		for _, file := range s.Upload {
			upload.Files = append(upload.Files, file.content())
		}
		return &policy.Action{Upload: upload}, up
	default:
		return nil, up
	}
}

func (f fileSpec) content() policy.Content {
	return policy.Content{Name: f.Name, Size: f.Size, ContentType: cmp.Or(f.ContentType, "application/octet-stream")}
}

func (s *session) reach(url string) policy.Verdict {
	if !s.agent.AllowsOrigin(url) {
		return policy.Block("allowed_origins", "Blocked "+url+" because its origin is not in allowed_origins")
	}
	return allowed
}

func (s *session) request(request policy.Request, locked *policy.Observation, memory policy.Memory) policy.Verdict {
	if v := s.reach(request.URL); !v.Allowed {
		return v
	}
	if scope.ParseURL(request.URL).Socket() {
		return s.agent.WebSocket(request.URL)
	}
	verdict, usage := s.agent.Request(request, locked, memory, s.usage)
	if verdict = s.settle(verdict, s.agent.ExplainRequest(request, *cmp.Or(locked, &policy.Observation{}), memory, s.usage)); verdict.Allowed {
		s.usage = usage
	}
	return verdict
}

func (s *session) download(step *step) policy.Verdict {
	file := step.Download
	d := policy.Download{Content: file.content(), URL: cmp.Or(file.URL, step.Page.URL), Pages: []string{step.Page.URL}, Number: s.downloads + 1}
	verdict := s.settle(s.agent.Download(d), s.agent.ExplainDownload(d))
	if verdict.Allowed {
		s.downloads++
	}
	return verdict
}

// settle applies the limits that span sessions, and notes which rules had a part in the verdict.
func (s *session) settle(v policy.Verdict, findings []policy.Finding) policy.Verdict {
	v = s.ledger.Settle(v, findings, s.now)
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
	case at.Label != "" || key == "":
		seen.Target = &policy.Target{TagName: "BUTTON", Text: at.Label}
	default:
		seen.Target = &policy.Target{TagName: "INPUT", InputType: "text"}
	}
	return seen, nil
}
