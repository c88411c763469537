package policy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/statelock/statelock/internal/policy/amount"
	"github.com/statelock/statelock/internal/policy/expr"
	"github.com/statelock/statelock/internal/policy/params"
)

// An evaluation gives an expression the fields of an input.
type evaluation struct {
	in *Input
	// exact has every text compared byte for byte.
	exact bool
	// read has the values that were found, for a reason.
	read []string
}

// maxShown bounds the values of a request's list that a reason and the evidence get, and maxNoted those of the task, an answer or the memory.
const (
	maxShown = 50
	maxNoted = 500
)

// evaluate reports whether an expression is true, and what it read.
func (in *Input) evaluate(program *expr.Program, exact bool) (holds bool, read []string, err error) {
	e := &evaluation{in: in, exact: exact}
	holds, err = program.Holds(func(name string) expr.Field {
		if name == "request" && in.request != nil {
			return expr.Field{Object: &requestPart{evaluation: e, request: in.request, name: name}}
		}
		if place, ok := in.jsonPlace(name); ok {
			return jsonPart{e, place}.Member("")
		} else if agent := in.scene.agent; agent.shapeOf(name) == expr.Keyed {
			return keyedPart{evaluation: e, of: agent.fieldNamed[strings.TrimPrefix(name, rememberedPrefix)]}.Member("")
		}
		return e.field(in.Field(name))
	})
	return holds, e.read, err
}

func (e *evaluation) describe(v Value) expr.Field {
	f := expr.Field{
		Name: v.Name, Texts: []string{v.Text}, Missing: absence(v), Numeric: v.locale != nil, Guessed: v.strict,
		Exact: e.exact || v.exact, Date: v.isDate, Locale: cmp.Or(v.locale, v.dates).Name(),
	}
	f.Parse = func(text string) (amount.Amount, error) {
		item := v
		item.Text = text
		return item.Amount()
	}
	if v.list {
		f.Texts = strings.Split(v.Text, listSeparator)
	}
	return f
}

// field is describe for a value that a reason should show.
func (e *evaluation) field(v Value) expr.Field {
	f := e.describe(v)
	if v.Text = strings.Join(f.Texts, "; "); f.Missing == nil && len(e.read) < maxShown && !slices.Contains(e.read, v.String()) {
		e.read = append(e.read, v.String())
	}
	return f
}

// noted is field for a value that the input has yet to note.
func (e *evaluation) noted(v Value) expr.Field {
	if len(e.in.fields) < maxNoted {
		e.in.note(v)
	}
	return e.field(v)
}

func absence(v Value) error {
	failure := missing(v)
	if failure == nil {
		return nil
	}
	err := errors.New(strings.TrimPrefix(failure.Reason, blocked("").Reason))
	if v.Problem != "" && !strings.HasSuffix(v.Problem, notInAnswer) && !strings.HasSuffix(v.Problem, notInHTML) {
		return fmt.Errorf("%w%w", err, expr.ErrInDoubt)
	}
	return err
}

// A requestPart is a request, or an item of one of its lists. It is an expr.Object.
type requestPart struct {
	*evaluation
	request *judgedRequest
	// name is its field's. An item also has the source that its list is from, and a dot.
	name, source string
	// lists holds those that have been gone through, since a macro may do so for each item of another.
	lists map[string][]expr.Object
}

func (p *requestPart) Member(path string) expr.Field {
	if p.source == "" {
		return p.field(p.in.Field(p.name + "." + path))
	}
	v := p.request.value(p.source+path, p.in.condition.trigger.request.locale)
	if v.Name = strings.TrimSuffix(p.name+"."+path, "."); len(p.in.fields) < maxShown {
		if p.in.fields = append(p.in.fields, v); v.Found {
			p.in.request.read[v.Name] = v.Text
		}
	}
	return p.field(v)
}

func (p *requestPart) Items(path string) (objects []expr.Object, text bool, err error) {
	source, inner, _ := strings.Cut(p.source+path, ".")
	text = inner != "" && (params.Source(source) == params.Form || params.Source(source) == params.Query)
	if known, ok := p.lists[path]; ok {
		return known, text, nil
	}
	items, found, err := p.request.params.Items(params.Source(source), inner)
	v := Value{Name: p.name + "." + path, Text: fmt.Sprint(len(items), " items"), Found: found}
	if err != nil {
		v.Problem = err.Error()
	}
	if p.source == "" {
		p.in.fields = append(p.in.fields, v)
	}
	if !found {
		return nil, text, absence(v)
	}
	for _, item := range items {
		part := &judgedRequest{params: item.Request, operation: p.request.operation, read: map[string]any{}}
		objects = append(objects, &requestPart{evaluation: p.evaluation, request: part, name: v.Name + "." + item.Key, source: source + "."})
	}
	if p.lists == nil {
		p.lists = map[string][]expr.Object{}
	}
	p.lists[path] = objects
	return objects, text, nil
}
