package policy

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/cockroachdb/apd/v3"
)

// A Reservation asks for the claims of one action or request.
type Reservation struct {
	Claims []Claim
	// Approved holds the refusals that a reviewer has overruled.
	Approved []Objection
	// DryRun finds the refusals and reserves nothing.
	DryRun bool
	At     time.Time
}

// A Refusal is a claim that cannot be met. Total is what it would bring its limit to.
type Refusal struct {
	Claim Claim
	Total *apd.Decimal
}

// Counts holds what one agent has reserved. Nothing else changes it while a reservation is made.
type Counts interface {
	// Used reports whether a claim of unique has been reserved before.
	Used(Claim) (bool, error)
	// Amounts returns those reserved under a limit's control after a time.
	Amounts(limit Claim, after time.Time) ([]apd.Decimal, error)
	Add(c Claim, at time.Time) error
}

// Make reserves all of the claims or, if it refuses any, none. It is the one way
// in which limit and unique are counted, whatever holds the counts.
func (r Reservation) Make(counts Counts) (refusals []Refusal, err error) {
	due := r.Due()
	for _, claim := range r.Claims {
		total, met, err := r.try(counts, claim, due)
		if err != nil {
			return nil, err
		}
		if !met && !claim.waivedBy(r.Approved, total) {
			refusals = append(refusals, Refusal{claim, total})
		}
	}
	if refusals != nil || r.DryRun {
		return refusals, nil
	}
	for _, claim := range due {
		if err := counts.Add(claim, r.At); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// Due returns the claims that are counted. Rules that share a control, such as an hourly and a daily limit, reserve a value once between them.
func (r Reservation) Due() (due []Claim) {
	for _, claim := range r.Claims {
		if !slices.ContainsFunc(due, claim.sameValue) {
			due = append(due, claim)
		}
	}
	return due
}

// try says whether a claim can be met beside all that are due, and what they would bring its limit to.
func (r Reservation) try(counts Counts, claim Claim, due []Claim) (total *apd.Decimal, met bool, err error) {
	if claim.Amount == nil {
		used, err := counts.Used(claim)
		return nil, !used && !slices.ContainsFunc(due, claim.repeats), err
	}
	amounts, err := counts.Amounts(claim, claim.since(r.At))
	for _, other := range due {
		if other.account() == claim.account() {
			amounts = append(amounts, *other.Amount)
		}
	}
	total = new(apd.Decimal)
	for i := 0; i < len(amounts) && err == nil; i++ {
		_, err = apd.BaseContext.Add(total, total, &amounts[i]) // The base context does not round.
	}
	return total, total.Cmp(claim.Max) <= 0, err
}

type account struct{ rule, control, key string }

func (c Claim) account() account { return account{c.Rule, c.Control, c.Key} }

// accounts adds those of a used value's other forms. No key has a space.
func (c Claim) accounts() []account {
	if c.Amount != nil {
		return []account{c.account()}
	}
	return []account{c.account(), {c.Rule, c.Control, "letters " + c.Letters}, {c.Rule, c.Control, "parts " + c.Parts}}
}

func (c Claim) sameValue(other Claim) bool {
	return c.call == other.call && c.account() == other.account() && (c.Amount == nil || c.Amount.Cmp(other.Amount) == 0)
}

// repeats reports whether an earlier call of the same request has the value.
func (c Claim) repeats(other Claim) bool {
	return other.call < c.call && slices.ContainsFunc(c.accounts(), func(a account) bool { return slices.Contains(other.accounts(), a) })
}

// A Ledger holds counts in memory: those of one session, or all of an agent's where policies
// are tried out. The zero Ledger is empty, and it is safe for concurrent use.
type Ledger struct {
	mu      sync.Mutex // guards entries
	entries memoryCounts
}

// Reserve makes a reservation.
func (l *Ledger) Reserve(_ context.Context, r Reservation) ([]Refusal, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.entries == nil {
		l.entries = memoryCounts{}
	}
	return r.Make(l.entries)
}

// GiveBack undoes a reservation that was made.
func (l *Ledger) GiveBack(_ context.Context, r Reservation) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range r.Due() {
		for _, account := range c.accounts() {
			made := func(e entry) bool { return e.at.Equal(r.At) && e.amount == c.Amount }
			if i := slices.IndexFunc(l.entries[account], made); i >= 0 {
				l.entries[account] = slices.Delete(l.entries[account], i, i+1)
			}
		}
	}
	return nil
}

type memoryCounts map[account][]entry

type entry struct {
	amount *apd.Decimal
	at     time.Time
}

func (e memoryCounts) Used(c Claim) (bool, error) {
	return slices.ContainsFunc(c.accounts(), func(a account) bool { return len(e[a]) > 0 }), nil
}

func (e memoryCounts) Amounts(c Claim, after time.Time) (amounts []apd.Decimal, _ error) {
	for _, old := range e[c.account()] {
		if old.at.After(after) {
			amounts = append(amounts, *old.amount)
		}
	}
	return amounts, nil
}

func (e memoryCounts) Add(c Claim, at time.Time) error {
	for _, a := range c.accounts() {
		e[a] = append(e[a], entry{c.Amount, at})
	}
	return nil
}
