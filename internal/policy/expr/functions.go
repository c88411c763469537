package expr

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"unicode/utf8"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"github.com/cockroachdb/apd/v3"

	"github.com/statelock/statelock/internal/policy/amount"
)

// onValues makes a function of two fields, amounts or texts.
func onValues(f func(a, b *value) (ref.Val, error)) func(left, right ref.Val) ref.Val {
	return func(left, right ref.Val) ref.Val {
		a, errA := operand(left)
		b, errB := operand(right)
		if err := errors.Join(errA, errB); err != nil {
			return types.WrapErr(err)
		}
		result, err := f(a, b)
		if err != nil {
			return types.WrapErr(err)
		}
		return result
	}
}

// onAmounts makes a function of two amounts that may be in one currency.
func onAmounts(f func(x, y amount.Amount) (ref.Val, error)) func(left, right ref.Val) ref.Val {
	return onValues(func(a, b *value) (ref.Val, error) {
		x, err := a.amount()
		if err != nil {
			return nil, err
		}
		y, err := b.amount()
		if err != nil {
			return nil, err
		}
		if err := amount.Comparable(x, y); err != nil {
			return nil, fmt.Errorf("%s and %s %w", a, b, err)
		}
		return f(x, y)
	})
}

func equal(left, right ref.Val) ref.Val {
	if yes, ok := left.(types.Bool); ok {
		return isTruth(right, yes)
	} else if yes, ok := right.(types.Bool); ok {
		return isTruth(left, yes)
	} else if _, ok := left.(traits.Lister); ok {
		return equalLists(items(left), items(right))
	}
	return onValues(func(a, b *value) (ref.Val, error) {
		if result := compareDays(a, b, func(days int64) bool { return days == 0 }); result != nil {
			return result, nil
		}
		yes, err := same(a, b)
		return types.Bool(yes), err
	})(left, right)
}

// isTruth takes only JSON's words for true and false, since servers differ on 0, "no" and the like.
func isTruth(given ref.Val, wanted types.Bool) ref.Val {
	if yes, ok := given.(types.Bool); ok {
		return types.Bool(yes == wanted)
	}
	v, err := operand(given)
	if err != nil {
		return types.WrapErr(err)
	} else if v.text != "true" && v.text != "false" {
		return types.WrapErr(fmt.Errorf("%s is neither true nor false", v))
	}
	return types.Bool((v.text == "true") == bool(wanted))
}

func equalLists(left, right []ref.Val) ref.Val {
	var result ref.Val = types.Bool(len(left) == len(right))
	for i := 0; i < len(left) && result == types.True; i++ {
		result = equal(left[i], right[i])
	}
	return result
}

func unequal(left, right ref.Val) ref.Val {
	result := equal(left, right)
	if yes, ok := result.(types.Bool); ok {
		return !yes
	}
	return result
}

func items(list ref.Val) (all []ref.Val) {
	for next := list.(traits.Lister).Iterator(); next.HasNext() == types.True; {
		all = append(all, next.Next())
	}
	return all
}

// among gives an error, not false, when an item that cannot be read might be the one.
func among(wanted, list ref.Val) ref.Val {
	if v, err := operand(wanted); err == nil {
		wanted = v // So that it is read once.
	}
	var result ref.Val = types.False
	for _, item := range items(list) {
		if found := equal(wanted, item); found == types.True {
			return found
		} else if types.IsError(found) {
			result = found
		}
	}
	return result
}

// ordered makes the comparison that holds for these results of Cmp.
func ordered(results ...int) func(left, right ref.Val) ref.Val {
	amounts := onAmounts(func(x, y amount.Amount) (ref.Val, error) {
		return types.Bool(slices.Contains(results, x.Number.Cmp(y.Number))), nil
	})
	return onValues(func(a, b *value) (ref.Val, error) {
		if result := compareDays(a, b, func(days int64) bool { return slices.Contains(results, cmp.Compare(days, 0)) }); result != nil {
			return result, nil
		}
		return amounts(a, b), nil
	})
}

func arithmetic(operate func(result, x, y *apd.Decimal) (apd.Condition, error)) func(left, right ref.Val) ref.Val {
	return onAmounts(func(x, y amount.Amount) (ref.Val, error) {
		d := new(apd.Decimal)
		if _, err := operate(d, x.Number, y.Number); err != nil {
			return nil, err
		}
		if d.Reduce(d); tooLong(d) {
			return nil, fmt.Errorf("a result has more than %d digits", maxDigits)
		}
		result, err := amount.Derive(d, x, y)
		return number(result), err
	})
}

func add(left, right ref.Val) ref.Val {
	if list, ok := left.(traits.Lister); ok {
		return list.Add(right)
	}
	return withDates(1, arithmetic(apd.BaseContext.Add))(left, right)
}

func sum(list ref.Val) ref.Val {
	var total ref.Val = number(amount.Amount{Number: new(apd.Decimal)})
	for _, item := range items(list) {
		if total = add(total, item); types.IsError(total) {
			break
		}
	}
	return total
}

func changed(change func(result, x *apd.Decimal) *apd.Decimal) func(ref.Val) ref.Val {
	apply := arithmetic(func(result, x, _ *apd.Decimal) (apd.Condition, error) {
		change(result, x)
		return 0, nil
	})
	return func(v ref.Val) ref.Val { return apply(v, v) }
}

// round takes a half away from zero, as invoices do.
func round(result, x, places *apd.Decimal) (apd.Condition, error) {
	n, err := places.Int64()
	if err != nil || n < 0 || n > maxDigits {
		return 0, errors.New("round() takes a whole number of decimal places, such as 2")
	}
	return apd.BaseContext.WithPrecision(3*maxDigits).Quantize(result, x, int32(-n))
}

func size(of ref.Val) ref.Val {
	var n int
	if list, ok := of.(traits.Lister); ok {
		n = int(list.Size().(types.Int))
	} else if v, err := operand(of); err != nil {
		return types.WrapErr(err)
	} else {
		n = utf8.RuneCountInString(v.text)
	}
	return number(amount.Amount{Number: apd.New(int64(n), 0)})
}

func folded(test func(s, part string) bool) func(left, right ref.Val) ref.Val {
	return onValues(func(a, b *value) (ref.Val, error) { return types.Bool(test(texts(a, b))), nil })
}

var matches = onValues(func(a, pattern *value) (ref.Val, error) {
	// A step is charged only once it is done, so one must not be able to take long.
	if len(a.text)/bytesPerStep*len(pattern.text) > maxCost {
		return nil, fmt.Errorf("%s is too long to match against this pattern", a)
	}
	found, err := regexp.MatchString(pattern.text, a.text)
	return types.Bool(found), err
})
