package studio

import (
	"cmp"
	"fmt"
	"maps"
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
	// Click is a label, or a caseTarget.
	Click   any          `yaml:"click,omitempty"`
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

// A caseTarget is an element that some of the policy's selectors pick.
type caseTarget struct {
	Label   quoted   `yaml:"label"`
	Matches []quoted `yaml:"matches,flow"`
}

type casePage struct {
	URL    quoted            `yaml:"url"`
	Fields map[quoted]quoted `yaml:"fields,omitempty,flow"`
	Text   *quoted           `yaml:"text,omitempty"`
}

type caseRequest struct {
	Method  quoted            `yaml:"method"`
	URL     quoted            `yaml:"url"`
	Headers map[quoted]quoted `yaml:"headers,omitempty"`
	JSON    map[quoted]any    `yaml:"json,omitempty"`
	Form    map[quoted]quoted `yaml:"form,omitempty"`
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
		stoppedRun := r.Rule == policy.RuleOrigins && strings.Contains(out.Reason, u.Origin())
		if r.Method == "CONNECT" || u.Socket() || !stoppedRun && !judged(agent, r, out) {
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
	if last := t.Steps[cmp.Or(out.Step, t.BlockStep, len(t.Steps))-1]; last.Type == "navigate" && (out.Rule == policy.RuleOrigins || out.Verdict == backtest.Allow) {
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

// judged reports whether the policy had something to say of a request, on which the run went on or stopped.
func judged(agent *policy.Agent, r *evidence.RequestLine, out *result) bool {
	if r.Decision != backtest.Allow {
		return string(r.Rule) == out.Rule && r.Rule != policy.RuleOrigins && !policy.IsBeacon(r.ResourceType)
	}
	applies := func(f policy.Finding) bool { return f.Skipped == "" }
	return r.Operations != nil || slices.ContainsFunc(agent.ExplainRequest(policy.Request{Method: r.Method, URL: r.URL}, policy.Observation{}, nil), applies)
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
		target := caseTarget{Label: quoted(label)}
		for selector, match := range cmp.Or(t, new(evidence.RecordTarget)).Selectors {
			if match == policy.MatchesItself || match == policy.MatchesRelated {
				target.Matches = append(target.Matches, quoted(selector))
			}
		}
		slices.Sort(target.Matches)
		if step.Click = target; target.Matches == nil {
			step.Click = new(target.Label)
		}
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

// requestOf holds only the values that the policy read. A request that was not listed has its other names too.
func requestOf(r *evidence.RequestLine) *caseRequest {
	read := r.Parameters()
	if r.Rule == policy.RuleUnlisted {
		names := map[string]any{}
		for _, name := range r.Names {
			names["request."+name] = ""
		}
		maps.Copy(names, read)
		read = names
	}
	request := &caseRequest{Method: quoted(r.Method), JSON: map[quoted]any{}, Form: map[quoted]quoted{}}
	query := url.Values{}
	var arguments []string
	for _, name := range slices.Sorted(maps.Keys(read)) {
		value, found := read[name].(string)
		parts := strings.SplitN(name, ".", 3)
		// Of a batch it is the first call.
		switch {
		case len(parts) < 3 || parts[0] != "request" || !found || strings.Contains(name, " #") || parts[2] == "_method":
		case parts[1] == "query":
			query.Set(parts[2], value)
		case parts[1] == "form":
			request.Form[quoted(parts[2])] = quoted(value)
		case parts[1] == "json":
			setPath(request.JSON, strings.Split(parts[2], "."), value)
		case strings.HasPrefix(name, "request.graphql.arguments."):
			path := strings.Split(parts[2], ".")[1:]
			setPath(request.JSON, append([]string{"variables"}, path...), value)
			arguments = append(arguments, path[0]+": $"+path[0])
		}
	}
	if field, isGraphQL := read["request.graphql.fields.0"].(string); isGraphQL {
		if arguments != nil {
			field += "(" + strings.Join(slices.Compact(arguments), ", ") + ")"
		}
		request.JSON["query"] = quoted(fmt.Sprintf("%s { %s }", read["request.graphql.type"], field))
	}
	if r.Overrides != nil {
		request.Headers = map[quoted]quoted{"X-HTTP-Method-Override": quoted(strings.Join(r.Overrides, ","))}
	}
	if len(request.JSON) > 0 {
		request.Form = nil
	}
	request.URL = quoted(strings.TrimSuffix(scope.ParseURL(r.URL).Address()+"?"+query.Encode(), "?"))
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
