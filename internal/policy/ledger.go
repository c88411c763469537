package policy

import (
	"slices"
	"time"

	"github.com/cockroachdb/apd/v3"
)

// A Ledger stands in for the server's store where policies are tried out: it
// holds one agent's claims in memory. The zero Ledger is empty.
type Ledger struct {
	entries map[string][]ledgerEntry
}

type ledgerEntry struct {
	amount *apd.Decimal
	at     time.Time
}

func (c Claim) account() string { return c.Rule + "\x00" + c.Control + "\x00" + c.Key }

// refuses says whether the store would refuse a claim, and what it would bring a limit to.
func (l *Ledger) refuses(c Claim, now time.Time) (total *apd.Decimal, refused bool) {
	if c.Max == nil {
		return nil, l.entries[c.account()] != nil
	}
	total = new(apd.Decimal).Set(c.Amount)
	for _, e := range l.entries[c.account()] {
		if now.Sub(e.at) < c.Per {
			_, _ = apd.BaseContext.Add(total, total, e.amount) // It does not round, and amounts are bounded.
		}
	}
	return total, total.Cmp(c.Max) > 0
}

// Settle returns a verdict with its claims decided, and gives each finding whose
// claim is refused its failure. What is allowed is counted.
func (l *Ledger) Settle(v Verdict, findings []Finding, now time.Time) Verdict {
	for i, f := range findings {
		for _, c := range f.Claims {
			if total, refused := l.refuses(c, now); refused {
				findings[i].Failure = &Failure{Reason: Verdict{Allowed: true}.Refusing(c, total).Reason}
				v = v.Refusing(c, total)
			}
		}
	}
	if !v.Allowed {
		return v
	}
	if l.entries == nil {
		l.entries = map[string][]ledgerEntry{}
	}
	// Two rules may share a count.
	var counted []string
	for _, c := range v.Claims {
		if !slices.Contains(counted, c.account()) {
			counted, l.entries[c.account()] = append(counted, c.account()), append(l.entries[c.account()], ledgerEntry{c.Amount, now})
		}
	}
	return v
}
