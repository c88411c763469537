package policy

import (
	"strings"

	"github.com/cockroachdb/apd/v3"

	"github.com/statelock/statelock/internal/yamlfile"
)

// operands are the options of a rule that compares a field with another field
// or with a constant.
type operands struct {
	Left  string         `yaml:"left,required"`
	Right string         `yaml:"right"`
	Value *yamlfile.Node `yaml:"value"`
}

// prepare reports whether the right side is a constant, and well formed.
func (o *operands) prepare(s *Setup) bool {
	s.Field("left", o.Left)
	switch {
	case (o.Right == "") == (o.Value == nil):
		s.Errorf("value", `give either "right", a field, or "value", a constant`)
	case o.Left == o.Right && !s.loader.recorded:
		s.Errorf("right", `"right" is the same field as "left", so this rule would check nothing; name the other field`)
	case o.Value == nil:
		s.Field("right", o.Right)
	case o.Value.Kind != yamlfile.Scalar:
		s.Errorf("value", `"value" must be one number or text`)
	default:
		return true
	}
	return false
}

// constant reads a number as YAML writes it, with every digit kept.
func constant(text string) (*apd.Decimal, bool) {
	d, _, err := apd.NewFromString(strings.ReplaceAll(text, "_", ""))
	return d, err == nil && d.Form == apd.Finite
}
