package expr

import (
	"fmt"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/env"
	"cel.dev/cel-go/common/functions"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"github.com/cockroachdb/apd/v3"
)

// CEL's own == cannot be redefined, and takes a value that it cannot read for unequal.
const (
	equals  = "=="
	differs = "!="
)

// language is CEL's logic, lists and macros, with this package's operators and functions.
var language = sync.OnceValues(func() (*cel.Env, error) {
	kept := &env.LibrarySubset{ExcludeMacros: []string{operators.Has}}
	for _, name := range []string{
		operators.LogicalAnd, operators.LogicalOr, operators.LogicalNot, operators.Conditional,
		operators.NotStrictlyFalse, operators.Index,
	} {
		kept.IncludeFunctions = append(kept.IncludeFunctions, env.NewFunction(name))
	}
	var (
		yesNo   = cel.BoolType
		numeric = []*cel.Type{fieldType, amountType}
		textual = []*cel.Type{fieldType, cel.StringType}
		anyList = cel.ListType(cel.TypeParamType("T"))

		paths      = pairs(one(fieldType), one(cel.StringType))
		amounts    = pairs(numeric, numeric)
		texts      = pairs(textual, textual)
		comparable = append(pairs(numeric, numeric), texts[1:]...)
		equatable  = append([][]*cel.Type{{yesNo, yesNo}, {fieldType, yesNo}, {yesNo, fieldType}}, comparable...)
		members    [][]*cel.Type
		numberList = each(cel.ListType(fieldType), cel.ListType(amountType))
	)
	for _, pair := range comparable {
		members = append(members, []*cel.Type{pair[0], cel.ListType(pair[1])})
		equatable = append(equatable, []*cel.Type{cel.ListType(pair[0]), cel.ListType(pair[1])})
	}
	measured := each(anyList, fieldType, cel.StringType)
	return cel.NewCustomEnv(
		cel.StdLib(cel.StdLibSubset(kept)), cel.HomogeneousAggregateLiterals(), cel.ParserRecursionLimit(maxDepth),

		define(equals, binary(equal), global(yesNo, equatable)),
		define(differs, binary(unequal), global(yesNo, equatable)),
		define(operators.In, binary(among), global(yesNo, members)),
		define(operators.Less, binary(ordered(-1)), global(yesNo, amounts)),
		define(operators.LessEquals, binary(ordered(-1, 0)), global(yesNo, amounts)),
		define(operators.Greater, binary(ordered(1)), global(yesNo, amounts)),
		define(operators.GreaterEquals, binary(ordered(0, 1)), global(yesNo, amounts)),

		define(operators.Add, binary(add), global(amountType, amounts), global(anyList, pairs(one(anyList), one(anyList)))),
		define(operators.Subtract, binary(withDates(-1, arithmetic(apd.BaseContext.Sub))), global(amountType, amounts)),
		define(operators.Multiply, binary(arithmetic(apd.BaseContext.Mul)), global(amountType, amounts)),
		define(operators.Divide, binary(arithmetic(apd.BaseContext.WithPrecision(50).Quo)), global(amountType, amounts)),
		define(operators.Negate, unary(changed((*apd.Decimal).Neg)), global(amountType, each(numeric...))),
		define("abs", unary(changed((*apd.Decimal).Abs)), global(amountType, each(numeric...))),
		define("amount", unary(changed((*apd.Decimal).Set)), global(amountType, each(textual...))),
		define("date", unary(toDate), global(fieldType, each(textual...))),
		define("round", binary(arithmetic(round)), global(amountType, pairs(numeric, one(amountType)))),
		define("sum", unary(sum), global(amountType, numberList)),

		define(memberOf, binary(onObject(readMember)), global(fieldType, paths)),
		define(hasMember, binary(onObject(readHas)), global(yesNo, paths)),
		define(itemsOf, binary(onObject(readItems)), global(cel.ListType(fieldType), paths)),
		define(entryOf, binary(readEntry), global(fieldType, pairs(one(fieldType), append(one(amountType), textual...)))),
		define(sizeOf, binary(sized), global(amountType, paths)),

		define("size", unary(size), global(amountType, measured), member(amountType, measured)),
		define("contains", binary(folded(strings.Contains)), member(yesNo, texts)),
		define("startsWith", binary(folded(strings.HasPrefix)), member(yesNo, texts)),
		define("endsWith", binary(folded(strings.HasSuffix)), member(yesNo, texts)),
		define("matches", binary(matches), member(yesNo, pairs(textual, one(cel.StringType)))),
	)
})

func one(t *cel.Type) []*cel.Type { return []*cel.Type{t} }

func each(kinds ...*cel.Type) (signatures [][]*cel.Type) {
	for _, t := range kinds {
		signatures = append(signatures, one(t))
	}
	return signatures
}

func pairs(left, right []*cel.Type) (signatures [][]*cel.Type) {
	for _, l := range left {
		for _, r := range right {
			signatures = append(signatures, []*cel.Type{l, r})
		}
	}
	return signatures
}

// A form is one way to call a function, with each list of arguments that it takes.
type form struct {
	overload   func(string, []*cel.Type, *cel.Type, ...cel.OverloadOpt) cel.FunctionOpt
	result     *cel.Type
	signatures [][]*cel.Type
}

func global(result *cel.Type, s [][]*cel.Type) form { return form{cel.Overload, result, s} }
func member(result *cel.Type, s [][]*cel.Type) form { return form{cel.MemberOverload, result, s} }

func unary(f functions.UnaryOp) cel.FunctionOpt   { return cel.SingletonUnaryBinding(f) }
func binary(f functions.BinaryOp) cel.FunctionOpt { return cel.SingletonBinaryBinding(f) }

func define(name string, body cel.FunctionOpt, forms ...form) cel.EnvOption {
	options := []cel.FunctionOpt{body}
	for _, f := range forms {
		for _, args := range f.signatures {
			options = append(options, f.overload(fmt.Sprint(name, "/", len(options)), args, f.result))
		}
	}
	return cel.Function(name, options...)
}

// costs charges a call for the items and the text that it goes through.
type costs struct{}

func (costs) CallCost(function, _ string, args []ref.Val, result ref.Val) *uint64 {
	steps := uint64(1)
	if list, ok := result.(traits.Lister); ok && function == itemsOf {
		steps += uint64(list.Size().(types.Int))
	}
	for _, arg := range args {
		if list, ok := arg.(traits.Lister); ok && (function == operators.In || function == "sum" || function == equals || function == differs) {
			for _, item := range items(list) {
				steps += 1 + weight(item)
			}
		}
		steps += weight(arg)
	}
	if function == "matches" {
		steps *= 1 + weight(args[1])*bytesPerStep
		steps += 20 // For compiling the pattern.
	}
	return &steps
}

const bytesPerStep = 64

func weight(v ref.Val) uint64 {
	switch v := v.(type) {
	case *value:
		return uint64(len(v.text) / bytesPerStep)
	case types.String:
		return uint64(len(v) / bytesPerStep)
	default:
		return 0
	}
}
