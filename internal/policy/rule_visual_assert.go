package policy

import (
	"maps"
	"slices"
	"strings"
)

// visualAssert holds when a vision model agrees with a statement about the page,
// and has read the same values off it as the page's fields hold.
type visualAssert struct {
	Visual      Visual       `yaml:",inline"`
	CrossChecks []crossCheck `yaml:"cross_check"`
	When        string       `yaml:"when"`

	call Call
}

// A Visual is a question about a screenshot.
type Visual struct {
	Name        string `yaml:"check_name,required"`
	Instruction string `yaml:"instruction,required"`
	// Extract gives one of ExtractTypes for each value that the model is to read.
	Extract map[string]string `yaml:"extract"`
}

// ExtractTypes are the types of value that a model can be asked to read, as JSON Schema names them.
var ExtractTypes = []string{"string", "number", "integer", "boolean"}

var visualOccasions = []string{"activation", "all"}

type crossCheck struct {
	Extracted string `yaml:"extracted,required"`
	Field     string `yaml:"field,required"`
}

func (r *visualAssert) Prepare(s *Setup) {
	for option, value := range map[string]string{"check_name": r.Visual.Name, "instruction": r.Visual.Instruction} {
		if strings.TrimSpace(value) == "" {
			s.Errorf(option, "%q needs a value", option)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.Visual.Extract)) {
		if !slices.Contains(ExtractTypes, r.Visual.Extract[name]) {
			s.Errorf("extract", "the type of %q must be one of %s", name, strings.Join(ExtractTypes, ", "))
		}
	}
	for _, c := range r.CrossChecks {
		if _, read := r.Visual.Extract[c.Extracted]; !read {
			s.Errorf("cross_check", `%q is not listed under "extract"`, c.Extracted)
		}
		s.Field("cross_check", c.Field)
	}
	s.loader.choice(s.options, "when", r.When, visualOccasions...)
	switch t := s.condition.trigger; {
	case t.request != nil:
		s.Errorf("", "visual_assert takes no request trigger, since a page that waits for a request may give no screenshot")
	// A key that a trigger names is checked, whatever it does.
	case r.When != "all" && s.condition.phase == Pre && t.keys == nil:
		s.condition.onActivations, s.condition.onUploads = true, true
	}
	// The text is how a change is noticed that came while the model was thinking.
	s.ReadsText()
	r.call = s.callsOut(Call{Visual: &r.Visual})
}

func (r *visualAssert) Check(in *Input) *Failure {
	fields := make([]Value, len(r.CrossChecks))
	for i, c := range r.CrossChecks {
		fields[i] = in.Field(c.Field)
	}
	in.notes = map[string]any{"check_name": r.Visual.Name}
	if failure := missing(fields...); failure != nil {
		return failure
	}
	answer := in.ask(r.call, in.fieldNames())
	in.notes["perception"] = answer.Evidence
	if answer.Fault != "" {
		failure := blocked("the visual check %s could not be made: %s", r.Visual.Name, answer.Fault)
		failure.Final = true
		return failure
	}

	var failure *Failure
	var results []map[string]any
	for i, c := range r.CrossChecks {
		text, found := answer.Extracted[c.Extracted]
		read := Value{Name: c.Extracted, Text: text, Found: found}
		// A number comes as JSON writes it, and text as the page does.
		if r.Visual.Extract[c.Extracted] == "string" {
			read.locale = fields[i].locale
		} else {
			read.plain = true
		}
		differs := unequal(read, fields[i])
		results = append(results, map[string]any{"extracted": c.Extracted, "model_value": text, "field": c.Field, "field_value": fields[i].Text, "equal": differs == nil})
		if differs != nil && failure == nil {
			failure = blocked("in the visual check %s, the model's reading of %s did not equal the page's %s", r.Visual.Name, read, fields[i])
		}
	}
	if results != nil {
		in.notes["cross_check"] = results
	}
	if !answer.Passed {
		return blocked("the visual check %s failed: %s", r.Visual.Name, answer.Reason)
	} else if failure == nil {
		in.scene.passed = append(in.scene.passed, in.notes)
	}
	return failure
}

// withPassed adds to a verdict's evidence the visual checks that passed. The first is at
// the top level, where a failed one would be; if there are several, visual_checks lists all.
func (s *scene) withPassed(v Verdict) Verdict {
	if len(s.passed) == 0 {
		return v
	}
	evidence := maps.Clone(s.passed[0])
	if len(s.passed) > 1 {
		evidence["visual_checks"] = s.passed
	}
	maps.Copy(evidence, v.Evidence)
	v.Evidence = evidence
	return v
}
