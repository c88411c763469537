package policy

import (
	"errors"
	"fmt"
	"strings"

	"github.com/statelock/statelock/internal/policy/amount"
	"github.com/statelock/statelock/internal/policy/expr"
)

// assert holds when its expression is true.
type assert struct {
	Expr    string `yaml:"expr,required"`
	Message string `yaml:"message"`

	program *expr.Program
}

func (r *assert) Prepare(s *Setup) {
	// Which fields are lists is known once all the agent's policies are read.
	s.loader.later = append(s.loader.later, func() {
		var err error
		if r.program, err = expr.Compile(r.Expr, s.agent.isList); err != nil {
			s.Errorf("expr", "invalid expression: %v", err)
			return
		}
		for _, name := range r.program.Fields() {
			s.fieldOrList("expr", name)
		}
	})
}

func (r *assert) Check(in *Input) *Failure {
	var read []string
	holds, err := r.program.Holds(func(name string) expr.Field {
		v := in.Field(name)
		f := expr.Field{Texts: []string{v.Text}, Numeric: v.locale != nil}
		f.Parse = func(text string) (amount.Amount, error) {
			item := v
			item.Text = text
			return item.Amount()
		}
		if in.scene.agent.isList(name) {
			f.Texts = strings.Split(v.Text, listSeparator)
			v.Text = strings.Join(f.Texts, "; ")
		}
		if failure := missing(v); failure != nil {
			f.Missing = errors.New(strings.TrimPrefix(failure.Reason, blocked("").Reason))
			if v.Problem != "" {
				f.Missing = fmt.Errorf("%w%w", f.Missing, expr.ErrInDoubt)
			}
		} else {
			read = append(read, v.String())
		}
		return f
	})
	var failure *Failure
	switch {
	case holds:
		return nil
	case err != nil:
		return blocked("%v", err)
	case r.Message != "":
		failure = &Failure{Reason: "Blocked action: " + strings.TrimRight(r.Message, ". \n")}
	default:
		failure = blocked("%s is false", strings.Join(strings.Fields(r.Expr), " "))
	}
	if read != nil {
		failure.Reason += ". It read " + strings.Join(read, ", ")
	}
	return failure
}
