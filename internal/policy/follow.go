package policy

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/statelock/statelock/internal/yamlfile"
)

// ErrReloaded begins the reason for which a session cannot go on after a reload.
var ErrReloaded = errors.New("a reload changed")

// Follower returns the agent's policies for one session, whose rules [Agent.Follow] can replace.
func (a *Agent) Follower() *Agent {
	follower := *a
	follower.first, follower.latest = a, new(atomic.Pointer[Agent])
	follower.latest.Store(a)
	return &follower
}

// First returns the policies that a follower began with, and any other Agent itself.
func (a *Agent) First() *Agent { return cmp.Or(a.first, a) }

// Latest returns the policies that a follower last took, and any other Agent itself. Every method that reads rules begins with it.
func (a *Agent) Latest() *Agent {
	if a.latest == nil {
		return a
	}
	return a.latest.Load()
}

// Files returns the files that the policies were loaded from. The caller must not change them.
func (a *Agent) Files() []File { return a.Latest().files }

// Follow has a follower judge by the rules of next from now on. It refuses any other change, since
// a browser's pages, connections and remembered values came about under the old terms.
func (a *Agent) Follow(next *Agent) error {
	old := a.Latest()
	sameText := func(a, b source) bool { return a.node.Canonical() == b.node.Canonical() }
	if old == next || slices.EqualFunc(old.sources, next.sources, sameText) {
		return nil
	}
	was, is := termsOf(old), termsOf(next)
	for _, term := range slices.Concat([]string{policyList}, slices.Sorted(maps.Keys(was)), slices.Sorted(maps.Keys(is))) {
		if was[term] != is[term] {
			return fmt.Errorf("%w %s", ErrReloaded, term)
		}
	}
	// A total that a session keeps must not start afresh under an edited rule.
	lacks := func(list, other []string) bool {
		return slices.ContainsFunc(other, func(name string) bool { return !slices.Contains(list, name) })
	}
	if was, is := sessionLimitsOf(old), sessionLimitsOf(next); lacks(is, was) && lacks(was, is) {
		return fmt.Errorf("%w a limit with per: session", ErrReloaded)
	}
	a.latest.Store(next)
	return nil
}

// A source is a policy as it is written.
type source struct {
	*policy
	node *yamlfile.Node
}

const policyList = "the list of policies"

var (
	// followed holds the keys that a running session takes, and shared those of a shadow policy that it does not.
	followed = []string{"agent_id", "id", "mode", "operations", "unlisted_reads", "pre_conditions", "post_conditions", "on_violation"}
	shared   = []string{"fields", "cookie_access", "request_access", "mask", "keep_files"}
)

// termsOf returns, by name, all that a running session cannot change.
func termsOf(a *Agent) map[string]string {
	terms := map[string]string{"whether WebSockets must be listed": fmt.Sprint(a.RestrictsWebSockets())}
	for _, s := range a.sources {
		if !s.shadow {
			terms[policyList] += s.id + "\n"
		} else if !slices.ContainsFunc(shared, s.node.Pos.Has) {
			continue
		}
		for _, e := range s.node.Entries {
			if !slices.Contains(followed, e.Key) {
				terms[e.Key] += s.id + " " + e.Value.Canonical() + "\n"
			}
		}
	}
	var origins []string
	for _, c := range a.requestRules {
		for _, origin := range c.trigger.request.scope.Origins() {
			origins = append(origins, fmt.Sprint(origin))
		}
	}
	terms["the sites that rules name"] = strings.Join(slices.Compact(slices.Sorted(slices.Values(origins))), " ")
	return terms
}

func sessionLimitsOf(a *Agent) (controls []string) {
	for _, c := range a.requestRules {
		if r, ok := c.rule.(*limit); ok && r.per == 0 {
			controls = append(controls, r.control)
		}
	}
	return controls
}
