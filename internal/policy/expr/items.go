package expr

import (
	"errors"
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"github.com/cockroachdb/apd/v3"

	"github.com/statelock/statelock/internal/policy/amount"
)

// A request's shape is not known when an expression is compiled. So where one is gone through, and
// for the members of its items, a call to one of these stands in place of a variable. Each takes an object and a path.
const (
	memberOf  = "member of"
	hasMember = "has member"
	itemsOf   = "items of"
	sizeOf    = "size of"
)

// request is the field whose members are the request's parameters.
const request = "request"

// An Object is a request, or an item of one of its lists.
type Object interface {
	// Member returns the value at a path. The empty path is the item itself.
	Member(path string) Field
	// Items returns those of the list at a path. text is set if it could also be taken for one text.
	Items(path string) (items []Object, text bool, err error)
}

// reach makes e a call to one of those functions, if it is a member of an item or an entry of a Map.
// With inRequest set, it may also be a request's field or a Map itself.
func (r *rewriter) reach(e, field ast.Expr, function string, bound []string, inRequest bool) bool {
	if r.isEntry(field, bound) || inRequest && r.isNested(field, bound) {
		e.SetKindCase(r.factory.NewCall(e.ID(), function, r.nested(field, bound), r.text("")))
		return true
	}
	name, ok := dottedName(field, bound)
	root, path, _ := strings.Cut(name, ".")
	switch {
	case !ok || path == "":
		return false
	case slices.Contains(bound, root):
	case root == request && inRequest:
		r.reached[name], r.fields[request], root = true, true, fieldMark+request
	default:
		return false
	}
	r.lastID += 2
	e.SetKindCase(r.factory.NewCall(e.ID(), function, r.factory.NewIdent(r.lastID-1, root), r.factory.NewLiteral(r.lastID, types.String(path))))
	return true
}

// list rewrites what stands where a list must.
func (r *rewriter) list(e ast.Expr, bound []string) {
	if !r.reach(e, e, itemsOf, bound, true) {
		r.rewrite(e, bound)
	}
}

func onObject(f func(o Object, path string) ref.Val) func(left, right ref.Val) ref.Val {
	return func(left, right ref.Val) ref.Val {
		v, ok := left.(*value)
		if !ok || v.object == nil {
			return types.WrapErr(errors.New("it takes one value for a list, or for something with members"))
		}
		return f(v.object, string(right.(types.String)))
	}
}

func readMember(o Object, path string) ref.Val { return o.Member(path).scalar() }

func readHas(o Object, path string) ref.Val { return has(readMember(o, path)) }

func readItems(o Object, path string) ref.Val {
	objects, _, err := o.Items(path)
	if err != nil {
		return types.WrapErr(err)
	}
	values := make([]ref.Val, len(objects))
	for i, item := range objects {
		values[i] = &value{object: item}
	}
	return types.NewRefValList(types.DefaultTypeAdapter, values)
}

// sized lets size() take one value too, since a Nested field may turn out to be that.
func sized(of, path ref.Val) ref.Val {
	if v, ok := of.(*value); ok && v.object == nil {
		return size(v)
	}
	return onObject(readSize)(of, path)
}

func readSize(o Object, path string) ref.Val {
	if objects, text, err := o.Items(path); err == nil && !text {
		return number(amount.Amount{Number: apd.New(int64(len(objects)), 0)})
	}
	member := readMember(o, path)
	if types.IsError(member) {
		return member
	}
	return size(member)
}
