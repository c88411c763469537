package policy

import (
	"cmp"
	"strings"
	"time"

	"github.com/cockroachdb/apd/v3"
)

// limit holds while the matching requests, or the sum of one of their fields, stay
// within Max. It counts those of all the agent's sessions in the time or the calendar's period Per, or those of one session.
type limit struct {
	Sum  string `yaml:"sum"`
	Max  string `yaml:"max,required"`
	Per  string `yaml:"per"`
	Name string `yaml:"name"`
	// By gives each value of a field, such as each payee, a total of its own.
	By       string `yaml:"by"`
	TimeZone string `yaml:"time_zone"`

	max     *apd.Decimal
	per     time.Duration
	control string
}

func (r *limit) Prepare(s *Setup) {
	s.RequestsOnly()
	s.PreOnly()
	if r.Sum != "" {
		s.Field("sum", r.Sum)
	} else if s.options.Has("sum") {
		s.Errorf("sum", `"sum" needs a field; leave it out to count requests`)
	}
	var ok bool
	if r.max, ok = constant(r.Max); !ok || r.max.Sign() < 0 {
		s.Errorf("max", `"max" must be a plain number, 0 or more`)
	}
	switch r.per, ok = period(r.Per); {
	case longest[r.Per] > 0:
		r.per = longest[r.Per]
		s.timeZone(r.TimeZone, "per: "+r.Per)
	case s.options.Has("time_zone"):
		s.Errorf("time_zone", `"time_zone" needs per: day or per: month`)
	case ok:
	case !s.options.Has("per") && !s.loader.recorded:
		s.Errorf("", `limit needs "per": add per: 24h for a total over all of the agent's sessions in that time, `+
			`or per: session for one that the agent resets by reconnecting`)
	case s.options.Has("per") && r.Per != "session":
		s.Errorf("per", `"per" must be session, day, month, or %s`, periodForm)
	case s.options.Has("name"):
		s.Errorf("name", `"name" needs a time in "per", since a limit on one session is not stored`)
	}
	r.control = s.control(r.Name, cmp.Or(r.Sum, "count"))
	// Totals by a field cannot go on from one total, nor the other way round, so they never share a control.
	switch keyed := strings.Contains(r.control, " by "); {
	case s.options.Has("by"):
		if s.Identifier("by", r.By); !keyed {
			r.control += " by " + r.By
		}
	case keyed && r.Name != "":
		s.Errorf("name", `these counts are by a field, so the rule needs "by"`)
	}
}

// longest holds the most time that a calendar's periods take, with a change of the clocks.
var longest = map[string]time.Duration{"day": 26 * time.Hour, "month": (31*24 + 2) * time.Hour}

// since returns the moment after which an amount counts.
func (c Claim) since(now time.Time) time.Time {
	if c.OfSession() {
		return time.Time{}
	} else if c.calendar == "" {
		return now.Add(-c.Per)
	}
	zone := c.condition.zone
	year, month, day := now.In(zone).Date()
	if c.calendar == "month" {
		day = 1
	}
	start := time.Date(year, month, day, 0, 0, 0, 0, zone)
	// Where the clocks skip midnight, the day begins as they change.
	if start.Day() != day {
		_, start = start.ZoneBounds()
	}
	// Stores keep microseconds.
	return start.Add(-time.Microsecond)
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
	claim := Claim{Control: r.control, Amount: step, Max: r.max, Per: r.per}
	if longest[r.Per] > 0 {
		claim.calendar = r.Per
	}
	if r.By != "" {
		by := in.Field(r.By)
		id, failure := identify(by)
		if failure != nil {
			return failure
		}
		claim.Key, claim.by = id.letters, " for "+by.String()
	}
	in.claim(claim, v)
	return nil
}

// explain says why a claim was refused. An approval holds only up to a total that the reviewer is told.
func (r *limit) explain(o *Objection, refusal Refusal) {
	total, who, when := refusal.Total.Text('f'), "session", refusal.Claim.by
	if r.per > 0 {
		who, when = "agent", when+cmp.Or(map[string]string{"day": " today", "month": " this month"}[r.Per], " in "+r.Per)
		o.Comparison = &Comparison{Operand{"total" + when, &total}, "<=", Operand{Value: &r.Max}}
	}
	if r.per > 0 || r.Sum != "" {
		o.total = refusal.Total
	}
	if r.Sum == "" {
		o.Reason = blocked("this %s has reached its limit of %s such requests%s", who, r.Max, when).Reason
	} else {
		o.Reason = blocked("%s would bring this %s's total%s to %s, over the limit of %s", refusal.Claim.value, who, when, total, r.Max).Reason
	}
}
