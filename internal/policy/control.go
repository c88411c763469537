package policy

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/statelock/statelock/internal/yamlfile"
)

// A Control is a total or a set of used values that outlives sessions.
type Control struct {
	// Rule is limit or unique.
	AgentID, Rule, Name string
	// Per is the longest period of a limit's rules.
	Per time.Duration
	// Rules holds the place of each rule that counts under it.
	Rules []yamlfile.Pos
	// InShadow holds the names that it has while those rules' policies have mode: shadow.
	InShadow []string
}

// Controls lists those of the enforced policies.
func (s *Set) Controls() (controls []Control) {
	for _, id := range s.AgentIDs() {
		first := len(controls)
		for _, c := range s.agents[id].conditions() {
			next := Control{AgentID: id, Rule: c.name}
			if r, ok := c.rule.(*unique); ok {
				next.Name = r.control
			} else if r, ok := c.rule.(*limit); ok && r.per > 0 {
				next.Name, next.Per = r.control, r.per
			} else {
				continue
			}
			i := slices.IndexFunc(controls[first:], func(c Control) bool { return c.Rule == next.Rule && c.Name == next.Name })
			if i < 0 {
				i, controls = len(controls)-first, append(controls, next)
			}
			shared := &controls[first+i]
			shared.Per, shared.Rules = max(shared.Per, next.Per), append(shared.Rules, c.entry.Pos)
			shared.InShadow = append(shared.InShadow, inShadow(c.policy, next.Name))
		}
	}
	return controls
}

var (
	// madeName is the form of a control's default name, which a rule may give to go on with those counts.
	madeName   = regexp.MustCompile(`^\S.* on \S`)
	shadowName = regexp.MustCompile(`^shadow \S+: `)
)

func inShadow(p *policy, control string) string { return "shadow " + p.id + ": " + control }

// IsShadowControl reports whether a control's name is one of a policy with mode: shadow.
func IsShadowControl(name string) bool { return shadowName.MatchString(name) }

// control returns the name under which the store keeps a rule's state. By default it is
// made of what the rule counts, so that moving the rule or changing its maximum resets nothing.
func (s *Setup) control(name, field string) string {
	if s.options.Has("name") && (!nameForm.MatchString(strings.ReplaceAll(name, "-", "_")) && !madeName.MatchString(name) || IsShadowControl(name)) {
		s.Errorf("name", "\"name\" has letters, digits, _ and -, and does not start with a digit; or it is a control from `statelock controls list`")
	}
	t := s.condition.trigger
	on := slices.Concat(t.keys, t.selectors)
	for _, phrase := range slices.Concat(t.clickText, t.exactText) {
		on = append(on, phrase.Folded)
	}
	if t.request != nil {
		on = slices.Concat(t.request.methods, []string{t.request.written})
		for _, op := range t.request.operations {
			on = append(on, op.countedAs()...)
		}
	}
	slices.Sort(on)
	name = cmp.Or(name, field+" on "+cmp.Or(strings.TrimSpace(strings.Join(on, " ")), "any request"))
	// A trial must not use up what an enforced rule counts.
	if p := s.condition.policy; p.shadow && !s.loader.enforceAll {
		return inShadow(p, name)
	}
	return name
}
