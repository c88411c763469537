package policy

import (
	"regexp"

	"github.com/statelock/statelock/internal/policy/amount"
	"github.com/statelock/statelock/internal/policy/text"
)

// assertFieldEqual holds when two values are the same amount or the same text.
type assertFieldEqual struct {
	Operands operands `yaml:",inline"`

	constant *Value
}

// yamlNumber finds the numbers that YAML writes and a page would not: 10_000, .5, 1.0e+3.
var yamlNumber = regexp.MustCompile(`^[-+]?(\d[\d_]*(\.[\d_]*)?|\.\d+)$|^[-+]?\d*\.\d*[eE][-+]\d+$`)

func (r *assertFieldEqual) Prepare(s *Setup) {
	if !r.Operands.prepare(s) {
		return
	}
	written := r.Operands.Value
	r.constant = &Value{Name: "the required value", Text: written.Text, Found: true, plain: yamlNumber.MatchString(written.Text)}
	if d, ok := constant(written.Text); ok && !written.Quoted && r.constant.plain {
		if _, err := r.constant.Amount(); err != nil {
			r.constant.Text = d.Text('f')
		}
	}
}

func (r *assertFieldEqual) Check(in *Input) *Failure {
	left := in.Field(r.Operands.Left)
	var right Value
	if r.constant != nil {
		right = *r.constant
	} else {
		right = in.Field(r.Operands.Right)
	}
	if failure := missing(left, right); failure != nil {
		return failure
	}
	if r.constant == nil && text.Fold(left.Text) == "" && text.Fold(right.Text) == "" {
		return blocked("%s and %s were both empty", left.Name, right.Name)
	}
	return unequal(left, right)
}

// unequal fails unless two values are the same amount or the same text.
func unequal(left, right Value) *Failure {
	a, errLeft := left.Amount()
	b, errRight := right.Amount()
	switch {
	case left.exact || right.exact:
		if left.Text == right.Text {
			return nil
		}
	case errLeft == nil && errRight == nil:
		if amount.Same(a, b) {
			return nil
		}
	// A locale declares an amount, so its field is never compared as text.
	case errLeft != nil && left.locale != nil:
		return notAnAmount(left, errLeft)
	case errRight != nil && (left.locale != nil || right.locale != nil):
		return notAnAmount(right, errRight)
	case right.locale != nil:
		return notAnAmount(left, errLeft)
	case text.Same(left.Text, right.Text) && amount.Marks(left.Text) == amount.Marks(right.Text):
		return nil
	}
	failure := blocked("%s did not equal %s", left, right)
	// The two may well be one sum, which a locale or a pattern would show.
	if amount.NeedsLocale(errLeft) || amount.NeedsLocale(errRight) {
		failure.Reason += "; an amount that is not written like 1,234.50, or whose point may group thousands, needs a locale on its field or request trigger"
	} else if errLeft == nil && errRight == nil && amount.Equal(a, b) {
		failure.Reason += "; the words around the number differ, so if only the number matters, pick it with the field's pattern"
	}
	return failure
}

func notAnAmount(v Value, why error) *Failure {
	return blocked("%s is not an amount: %v", v, why)
}
