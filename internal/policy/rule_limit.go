package policy

import (
	"maps"

	"github.com/cockroachdb/apd/v3"
)

// limit holds while a session's matching requests, or the sum of one of their
// fields, stay within Max.
type limit struct {
	Sum string `yaml:"sum"`
	Max string `yaml:"max,required"`

	max *apd.Decimal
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
	total := new(apd.Decimal).Set(step)
	if used := in.request.usage.totals[r]; used != nil {
		// The base context does not round.
		if _, err := apd.BaseContext.Add(total, used, step); err != nil {
			return notAnAmount(v, err)
		}
	}
	switch {
	case total.Cmp(r.max) <= 0:
		in.request.usage = in.request.usage.with(r, total)
		return nil
	case r.Sum == "":
		return blocked("this session has reached its limit of %s such requests", r.Max)
	default:
		return blocked("%s would bring this session's total to %s, over the limit of %s", v, total.Text('f'), r.Max)
	}
}
