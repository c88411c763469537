package policy

import (
	"strings"

	"github.com/statelock/statelock/internal/policy/expr"
)

// assert holds when its expression is true.
type assert struct {
	Expr    string `yaml:"expr,required"`
	Message string `yaml:"message"`
	// TimeZone says which day today is.
	TimeZone string `yaml:"time_zone"`

	program *expr.Program
}

func (r *assert) Prepare(s *Setup) {
	recorded := s.loader.recorded
	// Which fields are lists is known once all the agent's policies are read.
	s.loader.later = append(s.loader.later, func() {
		var err error
		if r.program, err = expr.Compile(r.Expr, s.agent.shapeOf); err != nil {
			s.Errorf("expr", "invalid expression: %v", err)
			return
		}
		dated := false
		for _, name := range r.program.Fields() {
			// In a record's copy of a policy, it may be a page's markup.
			if name == today && s.agent.fieldNamed[today] == nil && (!recorded || r.TimeZone != "") {
				dated = true
				s.timeZone(r.TimeZone, today)
			} else {
				s.fieldOrList("expr", name)
			}
		}
		if r.TimeZone != "" && !dated {
			s.Errorf("time_zone", `"time_zone" is for an expression that reads today, where no field has that name`)
		}
	})
}

func (r *assert) Check(in *Input) *Failure {
	holds, read, err := in.evaluate(r.program, false)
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
