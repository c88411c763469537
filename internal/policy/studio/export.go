package studio

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/policy/backtest"
	"github.com/statelock/statelock/internal/policy/scope"
	"github.com/statelock/statelock/internal/yamlfile"
)

// quoted is what a page or a person wrote.
type quoted = yamlfile.Quoted

type testCase struct {
	Name  quoted      `yaml:"name"`
	Steps []*caseStep `yaml:"steps"`
}

// A caseStep is one step of a case.
type caseStep struct {
	Page       *casePage         `yaml:"page,omitempty"`
	Remembered map[quoted]quoted `yaml:"remembered,omitempty,flow"`
	// Click points at "" for a button with no label.
	Click   *quoted      `yaml:"click,omitempty"`
	Key     quoted       `yaml:"key,omitempty"`
	Focus   quoted       `yaml:"focus,omitempty"`
	After   *casePage    `yaml:"after,omitempty"`
	Request *caseRequest `yaml:"request,omitempty,flow"`
	Expect  string       `yaml:"expect,omitempty"`
	Rule    *yaml.Node   `yaml:"rule,omitempty"`

	at time.Time
	// sequences holds its actions, such as a press and a release.
	sequences []int
}

type casePage struct {
	URL    quoted            `yaml:"url"`
	Fields map[quoted]quoted `yaml:"fields,omitempty,flow"`
	Text   *quoted           `yaml:"text,omitempty"`
}

type caseRequest struct {
	Method quoted            `yaml:"method"`
	URL    quoted            `yaml:"url"`
	JSON   map[quoted]any    `yaml:"json,omitempty"`
	Form   map[quoted]quoted `yaml:"form,omitempty"`
}

// export writes a replayed run as a case for `statelock policy test`. It takes the
// values from the evidence, so they are those that the rules saw, and are redacted.
func export(t *trial, out *result, agent *policy.Agent, dir string, requests []*evidence.RequestLine) (string, error) {
	steps, err := actionSteps(dir)
	if err != nil {
		return "", err
	}
	for _, r := range requests {
		u := scope.ParseURL(r.URL)
		stoppedRun := r.Rule == "allowed_origins" && strings.Contains(out.Reason, u.Origin())
		if r.Method == "CONNECT" || u.Socket() || !stoppedRun && (!agent.WatchesRequest(r.Method, r.URL) || r.Rule == "allowed_origins" || r.Rule == "session_ended") {
			continue
		}
		i := slices.IndexFunc(steps, func(s *caseStep) bool { return slices.Contains(s.sequences, r.Action()) && s.Request == nil })
		if i < 0 {
			i, steps = len(steps), append(steps, &caseStep{at: r.RecordedAt})
		}
		steps[i].Request = requestOf(r)
	}
	slices.SortStableFunc(steps, func(a, b *caseStep) int { return a.at.Compare(b.at) })
	// A navigation that was refused sent no request, and one that was allowed may have met no rule.
	if last := t.Steps[cmp.Or(out.Step, t.BlockStep, len(t.Steps))-1]; last.Type == "navigate" && (out.Rule == "allowed_origins" || out.Verdict == backtest.Allow) {
		steps = append(steps, &caseStep{Request: requestOf(&evidence.RequestLine{Method: "GET", URL: last.URL})})
	}
	if steps == nil {
		return "", nil
	}

	switch last := steps[len(steps)-1]; {
	case t.BlockStep == 0:
		last.Expect = backtest.Allow
	case out.Expected:
		last.Expect = out.Verdict
		last.Rule = &yaml.Node{Kind: yaml.ScalarNode, Value: out.Rule}
	default:
		last.Expect = backtest.Block
		last.Rule = &yaml.Node{Kind: yaml.ScalarNode, Value: "TODO", LineComment: "# The draft did not block this run at its step."}
	}
	// The page lists the cases of all runs under this key.
	data, err := yamlfile.Marshal(map[string][]testCase{"cases": {{Name: quoted(t.Name), Steps: steps}}})
	return strings.TrimPrefix(string(data), "cases:\n"), err
}

