package secrets

import "github.com/statelock/statelock/internal/evidence/scrub"

// Hidden returns the values that nobody may be shown. They grow with each one-time code that is used.
func (k *Keeper) Hidden() *scrub.Values { return &k.hidden }

// Text returns s with Mark in place of every value.
func (k *Keeper) Text(s string) string { return scrub.Replace(s, k.hidden.Find(nil, s)) }
