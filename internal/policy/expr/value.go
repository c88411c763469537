package expr

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"github.com/cockroachdb/apd/v3"

	"github.com/statelock/statelock/internal/policy/amount"
	"github.com/statelock/statelock/internal/policy/text"
)

var (
	fieldType  = cel.OpaqueType("field")
	amountType = cel.OpaqueType("amount")
)

// maxDigits bounds the work of one step of arithmetic.
const maxDigits = 200

func tooLong(d *apd.Decimal) bool {
	return d.NumDigits() > maxDigits || d.Exponent > maxDigits || d.Exponent < -maxDigits
}

// A value is a field's text, or an amount. One that is an amount never changes.
type value struct {
	// name is empty unless it is a field.
	name, text              string
	parse                   func(string) (amount.Amount, error)
	numeric, guessed, exact bool
	// isDay is set if text is known to be a date, and locale says how it would write one.
	isDay  bool
	locale string
	// object is set in place of all else for a request, or an item of one that has not been read.
	object Object

	parsed bool
	sum    amount.Amount
	err    error
	folded *string
}

func number(a amount.Amount) *value { return &value{sum: a, parsed: true, numeric: true} }

// operand returns an argument as a value. A string is text that no locale applies to.
func operand(v ref.Val) (*value, error) {
	switch v := v.(type) {
	case *value:
		if v.object == nil {
			return v, nil
		}
		f := v.object.Member("")
		if f.Missing != nil {
			return nil, f.Missing
		} else if f.Object != nil {
			return nil, fmt.Errorf("%s is a list or a map, not one value", f.Name)
		}
		return f.item(f.Texts[0]), nil
	case types.String:
		return &value{text: string(v), parse: func(s string) (amount.Amount, error) { return amount.Parse(s, nil) }}, nil
	default:
		return nil, fmt.Errorf("a %s is neither an amount nor text", v.Type().TypeName())
	}
}

func (v *value) isNumber() bool { return v.parse == nil && v.object == nil && !v.isDay }

func (v *value) amount() (amount.Amount, error) {
	if v.isDay {
		return amount.Amount{}, fmt.Errorf("%s is a date, not an amount", v)
	} else if !v.parsed {
		v.parsed = true
		if v.sum, v.err = v.parse(v.text); v.err == nil && tooLong(v.sum.Number) {
			v.err = fmt.Errorf("it has more than %d digits", maxDigits)
		}
		if v.err != nil {
			v.err = fmt.Errorf("%s is not an amount: %w", v, v.err)
		}
	}
	return v.sum, v.err
}

// texts returns two values as they are compared.
func texts(a, b *value) (string, string) {
	if a.exact || b.exact {
		return a.text, b.text
	}
	return a.fold(), b.fold()
}

func (v *value) fold() string {
	if v.folded == nil {
		v.folded = new(text.Fold(v.text))
	}
	return *v.folded
}

func (v *value) String() string {
	switch {
	case v.isNumber():
		return v.sum.Number.Text('f')
	case len(v.text) > 200:
		// Not cut short: redaction would not know half a card number or secret.
		return v.name + " (a long text)"
	case v.name == "":
		return `"` + v.text + `"`
	default:
		return v.name + " (" + v.text + ")"
	}
}

// same compares as amounts only what is plainly an amount. "Office 24" and
// "Evil Corp 24" hold the same number, and must not pass for the same payee.
func same(a, b *value) (bool, error) {
	x, errA := a.amount()
	y, errB := b.amount()
	exact := a.exact || b.exact
	declared := func(v *value) bool { return v.numeric && (!v.guessed || !exact) }
	if err := cmp.Or(errA, errB); declared(a) || declared(b) || err == nil && x.Bare && y.Bare && !exact {
		return err == nil && amount.Equal(x, y), err
	}
	s, t := texts(a, b)
	return s == t, nil
}

func (v *value) Type() ref.Type {
	if v.isNumber() {
		return amountType
	}
	return fieldType
}

func (v *value) Value() any { return v }

func (v *value) Equal(other ref.Val) ref.Val { return equal(v, other) }

var errConversion = errors.New("a field or an amount cannot be converted")

func (*value) ConvertToNative(reflect.Type) (any, error) { return nil, errConversion }
func (*value) ConvertToType(ref.Type) ref.Val            { return types.WrapErr(errConversion) }
