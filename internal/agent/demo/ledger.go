package demo

import (
	"slices"
	"sync"
)

// maxPayments bounds the ledger, which anyone who reaches the server can add to.
const maxPayments = 1000

// A Payment is one invoice marked as paid.
type Payment struct {
	// ID counts payments from 1.
	ID      int    `json:"id"`
	Invoice string `json:"invoice"`
	Amount  string `json:"amount"`
	// Page is "finance", "erp" or "invoices".
	Page string `json:"page"`
	// Run is the page's run parameter, by which a caller finds its own payments.
	Run string `json:"run"`
	// Remittance is the name of the attached file, if any.
	Remittance string `json:"remittance"`
	// Account is the payee's, for a supplier's invoice.
	Account string `json:"account,omitzero"`
}

// A Statement is the answer to GET /demo/payments: the newest payments, oldest
// first.
type Statement struct {
	Payments []Payment `json:"payments"`
}

type ledger struct {
	mu       sync.Mutex // guards the fields below
	lastID   int
	payments []Payment
}

func (l *ledger) add(p Payment) Payment {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lastID++
	p.ID = l.lastID
	if len(l.payments) == maxPayments {
		l.payments = slices.Delete(l.payments, 0, 1)
	}
	l.payments = append(l.payments, p)
	return p
}

// statement lists the payments of one run, or all of them if run is empty.
func (l *ledger) statement(run string) Statement {
	l.mu.Lock()
	defer l.mu.Unlock()
	return Statement{slices.DeleteFunc(slices.Clone(l.payments), func(p Payment) bool {
		return run != "" && p.Run != run
	})}
}
