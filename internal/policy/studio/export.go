package studio

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/policy/backtest"
	"github.com/statelock/statelock/internal/policy/scope"
)

// A caseStep is one step of a case, as the lines of its YAML.
type caseStep struct {
	at time.Time
	// sequences holds its actions, such as a press and a release.
	sequences []int
	lines     []string
	// requested is set once the step has its request.
	requested bool
}

func (s *caseStep) add(key, value string) {
	s.lines = append(s.lines, strings.Replace(key+": "+value, ": \n", ":\n", 1))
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
		i := slices.IndexFunc(steps, func(s *caseStep) bool { return slices.Contains(s.sequences, r.Action()) && !s.requested })
		if i < 0 {
			i, steps = len(steps), append(steps, &caseStep{at: r.RecordedAt})
		}
		steps[i].add("request", requestYAML(r))
		steps[i].requested = true
	}
	slices.SortStableFunc(steps, func(a, b *caseStep) int { return a.at.Compare(b.at) })
	// A navigation that was refused sent no request, and one that was allowed may have met no rule.
	if last := t.Steps[cmp.Or(out.Step, t.BlockStep, len(t.Steps))-1]; last.Type == "navigate" && (out.Rule == "allowed_origins" || out.Verdict == backtest.Allow) {
		steps = append(steps, &caseStep{lines: []string{"request: " + requestYAML(&evidence.RequestLine{Method: "GET", URL: last.URL})}})
	}
	if steps == nil {
		return "", nil
	}

	switch last := steps[len(steps)-1]; {
	case t.BlockStep == 0:
		last.add("expect", backtest.Allow)
	case out.Expected:
		last.add("expect", out.Verdict)
		last.add("rule", out.Rule)
	default:
		last.add("expect", backtest.Block)
		last.add("rule", "TODO # The draft did not block this run at its step.")
	}
	text := "  - name: " + strconv.Quote(t.Name) + "\n    steps:\n"
	for _, s := range steps {
		text += "      - " + strings.Join(s.lines, "\n        ") + "\n"
	}
	return text, nil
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
			steps, down = append(steps, inputStep(record, act)), true
		} else if steps == nil || !completes && record.PostVerdict == nil {
			continue
		}
		step := steps[len(steps)-1]
		step.sequences, down = append(step.sequences, c.Sequence), down && !completes
		if record.PostVerdict != nil && c.PostState != nil {
			step.add("after", pageYAML(c.PostState))
		}
	}
	return steps, nil
}

func inputStep(record *evidence.Record, act policy.Action) *caseStep {
	c := &record.Context
	step := &caseStep{at: c.CapturedAt}
	step.add("page", pageYAML(c.State))
	if len(c.Remembered) > 0 {
		values := map[string]string{}
		for name, kept := range c.Remembered {
			values[name] = kept.Value
		}
		step.add("remembered", mapping(values))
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
		step.add("click", strconv.Quote(label))
	case act.Activation && label != "":
		step.add("key", strconv.Quote(act.Key))
		step.add("focus", strconv.Quote(label))
	default:
		step.add("key", strconv.Quote(cmp.Or(act.Key, "x")))
	}
	return step
}

func pageYAML(s *evidence.RecordState) string {
	address := s.Address()
	if s.Target != nil {
		address = cmp.Or(string(s.Target.FrameURL), address)
	}
	text := "\n          url: " + strconv.Quote(address)
	if len(s.Fields) > 0 {
		text += "\n          fields: " + mapping(s.Fields)
	}
	if s.Text != nil {
		text += "\n          text: " + strconv.Quote(strings.Join(strings.Fields(*s.Text), " "))
	}
	return text
}

func mapping(values map[string]string) string {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		pairs = append(pairs, strconv.Quote(name)+": "+strconv.Quote(values[name]))
	}
	return "{" + strings.Join(pairs, ", ") + "}"
}

// requestYAML holds only the parameters that a rule read.
func requestYAML(r *evidence.RequestLine) string {
	query, form, body := url.Values{}, map[string]string{}, map[string]any{}
	for name, read := range r.Parameters() {
		value, found := read.(string)
		parts := strings.SplitN(name, ".", 3)
		switch {
		case len(parts) < 3 || !found:
		case parts[1] == "query":
			query.Set(parts[2], value)
		case parts[1] == "form":
			form[parts[2]] = value
		default:
			setPath(body, strings.Split(parts[2], "."), value)
		}
	}
	address := strings.TrimSuffix(scope.ParseURL(r.URL).Address()+"?"+query.Encode(), "?")
	text := fmt.Sprintf("{method: %q, url: %q", r.Method, address)
	if encoded, _ := json.Marshal(body, json.Deterministic(true)); len(body) > 0 {
		text += ", json: " + string(encoded)
	} else if len(form) > 0 {
		text += ", form: " + mapping(form)
	}
	return text + "}"
}

// setPath writes an array's index as a key, which a rule reads alike.
func setPath(object map[string]any, path []string, value string) {
	if len(path) == 1 {
		object[path[0]] = value
		return
	}
	inner, ok := object[path[0]].(map[string]any)
	if !ok {
		inner = map[string]any{}
		object[path[0]] = inner
	}
	setPath(inner, path[1:], value)
}
