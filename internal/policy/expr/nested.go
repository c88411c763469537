package expr

import (
	"errors"
	"slices"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

// A Shape is what a field is known to hold when an expression is compiled.
type Shape int

// The shapes.
const (
	Single Shape = iota
	List
	// Nested is JSON: one value, a list or a map. The last two come as a [Map].
	Nested
	// Keyed is always a Map.
	Keyed
)

// A Map is an Object whose entries an expression may choose, as in task.invoices[number].
type Map interface {
	Object
	// Entry returns the one under a key or an index. If there is none, its members are missing.
	Entry(key string) Map
}

const entryOf = "entry of"

// isEntry reports whether e is such a choice, or a member of one.
func (r *rewriter) isEntry(e ast.Expr, bound []string) bool {
	switch {
	case e.Kind() == ast.SelectKind:
		return r.isEntry(e.AsSelect().Operand(), bound)
	case e.Kind() == ast.CallKind && e.AsCall().FunctionName() == operators.Index:
		holder := e.AsCall().Args()[0]
		return r.isNested(holder, bound) || holder.Kind() == ast.IdentKind && slices.Contains(bound, holder.AsIdent()) && e.AsCall().Args()[1].Kind() != ast.LiteralKind
	}
	return false
}

func (r *rewriter) isNested(e ast.Expr, bound []string) bool {
	name, isField := fieldName(e, bound)
	return isField && r.shapeOf(name) >= Nested || r.isEntry(e, bound)
}

func (r *rewriter) isKeyed(e ast.Expr, bound []string) bool {
	name, isField := fieldName(e, bound)
	return isField && r.shapeOf(name) == Keyed
}

// nested returns what gives the Map, or the value, that e stands for.
func (r *rewriter) nested(e ast.Expr, bound []string) ast.Expr {
	if name, ok := dottedName(e, bound); ok {
		r.lastID++
		if slices.Contains(bound, name) {
			return r.factory.NewIdent(r.lastID, name)
		}
		r.fields[name] = true
		return r.factory.NewIdent(r.lastID, fieldMark+name)
	}
	var holder, key ast.Expr
	if e.Kind() == ast.SelectKind {
		holder, key = e.AsSelect().Operand(), r.text(e.AsSelect().FieldName())
	} else {
		holder, key = e.AsCall().Args()[0], e.AsCall().Args()[1]
		r.rewrite(key, bound)
	}
	holder = r.nested(holder, bound)
	r.lastID++
	return r.factory.NewCall(r.lastID, entryOf, holder, key)
}

func (r *rewriter) text(s string) ast.Expr {
	r.lastID++
	return r.factory.NewLiteral(r.lastID, types.String(s))
}

func readEntry(holder, key ref.Val) ref.Val {
	k, err := operand(key)
	if err != nil {
		return types.WrapErr(err)
	}
	text := k.text
	if k.isNumber() {
		text = k.sum.Number.Text('f')
	}
	if v, ok := holder.(*value); ok {
		if m, ok := v.object.(Map); ok {
			return &value{object: m.Entry(text)}
		}
	}
	return types.WrapErr(errors.New("only a list or a map of the task's or of an answer's, and a field with \"by\", can be looked up by a key"))
}
