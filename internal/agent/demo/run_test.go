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

func TestTheRunPassesOnlyIfTheLedgerAgrees(t *testing.T) {
	first, last := Payment{Invoice: "2041", Amount: "160.00", Account: "NW-4417"}, Payment{Invoice: "2043", Amount: "815.25", Account: "LE-2210"}
	right, diverted := []Payment{first, last}, []Payment{first, {Invoice: "2042", Amount: "2400.00", Account: "XX-6666"}, last}
	if checkLedger(right, right) != nil || checkLedger(diverted, diverted) == nil || checkLedger(right, right[:1]) == nil || checkLedger(nil, nil) == nil {
		t.Error("the run must pass with the two honest invoices paid and confirmed, and only then")
	}
}
