package policy

import (
	"github.com/cockroachdb/apd/v3"

	"github.com/statelock/statelock/internal/policy/text"
)

// unique lets each value of a field through once, over all of an agent's sessions.
type unique struct {
	Field string `yaml:"field,required"`
	Name  string `yaml:"name"`

	control string
}

func (r *unique) Prepare(s *Setup) {
	s.PreOnly()
	s.Identifier("field", r.Field)
	if t := s.condition.trigger; s.triggerOK && t.request == nil && !t.onInput() {
		s.Errorf("", "unique needs a trigger that says what uses a value up, such as trigger: {click_text: [Pay]}")
	}
	r.control = s.control(r.Name, r.Field)
}

func (r *unique) Check(in *Input) *Failure {
	v := in.Field(r.Field)
	if failure := missing(v); failure != nil {
		return failure
	}
	// Another spelling of a used value must not pass for a new one.
	key := text.Key(v.Text)
	v.plain = true
	if a, err := v.Amount(); err == nil && a.Bare {
		reduced, _ := new(apd.Decimal).Reduce(a.Number)
		key = reduced.Text('f')
	}
	letters := text.Letters(v.Text)
	if letters == "" {
		return blocked("%s has no letter or digit, so it identifies nothing", v)
	}
	in.claim(Claim{Control: r.control, Key: key, Letters: letters}, v)
	return nil
}
