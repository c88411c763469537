package policy

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/statelock/statelock/internal/yamlfile"
)

// A Call is a question that a rule cannot settle by itself. Deciding stays pure because the
// rule only looks its answer up in [Answers]: the caller makes the call, and decides again.
type Call struct {
	// Exactly one of these says whom to ask.
	Extension Extension
	Service   *Service
	Visual    *Visual

	// Timeout is zero for a visual check, whose limit is a setting.
	Timeout time.Duration
	Facts   Facts
	// At is where the rule is written, and tells it from other uses of the same rule.
	At yamlfile.Pos
	// Triggered is set if the rule has a trigger, to which a press and its release are one action.
	Triggered bool
}

// Facts are what a call is about. Services and Python rules get their JSON.
type Facts struct {
	Rule     string `json:"rule"`
	PolicyID string `json:"policy_id"`
	// Phase is pre or post.
	Phase string `json:"phase"`
	URL   string `json:"url"`
	Title string `json:"title"`
	Text  *Text  `json:"page_text,omitzero"`
	// Fields holds the values that were found, by their names in a policy.
	Fields     map[string]string `json:"fields"`
	Remembered Memory            `json:"remembered,omitzero"`
	Target     *Target           `json:"target_element"`
	Request    *RequestLine      `json:"request"`
}

// A RequestLine names the request that is judged.
type RequestLine struct {
	Method string `json:"method"`
	// URL has no query, whose parameters are fields.
	URL string `json:"url"`
}

// An Answer is what came of a call. The zero Answer fails its rule.
type Answer struct {
	Passed bool
	Reason string
	// Fault says why there is no judgment, such as "it did not answer within 30s".
	Fault    string
	Evidence map[string]any
	// Read names the fields that a custom rule looked at.
	Read []string
	// Extracted holds what a model read off the page, as text.
	Extracted map[string]string
}

// Answers holds what is known of calls. A rule whose call has no answer fails.
type Answers interface {
	Answer(c *Call) (Answer, bool)
}

// With returns the agent's policies as they decide given these answers.
func (a *Agent) With(answers Answers) *Agent {
	a = a.Latest()
	if !a.callsOut {
		return a
	}
	with := *a
	with.answers = answers
	return &with
}

// With returns the checks as they decide given these answers.
func (c *Checks) With(answers Answers) *Checks {
	with := *c
	with.agent = c.agent.With(answers)
	return &with
}

// Calls returns, without their facts, the calls that the set's rules can make.
func (s *Set) Calls() []Call { return s.calls }

// callsOut declares that Check makes a call, and returns it as far as it is known.
func (s *Setup) callsOut(call Call) Call {
	c := s.condition
	t := &c.trigger
	call.At, call.Triggered = s.name, t.onInput() || t.request != nil
	call.Facts = Facts{Rule: c.name, PolicyID: c.policy.id, Phase: strings.TrimSuffix(string(c.phase), "_condition")}
	c.callsOut, s.loader.calls = true, append(s.loader.calls, call)
	s.loader.later = append(s.loader.later, func() {
		for _, a := range append([]*Agent{s.agent}, s.agent.shadows...) {
			a.callsOut = true
		}
	})
	// A pass just after an action may only mean that the error has not come yet.
	s.Forbids()
	return call
}

const maxRequestFields = 1000

// fieldNames lists every name under which the input may hold a value.
func (in *Input) fieldNames() (names []string) {
	if in.page != nil {
		names = slices.Collect(maps.Keys(in.scene.agent.Fields(*in.page.doc)))
		// Markup must not stand in for a value that Statelock vouches for.
		names = slices.DeleteFunc(names, func(name string) bool { return !nameForm.MatchString(name) })
	}
	for name := range in.scene.memory {
		if !isKeyed(name) {
			names = append(names, rememberedPrefix+name)
		}
	}
	names = append(names, in.scene.agent.occasion.Task.names()...)
	if in.request != nil {
		listed, _ := in.request.params.List(maxRequestFields)
		for name := range listed {
			names = append(names, "request."+name)
		}
	}
	return names
}

// ask completes a call with the named fields, and looks its answer up.
func (in *Input) ask(call Call, fields []string) Answer {
	facts := &call.Facts
	facts.Fields, facts.Target = map[string]string{}, in.scene.target
	// To offer a field is not to read it, so this input's notes are thrown away.
	offered := *in
	if p := in.page; p != nil {
		offered.page, p.read = &page{doc: p.doc, url: p.url}, true
		facts.URL, facts.Title = p.doc.URL, p.doc.Title
	}
	if in.request != nil {
		offered.request = new(*in.request)
		offered.request.read = map[string]any{}
	}
	for _, name := range fields {
		if v := offered.lookUp(name); v.Found {
			facts.Fields[name] = v.Text
		}
	}
	if in.condition.readsText {
		facts.Text = in.Text()
	}
	if call.Extension != nil {
		facts.Remembered = maps.Clone(in.scene.memory)
		maps.DeleteFunc(facts.Remembered, func(name string, _ Remembered) bool {
			local, _, _ := strings.Cut(name, "[")
			f := in.scene.agent.fieldNamed[local]
			return f == nil || !in.scene.recall(f, name).Found
		})
	}
	if r := in.request; r != nil {
		facts.Request = &RequestLine{r.method, r.url.Address()}
	}
	if answers := in.scene.agent.answers; answers != nil {
		if answer, known := answers.Answer(&call); known {
			return answer
		}
	}
	return Answer{Fault: "it was not asked"}
}

// failure returns what a custom rule's or a service's answer comes to.
func (in *Input) failure(answer Answer) *Failure {
	switch name := in.condition.name; {
	case answer.Fault != "":
		failure := blocked("the rule %s could not be checked: %s", name, answer.Fault)
		failure.Final = true
		return failure
	case answer.Passed:
		return nil
	default:
		in.notes = answer.Evidence
		return &Failure{Reason: cmp.Or(strings.TrimSpace(answer.Reason), blocked("the rule %s did not hold", name).Reason)}
	}
}
