package policy

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/cockroachdb/apd/v3"
)

// A Claim is a part of a verdict that rests on what the agent did before. The caller
// makes a [Reservation] of it, and passes a refusal to [Verdict.Refusing].
type Claim struct {
	// Rule is limit or unique, and Control names the count or the set of values.
	Rule, Control string
	// Text is the field's value as written. Under unique it has been used if it shares one of three forms with an earlier
	// value: Key is the same for 42 and 42.00, Letters for 2024-001 and 2024001, and Parts for 2024-001 and 2024/1.
	Text, Key, Letters, Parts string
	// Under a limit, Amount must keep the total for Key within Max: that of at most the last Per, or else of the session.
	Amount, Max *apd.Decimal
	Per         time.Duration

	// call tells apart those of the calls of one request, each of which counts.
	call int
	// calendar is day or month for a limit that goes by those, and by says in words what its Key is.
	calendar, by string

	condition *condition
	value     Value
	evidence  map[string]any
}

// ID is equal for two claims that one rule makes on the same value.
func (c Claim) ID() string {
	return fmt.Sprintf("%q %q %q %v %v %v %s %d", c.Rule, c.Control, c.Key, c.Amount, c.Max, c.Per, c.calendar, c.call)
}

// OfSession reports whether the claim counts only within its session.
func (c Claim) OfSession() bool { return c.Amount != nil && c.Per == 0 }

// waivedBy reports whether one of the objections is the refusal of this claim, at this total or more.
func (c Claim) waivedBy(approved []Objection, total *apd.Decimal) bool {
	return slices.ContainsFunc(approved, func(o Objection) bool {
		return o.claim == c.ID() && o.condition == c.condition && o.reaches(total)
	})
}

func (in *Input) claim(c Claim, v Value) {
	c.Rule, c.Text, c.condition, c.value, c.evidence = in.condition.name, v.Text, in.condition, v, in.evidence()
	if n := utf8.RuneCountInString(c.Text); n > 200 {
		c.Text = fmt.Sprintf("(%d characters)", n)
	}
	if in.request != nil {
		c.call = in.request.call
	}
	in.scene.claims = append(in.scene.claims, c)
}

// Refusing returns v after some of its claims have been refused.
func (v Verdict) Refusing(refusals ...Refusal) Verdict {
	for _, r := range refusals {
		if !v.Allowed && len(v.Objections) == 0 {
			break
		}
		c, objection := r.Claim.condition, r.objection()
		if c.approvals > 0 {
			v = v.objecting(objection)
			continue
		}
		block := c.block(objection.Reason, objection.Evidence)
		block.Parameters, block.Summary, block.Remembered = v.Parameters, v.Summary, v.Remembered
		return block
	}
	return v
}

func (r Refusal) objection() Objection {
	c := r.Claim.condition
	o := Objection{
		PolicyID: c.policy.id, Rule: c.name, Evidence: r.Claim.evidence, Approvals: c.approvals, Approvers: c.approvers, condition: c, claim: r.Claim.ID(),
		Reason: blocked("%s has been used before; an operator can release it with `statelock controls`", r.Claim.value).Reason,
	}
	if l, ok := c.rule.(*limit); ok {
		l.explain(&o, r)
	}
	return o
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