// actionSteps makes a step of each click and key, and of any other input that was blocked.
func actionSteps(dir string) (steps []*caseStep, err error) {
	down := false
	for record, err := range evidence.Records(dir) {
		if err != nil {
			return nil, err
		}
		c := &record.Context
		act, _, isInput := backtest.ActionOf(record)
		completes := down && (act.Commit || act.KeyUp)
		if isInput && !completes && !act.KeyUp && (act.Activation || act.Key != "" || record.Verdict.Blocks()) {
			steps, down = append(steps, inputStep(record, act.Action)), true
		} else if steps == nil || !completes && record.PostVerdict == nil {
			continue
		}
		step := steps[len(steps)-1]
		step.sequences, down = append(step.sequences, c.Sequence), down && !completes
		if record.PostVerdict != nil && c.PostState != nil {
			step.After = pageOf(c.PostState)
		}
	}
	return steps, nil
}

func inputStep(record *evidence.Record, act policy.Action) *caseStep {
	c := &record.Context
	step := &caseStep{at: c.CapturedAt, Page: pageOf(c.State), Remembered: map[quoted]quoted{}}
	for name, kept := range c.Remembered {
		step.Remembered[quoted(name)] = quoted(kept.Value)
	}
	label := ""
	if t := c.State.Target; t != nil {
		label = strings.Join(strings.Fields(strings.Join(append([]string{t.Text, string(t.AriaLabel)}, t.Names...), " ")), " ")
	}
	switch t := c.State.Target; {
	case act.Key == "" && act.Activation:
		// A case takes every labelled target for a button, and a button with no label for any.
		if label == "" && t != nil && !slices.Contains([]string{"BUTTON", "A"}, t.TagName) {
			label = "(" + strings.ToLower(t.TagName) + ")"
		}
		step.Click = new(quoted(label))
	case act.Activation && label != "":
		step.Key = quoted(act.Key)
		step.Focus = quoted(label)
	default:
		step.Key = quoted(cmp.Or(act.Key, "x"))
	}
	return step
}

func pageOf(s *evidence.RecordState) *casePage {
	address := s.Address()
	if s.Target != nil {
		address = cmp.Or(string(s.Target.FrameURL), address)
	}
	page := &casePage{URL: quoted(address), Fields: map[quoted]quoted{}}
	for name, value := range s.Fields {
		page.Fields[quoted(name)] = quoted(value)
	}
	if s.Text != nil {
		page.Text = new(quoted(strings.Join(strings.Fields(*s.Text), " ")))
	}
	return page
}

// requestOf holds only the parameters that a rule read.
func requestOf(r *evidence.RequestLine) *caseRequest {
	query, form, body := url.Values{}, map[quoted]quoted{}, map[quoted]any{}
	for name, read := range r.Parameters() {
		value, found := read.(string)
		parts := strings.SplitN(name, ".", 3)
		switch {
		case len(parts) < 3 || !found:
		case parts[1] == "query":
			query.Set(parts[2], value)
		case parts[1] == "form":
			form[quoted(parts[2])] = quoted(value)
		default:
			setPath(body, strings.Split(parts[2], "."), value)
		}
	}
	address := strings.TrimSuffix(scope.ParseURL(r.URL).Address()+"?"+query.Encode(), "?")
	request := &caseRequest{Method: quoted(r.Method), URL: quoted(address), JSON: body}
	if len(body) == 0 {
		request.Form = form
	}
	return request
}

// setPath writes an array's index as a key, which a rule reads alike.
func setPath(object map[quoted]any, path []string, value string) {
	key := quoted(path[0])
	if len(path) == 1 {
		object[key] = quoted(value)
		return
	}
	inner, ok := object[key].(map[quoted]any)
	if !ok {
		inner = map[quoted]any{}
		object[key] = inner
	}
	setPath(inner, path[1:], value)
}
