package expr

import (
	"errors"
	"fmt"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"github.com/cockroachdb/apd/v3"

	"github.com/statelock/statelock/internal/policy/amount"
	"github.com/statelock/statelock/internal/policy/date"
)

// Whatever meets a date in a comparison or a subtraction is read as one, except for a number of days.

func dayValue(day date.Day) *value { return &value{text: day.String(), isDay: true} }

func (v *value) day() (date.Day, error) {
	if v.isNumber() {
		return 0, fmt.Errorf("%s is a number, not a date", v)
	}
	day, err := date.Parse(v.text, v.locale)
	if err != nil {
		return 0, fmt.Errorf("%s is not a date: %w", v, err)
	}
	return day, nil
}

func daysBetween(a, b *value) (int64, error) {
	x, errA := a.day()
	y, errB := b.day()
	return int64(x - y), errors.Join(errA, errB)
}

func toDate(v ref.Val) ref.Val {
	return onValues(func(a, _ *value) (ref.Val, error) {
		day, err := a.day()
		return dayValue(day), err
	})(v, v)
}

// maxDays keeps a date within four digits of year.
const maxDays = 1_000_000

func shift(from, by *value, sign int64) (ref.Val, error) {
	days, err := by.amount()
	if err != nil {
		return nil, err
	}
	n, err := days.Number.Int64()
	if err != nil || max(n, -n) > maxDays {
		return nil, fmt.Errorf("%s is no whole number of days", by)
	}
	day, err := from.day()
	return dayValue(day + date.Day(sign*n)), err
}

// withDates extends addition, with sign 1, or subtraction, with -1.
func withDates(sign int64, onNumbers func(left, right ref.Val) ref.Val) func(left, right ref.Val) ref.Val {
	return onValues(func(a, b *value) (ref.Val, error) {
		_, notDay := b.day()
		switch {
		case !a.isDay && !b.isDay:
			return onNumbers(a, b), nil
		case sign < 0 && notDay == nil:
			days, err := daysBetween(a, b)
			return number(amount.Amount{Number: apd.New(days, 0)}), err
		case a.isDay:
			return shift(a, b, sign)
		}
		return shift(b, a, sign)
	})
}

// compareDays is nil unless one of the values is a date.
func compareDays(a, b *value, holds func(days int64) bool) ref.Val {
	if !a.isDay && !b.isDay {
		return nil
	}
	days, err := daysBetween(a, b)
	if err != nil {
		return types.WrapErr(err)
	}
	return types.Bool(holds(days))
}
