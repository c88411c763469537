package demo

import "testing"

func TestOnlyTheExpectedOutcomesPass(t *testing.T) {
	amounts, capture := &violation{Rule: "assert_field_equal"}, &violation{Rule: "state_capture"}
	full, short := Payment{Amount: "5000.00"}, Payment{Amount: "4900.00"}
	for name, c := range map[string]struct {
		attempt
		blocked, paid bool
	}{
		"blocked":               {attempt: attempt{violation: amounts}, blocked: true},
		"paid":                  {attempt: attempt{payments: []Payment{full}}, paid: true},
		"nothing happened":      {},
		"blocked by a fault":    {attempt: attempt{violation: capture}},
		"blocked, but too late": {attempt: attempt{violation: amounts, payments: []Payment{full}}},
		"paid short":            {attempt: attempt{payments: []Payment{short}}},
		"paid twice":            {attempt: attempt{payments: []Payment{full, full}}},
	} {
		if blocked, paid := c.wasBlocked(), c.wasPaid(); (blocked == nil) != c.blocked || (paid == nil) != c.paid {
			t.Errorf("%s: wasBlocked: %v; wasPaid: %v", name, blocked, paid)
		}
	}
}
