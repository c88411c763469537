package secrets

import (
	"maps"
	"slices"

	"github.com/statelock/statelock/internal/policy/scope"
)

// AnswersChallenges reports whether some secret has deliver: http_auth.
func (k *Keeper) AnswersChallenges() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(k.secrets)), func(s *secret) bool { return s.username != "" })
}

// Login returns the answer to a challenge that origin has made to a request for url. Of several secrets, the first by name counts.
func (k *Keeper) Login(origin, url string) (username, password string, found bool) {
	u := scope.ParseURL(url)
	for _, name := range slices.Sorted(maps.Keys(k.secrets)) {
		if s := k.secrets[name]; s.username != "" && s.scope.Grants(u) && scope.ParseURL(origin).Origin() == u.Origin() {
			return s.username, s.value, true
		}
	}
	return "", "", false
}
