package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/cockroachdb/apd/v3"
)

// A Claim is a part of a verdict that rests on the agent's other sessions. The
// caller reserves it in the store, and passes a refusal to [Verdict.Refusing].
type Claim struct {
	// Rule is limit or unique, and Control names the count or the set of values.
	Rule, Control string
	// Text is the field's value as written, and Key its form without case, spaces or punctuation.
	Text, Key string
	// Under a limit, Amount must keep the total of the last Per within Max.
	Amount, Max *apd.Decimal
	Per         time.Duration

	condition *condition
	value     Value
	evidence  map[string]any
}

// ID is equal for two claims that one rule makes on the same value.
func (c Claim) ID() string {
	return fmt.Sprintf("%q %q %q %v %v %v", c.Rule, c.Control, c.Key, c.Amount, c.Max, c.Per)
}

// WaivedBy reports whether one of the objections is the refusal of this claim, at this total or more.
func (c Claim) WaivedBy(approved []Objection, total *apd.Decimal) bool {
	return slices.ContainsFunc(approved, func(o Objection) bool {
		return o.claim == c.ID() && o.condition == c.condition && o.reaches(total)
	})
}

func (in *Input) claim(c Claim, v Value) {
	c.Rule, c.Text, c.condition, c.value, c.evidence = in.condition.name, v.Text, in.condition, v, in.evidence()
	if n := utf8.RuneCountInString(c.Text); n > 200 {
		c.Text = fmt.Sprintf("(%d characters)", n)
	}
	in.scene.claims = append(in.scene.claims, c)
}

// Refusing returns v after the store has refused one of its claims. Total is
// what the claim would have brought a limit to.
func (v Verdict) Refusing(c Claim, total *apd.Decimal) Verdict {
	if !v.Allowed && len(v.Objections) == 0 {
		return v
	}
	failure := blocked("%s has been used before; an operator can release it with `statelock controls`", c.value)
	var comparison *Comparison
	if r, ok := c.condition.rule.(*limit); ok {
		comparison = &Comparison{Operand{"total in " + r.Per, new(total.Text('f'))}, "<=", Operand{Value: &r.Max}}
		if failure = blocked("this agent has reached its limit of %s such requests in %s", r.Max, r.Per); r.Sum != "" {
			failure = blocked("%s would bring this agent's total in %s to %s, over the limit of %s", c.value, r.Per, total.Text('f'), r.Max)
		}
	}
	block := c.condition.block(failure.Reason, c.evidence)
	block.Parameters = v.Parameters
	if c.condition.approvals == 0 {
		return block
	}
	return v.objecting(Objection{
		PolicyID: block.PolicyID, Rule: block.Rule, Reason: block.Reason, Evidence: block.Evidence,
		Comparison: comparison, Approvals: c.condition.approvals, condition: c.condition, claim: c.ID(), total: total,
	})
}

// control returns the name under which the store keeps a rule's state. By default it is
// made of what the rule counts, so that moving the rule or changing its maximum resets nothing.
func (s *Setup) control(name, field string) string {
	if s.options.Has("name") && !nameForm.MatchString(strings.ReplaceAll(name, "-", "_")) {
		s.Errorf("name", `"name" has letters, digits, _ and -, and does not start with a digit`)
	}
	t := s.condition.trigger
	on := slices.Clone(t.keys)
	for _, phrase := range t.clickText {
		on = append(on, phrase.Folded)
	}
	if t.request != nil {
		on = slices.Concat(t.request.methods, []string{t.request.written})
	}
	slices.Sort(on)
	name = cmp.Or(name, field+" on "+cmp.Or(strings.TrimSpace(strings.Join(on, " ")), "any request"))
	// A trial must not use up what an enforced rule counts.
	if p := s.condition.policy; p.shadow && !s.loader.enforceAll {
		return "shadow " + p.id + ": " + name
	}
	return name
}

// MaxPeriod is the longest that per and max_age may be.
const MaxPeriod = 366 * 24 * time.Hour

const periodForm = "a time from 1s to 366d with its unit, such as 90s, 15m, 24h or 7d"

func period(text string) (time.Duration, bool) {
	d, err := time.ParseDuration(text)
	if days, ok := strings.CutSuffix(text, "d"); ok {
		var n uint64
		n, err = strconv.ParseUint(days, 10, 16)
		d = time.Duration(n) * 24 * time.Hour
	}
	return d, err == nil && d >= time.Second && d <= MaxPeriod
}
