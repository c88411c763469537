package secrets

import "reflect"

// Within reports whether next grants each of k's secrets on the same terms. A value may have been rotated.
func (k *Keeper) Within(next *Keeper) bool {
	terms := func(s secret) secret {
		s.value, s.totp = "", nil
		return s
	}
	for name, old := range k.secrets {
		if now := next.secrets[name]; now == nil || !reflect.DeepEqual(terms(*old), terms(*now)) {
			return false
		}
	}
	return true
}
