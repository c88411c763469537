// Package expr runs the expressions of the assert rule. They are CEL, with one
// change: every number is an exact decimal, and a field is read as an amount or
// as text according to what it is compared with. Begin with Compile.
package expr

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"

	"github.com/statelock/statelock/internal/policy/amount"
)

// The limits on one expression.
const (
	maxBytes = 4096
	maxDepth = 32
	// maxCost is counted in steps, not in time, so a busy machine changes no verdict.
	maxCost = 250_000
)

// A Field is what a name in an expression stands for.
type Field struct {
	Name string
	// Object is set in place of all else for the request itself, and for a Map.
	Object Object
	// Texts holds the field's value, or its items if it is a list.
	Texts []string
	// Missing says why there is no value.
	Missing error
	// Parse reads one of Texts as an amount.
	Parse func(string) (amount.Amount, error)
	// Numeric is set when the field is declared to hold amounts. With Guessed, the
	// declaration is a whole request's, and the field may be an id that reads as one.
	Numeric, Guessed bool
	// Exact is set when it equals a text only byte for byte.
	Exact bool
	// Date is set when it is known to be one. Locale says how any other would write one.
	Date   bool
	Locale string
}

func (f Field) item(text string) *value {
	return &value{name: f.Name, text: text, parse: f.Parse, numeric: f.Numeric, guessed: f.Guessed, exact: f.Exact, isDay: f.Date, locale: f.Locale}
}

func (f Field) scalar() ref.Val {
	if f.Missing != nil {
		return types.WrapErr(f.Missing)
	} else if f.Object != nil {
		return &value{object: f.Object}
	}
	return f.item(f.Texts[0])
}

func has(value ref.Val) ref.Val {
	if err, failed := value.(error); failed && errors.Is(err, ErrInDoubt) {
		return value
	}
	return types.Bool(!types.IsError(value))
}

// A Program is a checked expression. It is safe for concurrent use.
type Program struct {
	program cel.Program
	// lists says of each field that the expression names whether it is a list.
	lists   map[string]bool
	numbers map[string]ref.Val
	// reached holds the request's fields that are gone through.
	reached map[string]bool
}

// Compile parses and type-checks an expression that must give true or false.
func Compile(source string, shapeOf func(name string) Shape) (*Program, error) {
	if len(source) > maxBytes {
		return nil, fmt.Errorf("it is longer than %d bytes", maxBytes)
	}
	base, err := language()
	if err != nil {
		return nil, err
	}
	tree, issues := base.Parse(source)
	if issues.Err() != nil {
		return nil, firstIssue(issues)
	}
	r := newRewriter(source, tree.NativeRep(), shapeOf)
	if r.rewrite(tree.NativeRep().Expr(), nil); r.err != nil {
		return nil, r.err
	}
	p := &Program{lists: map[string]bool{}, numbers: r.numbers, reached: r.reached}
	var declared []cel.EnvOption
	for name := range r.numbers {
		declared = append(declared, cel.Variable(name, amountType))
	}
	for name := range r.fields {
		kind := fieldType
		if p.lists[name] = shapeOf(name) == List; p.lists[name] {
			kind = cel.ListType(fieldType)
		}
		declared = append(declared, cel.Variable(fieldMark+name, kind), cel.Variable(hasMark+name, cel.BoolType))
	}
	env, err := base.Extend(declared...)
	if err != nil {
		return nil, err
	}
	if tree, issues = env.Check(tree); issues.Err() != nil {
		return nil, firstIssue(issues)
	}
	if !tree.OutputType().IsExactType(cel.BoolType) {
		return nil, fmt.Errorf("it must give true or false, not %s; compare it with something", tree.OutputType())
	}
	p.program, err = env.Program(tree, cel.CostLimit(maxCost), cel.CostTracking(costs{}))
	return p, err
}

// plainWords respells the checker's words for people who have not met CEL.
var plainWords = strings.NewReplacer(
	"found no matching overload for", "cannot use", "applied to", "on", " (in container '')", "",
	"undeclared reference to", "unknown function", "'_", "'", "_'", "'", "'@", "'", "'(", "(", ")'", ")",
)

func firstIssue(issues *cel.Issues) error {
	issue := issues.Errors()[0]
	message := plainWords.Replace(issue.Message)
	if at := issue.Location; at.Line() > 1 {
		return fmt.Errorf("%s, on its line %d", message, at.Line())
	} else if at.Column() >= 0 {
		return fmt.Errorf("%s, at character %d", message, at.Column()+1)
	}
	return errors.New(message)
}

// Fields returns the names of the fields that the expression may read.
func (p *Program) Fields() []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(p.lists)), maps.Keys(p.reached))
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == request && len(p.reached) > 0 })
}

// Holds evaluates the expression. It asks for a field only when it needs it, and once.
func (p *Program) Holds(lookUp func(name string) Field) (bool, error) {
	result, _, err := p.program.Eval(&activation{p, lookUp, map[string]ref.Val{}})
	if _, cancelled := errors.AsType[interpreter.EvalCancelledError](err); cancelled {
		return false, fmt.Errorf("the expression takes more than %d steps on this page", maxCost)
	}
	return err == nil && result == types.True, err
}

// ErrInDoubt marks a missing field that may yet have a value, so that not even has() can speak of it.
var ErrInDoubt = errors.New("")

type activation struct {
	program *Program
	lookUp  func(string) Field
	read    map[string]ref.Val
}

func (*activation) Parent() cel.Activation { return nil }

func (a *activation) ResolveName(variable string) (any, bool) {
	if name, ok := strings.CutPrefix(variable, hasMark); ok {
		return has(a.field(name)), true
	}
	if name, ok := strings.CutPrefix(variable, fieldMark); ok {
		return a.field(name), true
	}
	constant, ok := a.program.numbers[variable]
	return constant, ok
}

func (a *activation) field(name string) ref.Val {
	if a.read[name] != nil {
		return a.read[name]
	}
	f := a.lookUp(name)
	if f.Name = name; f.Missing != nil || !a.program.lists[name] {
		a.read[name] = f.scalar()
		return a.read[name]
	}
	items := make([]ref.Val, len(f.Texts))
	for i, text := range f.Texts {
		items[i] = f.item(text)
	}
	a.read[name] = types.NewRefValList(types.DefaultTypeAdapter, items)
	return a.read[name]
}
