package expr

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"github.com/cockroachdb/apd/v3"

	"github.com/statelock/statelock/internal/policy/amount"
)

// No identifier can be written with these, so a field may be called "list" or "type".
const (
	fieldMark  = "field:"
	hasMark    = "has:"
	numberMark = "number:"
)

// A rewriter turns a parsed expression into one of this package's language: each
// field becomes one variable, and each number an exact constant.
type rewriter struct {
	source  []rune
	places  *ast.SourceInfo
	factory ast.ExprFactory

	fields  map[string]bool
	numbers map[string]ref.Val
	err     error
}

func newRewriter(source string, tree *ast.AST) *rewriter {
	return &rewriter{source: []rune(source), places: tree.SourceInfo(), factory: ast.NewExprFactory(), fields: map[string]bool{}, numbers: map[string]ref.Val{}}
}

// rewrite changes e in place. Bound lists the variables of the macros around it.
func (r *rewriter) rewrite(e ast.Expr, bound []string) {
	if name, ok := fieldName(e, bound); ok {
		r.variable(e, fieldMark, name)
		return
	}
	switch e.Kind() {
	case ast.LiteralKind:
		r.literal(e)
	case ast.CallKind:
		r.call(e, bound)
	case ast.ListKind:
		for _, item := range e.AsList().Elements() {
			r.rewrite(item, bound)
		}
	case ast.ComprehensionKind:
		loop := e.AsComprehension()
		r.rewrite(loop.IterRange(), bound)
		inner := append(slices.Clone(bound), loop.IterVar(), loop.AccuVar())
		for _, part := range []ast.Expr{loop.AccuInit(), loop.LoopCondition(), loop.LoopStep(), loop.Result()} {
			r.rewrite(part, inner)
		}
	case ast.IdentKind:
	default:
		r.err = errors.New("it may hold fields, numbers, texts and lists, but no maps or objects")
	}
}

func (r *rewriter) variable(e ast.Expr, mark, name string) {
	r.fields[name] = true
	e.SetKindCase(r.factory.NewIdent(e.ID(), mark+name))
}

// fieldName reads total, remembered.total, request.form["a-b"] and request.json.lines[0].sum.
func fieldName(e ast.Expr, bound []string) (string, bool) {
	switch e.Kind() {
	case ast.IdentKind:
		return e.AsIdent(), !slices.Contains(bound, e.AsIdent())
	case ast.SelectKind:
		head, ok := fieldName(e.AsSelect().Operand(), bound)
		return head + "." + e.AsSelect().FieldName(), ok
	case ast.CallKind:
		if call := e.AsCall(); call.FunctionName() == operators.Index && call.Args()[1].Kind() == ast.LiteralKind {
			head, ok := fieldName(call.Args()[0], bound)
			return fmt.Sprint(head, ".", call.Args()[1].AsLiteral().Value()), ok && strings.HasPrefix(head, "request.")
		}
		return "", false
	default:
		return "", false
	}
}

func (r *rewriter) call(e ast.Expr, bound []string) {
	call := e.AsCall()
	args := call.Args()
	switch function := call.FunctionName(); {
	case function == "has" && len(args) == 1 && !call.IsMemberFunction():
		if name, ok := fieldName(args[0], bound); ok {
			r.variable(e, hasMark, name)
		} else {
			r.err = errors.New("has() takes the name of a field")
		}
		return
	case function == operators.Index && args[1].Kind() == ast.LiteralKind:
		args = args[:1] // The one place for a whole number.
	case function == operators.Equals:
		e.SetKindCase(r.factory.NewCall(e.ID(), equals, args...))
	case function == operators.NotEquals:
		e.SetKindCase(r.factory.NewCall(e.ID(), differs, args...))
	case function == "matches" && len(args) == 1:
		// A pattern from the page would be compiled at every action, at a cost that the page sets.
		if pattern, ok := args[0].AsLiteral().(types.String); !ok {
			r.err = errors.New("matches() takes a pattern in quotes")
		} else if _, err := regexp.Compile(string(pattern)); err != nil {
			r.err = err
		}
	}
	if call.IsMemberFunction() {
		r.rewrite(call.Target(), bound)
	}
	for _, arg := range args {
		r.rewrite(arg, bound)
	}
}

var decimalForm = regexp.MustCompile(`[\d.]+([eE][-+]?\d+)?`)

func (r *rewriter) literal(e ast.Expr) {
	var written string
	switch v := e.AsLiteral().(type) {
	case types.Int, types.Uint:
		written = fmt.Sprint(v.Value())
	case types.Double:
		// The parser has rounded it to binary, so it is read again from the source.
		place, _ := r.places.GetOffsetRange(e.ID())
		written = decimalForm.FindString(string(r.source[min(int(place.Start), len(r.source)):]))
		if v < 0 {
			written = "-" + written
		}
		if again, err := strconv.ParseFloat(written, 64); err != nil || again != float64(v) {
			written = ""
		}
	default:
		return
	}
	d, _, err := apd.NewFromString(written)
	if err != nil || tooLong(d) {
		r.err = fmt.Errorf("write each number plainly, in at most %d digits", maxDigits)
		return
	}
	name := fmt.Sprint(numberMark, e.ID())
	r.numbers[name] = number(amount.Amount{Number: d})
	e.SetKindCase(r.factory.NewIdent(e.ID(), name))
}
