package policy

import (
	"slices"

	"github.com/statelock/statelock/internal/policy/amount"
)

// assertCompare holds when two amounts stand in the order that Op names.
type assertCompare struct {
	Operands operands `yaml:",inline"`
	Op       string   `yaml:"op,required"`

	constant amount.Amount
}

// orders lists the results of Cmp for which each operator holds.
var orders = map[string][]int{"<": {-1}, "<=": {-1, 0}, ">": {1}, ">=": {0, 1}, "==": {0}, "!=": {-1, 1}}

func (r *assertCompare) Prepare(s *Setup) {
	if orders[r.Op] == nil {
		s.Errorf("op", `"op" is one of "<", "<=", ">", ">=", "==" and "!=", in quotes`)
	}
	if r.Operands.prepare(s) {
		text := r.Operands.Value.Text
		if number, ok := constant(text); ok {
			r.constant.Number = number
		} else if sum, err := amount.Parse(text, amount.Plain); err == nil && sum.Bare && sum.HasCurrency() {
			r.constant = sum
		} else {
			s.Errorf("value", `"value" must be a plain number, such as 10000 or 99.50, or one with a currency, such as "500 EUR"`)
		}
	}
}

func (r *assertCompare) Check(in *Input) *Failure {
	values := []Value{in.Field(r.Operands.Left)}
	if r.constant.Number == nil {
		values = append(values, in.Field(r.Operands.Right))
	}
	if failure := missing(values...); failure != nil {
		return failure
	}
	sides := [2]amount.Amount{1: r.constant}
	for i, v := range values {
		var err error
		if sides[i], err = v.Amount(); err != nil {
			return notAnAmount(v, err)
		}
	}
	var right string
	if r.constant.Number == nil {
		right = values[1].String()
	} else {
		right = r.Operands.Value.Text
	}
	if err := amount.Comparable(sides[0], sides[1]); err != nil {
		return blocked("%s and %s %v", values[0], right, err)
	} else if !slices.Contains(orders[r.Op], sides[0].Number.Cmp(sides[1].Number)) {
		return blocked("%s %s %s is false", values[0], r.Op, right)
	}
	return nil
}
