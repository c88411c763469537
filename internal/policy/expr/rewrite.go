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
	shapeOf func(name string) Shape

	fields, reached map[string]bool
	lastID          int64
	numbers         map[string]ref.Val
	err             error
}

func newRewriter(source string, tree *ast.AST, shapeOf func(string) Shape) *rewriter {
	return &rewriter{
		source: []rune(source), places: tree.SourceInfo(), factory: ast.NewExprFactory(), lastID: ast.MaxID(tree), shapeOf: shapeOf,
		fields: map[string]bool{}, reached: map[string]bool{}, numbers: map[string]ref.Val{},
	}
}

// rewrite changes e in place. Bound lists the variables of the macros around it.
func (r *rewriter) rewrite(e ast.Expr, bound []string) {
	if name, ok := fieldName(e, bound); ok {
		if r.variable(e, fieldMark, name); r.shapeOf(name) == Keyed {
			r.err = fmt.Errorf("%s has a value for each key; write %[1]s[KEY]", name)
		}
		return
	} else if r.reach(e, e, memberOf, bound, false) {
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
		r.list(loop.IterRange(), bound)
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
	name, ok := dottedName(e, bound)
	root, _, _ := strings.Cut(name, ".")
	return name, ok && !slices.Contains(bound, root)
}

// dottedName also reads a macro's variable, and its members.
func dottedName(e ast.Expr, bound []string) (string, bool) {
	switch e.Kind() {
	case ast.IdentKind:
		return e.AsIdent(), true
	case ast.SelectKind:
		head, ok := dottedName(e.AsSelect().Operand(), bound)
		return head + "." + e.AsSelect().FieldName(), ok
	case ast.CallKind:
		if call := e.AsCall(); call.FunctionName() == operators.Index && call.Args()[1].Kind() == ast.LiteralKind {
			head, ok := dottedName(call.Args()[0], bound)
			root, _, _ := strings.Cut(head, ".")
			return fmt.Sprint(head, ".", call.Args()[1].AsLiteral().Value()), ok && (strings.HasPrefix(head, "request.") || slices.Contains(bound, root))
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
		} else if !r.reach(e, args[0], hasMember, bound, false) {
			r.err = errors.New("has() takes the name of a field")
		}
		return
	case function == "size" && len(args) == 1 && !call.IsMemberFunction() && r.reach(e, args[0], sizeOf, bound, true),
		function == "size" && len(args) == 0 && call.IsMemberFunction() && r.reach(e, call.Target(), sizeOf, bound, true):
		return
	case function == operators.In && r.isKeyed(args[1], bound):
		// As has(map[key]), it fails on an entry that could not be read.
		r.lastID++
		r.reach(e, r.factory.NewCall(r.lastID, operators.Index, args[1], args[0]), hasMember, bound, false)
		return
	case function == "sum" && len(args) == 1, function == operators.In:
		r.list(args[len(args)-1], bound)
		args = args[:len(args)-1]
	case function == operators.Index && args[1].Kind() == ast.LiteralKind:
		args = args[:1] // The one place for a whole number.
	case function == operators.Equals, function == operators.NotEquals:
		e.SetKindCase(r.factory.NewCall(e.ID(), map[string]string{operators.Equals: equals, operators.NotEquals: differs}[function], args...))
		if args[0].Kind() == ast.ListKind || args[1].Kind() == ast.ListKind {
			r.list(args[0], bound)
			r.list(args[1], bound)
			return
		}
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
