package policy

import (
	"cmp"
	"maps"
	"time"

	"github.com/cockroachdb/apd/v3"
)

// limit holds while a session's matching requests, or the sum of one of their
// fields, stay within Max. With Per it counts those of all the agent's sessions in that time.
type limit struct {
	Sum  string `yaml:"sum"`
	Max  string `yaml:"max,required"`
	Per  string `yaml:"per"`
	Name string `yaml:"name"`

	max     *apd.Decimal
	per     time.Duration
	control string
}

// Usage holds a session's total under each limit. It is never changed in place,
// and the zero Usage is empty.
type Usage struct {
	totals map[*limit]*apd.Decimal
}

func (u Usage) with(r *limit, total *apd.Decimal) Usage {
	totals := make(map[*limit]*apd.Decimal, len(u.totals)+1)
	maps.Copy(totals, u.totals)
	totals[r] = total
	return Usage{totals}
}

func (r *limit) Prepare(s *Setup) {
	s.RequestsOnly()
	if r.Sum != "" {
		s.Field("sum", r.Sum)
	} else if s.options.Has("sum") {
		s.Errorf("sum", `"sum" needs a field; leave it out to count requests`)
	}
	var ok bool
	if r.max, ok = constant(r.Max); !ok || r.max.Sign() < 0 {
		s.Errorf("max", `"max" must be a plain number, 0 or more`)
	}
	if r.per, ok = period(r.Per); !ok && s.options.Has("per") {
		s.Errorf("per", `"per" must be %s`, periodForm)
	} else if !ok && s.options.Has("name") {
		s.Errorf("name", `"name" needs "per", since a limit on one session is not stored`)
	}
	r.control = s.control(r.Name, cmp.Or(r.Sum, "count"))
}

func (r *limit) Check(in *Input) *Failure {
	step := apd.New(1, 0)
	var v Value
	if r.Sum != "" {
		v = in.Field(r.Sum)
		if failure := missing(v); failure != nil {
			return failure
		}
		a, err := v.Amount()
		if err != nil {
			return notAnAmount(v, err)
		}
		// A refund, or a request that the site rejects, must not make room for more.
		if step = a.Number; step.Sign() < 0 {
			return blocked("%s is negative, and cannot count toward a limit", v)
		}
	}
	if r.per > 0 {
		in.claim(Claim{Control: r.control, Amount: step, Max: r.max, Per: r.per}, v)
		return nil
	}
	total := new(apd.Decimal).Set(step)
	if used := in.request.usage.totals[r]; used != nil {
		// The base context does not round.
		if _, err := apd.BaseContext.Add(total, used, step); err != nil {
			return notAnAmount(v, err)
		}
	}
	// It counts even past the limit, in case a reviewer lets it through.
	in.request.usage = in.request.usage.with(r, total)
	switch {
	case total.Cmp(r.max) <= 0:
		return nil
	case r.Sum == "":
		return blocked("this session has reached its limit of %s such requests", r.Max)
	default:
		return blocked("%s would bring this session's total to %s, over the limit of %s", v, total.Text('f'), r.Max)
	}
}
