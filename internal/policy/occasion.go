package policy

import (
	"time"
	_ "time/tzdata" // A container may have no zones of its own.

	"github.com/statelock/statelock/internal/policy/date"
)

// An Occasion is what rules are told beside the page and the request. The time is among it, so that deciding stays pure.
type Occasion struct {
	Task *Task
	Now  time.Time
}

// On returns the agent's policies as they decide on an occasion.
func (a *Agent) On(o Occasion) *Agent {
	on := *a.Latest()
	on.occasion = o
	return &on
}

// On returns the checks as they decide on an occasion.
func (c *Checks) On(o Occasion) *Checks {
	on := *c
	on.agent = c.agent.On(o)
	return &on
}

// today is the name of the day's date in an expression.
const today = "today"

// timeZone reads a rule's option of that name. what says what needs it.
func (s *Setup) timeZone(name, what string) {
	zone, err := time.LoadLocation(name)
	if name == "" {
		s.Errorf("", "%s needs the rule's \"time_zone\"; add one such as time_zone: America/New_York, or time_zone: UTC", what)
	} else if err != nil || name == "Local" {
		s.Errorf("time_zone", "unknown time zone %q; write one such as Europe/Berlin, America/New_York or UTC", name)
	}
	s.condition.zone = zone
}

func (in *Input) today() Value {
	return Value{Text: date.Of(in.scene.agent.occasion.Now.In(in.condition.zone)).String(), Found: true, isDate: true}
}
