package amount

import (
	"errors"

	"github.com/cockroachdb/apd/v3"
)

// Derive returns a number that was worked out from two comparable amounts, in
// the currency that they name.
func Derive(number *apd.Decimal, a, b Amount) (Amount, error) {
	if a.side != "" || b.side != "" {
		return Amount{}, errors.New("an amount marked CR or DR has no clear sign to calculate with")
	}
	result := Amount{Number: number, Bare: true, currencies: a.currencies}
	// After "$1 + USD 1", a sum must no longer pass for any other kind of dollar.
	if len(a.currencies) == 0 || len(b.currencies) > 0 && isCode(narrowest(b.currencies)[0]) {
		result.currencies = b.currencies
	}
	return result, nil
}
