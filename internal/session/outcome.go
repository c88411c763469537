package session

import "github.com/statelock/statelock/internal/policy"

// awaitsOutcome reports whether post-conditions will judge an action, so that a record without their verdict can be told apart.
func (s *session) awaitsOutcome(a *action) bool {
	act := a.Action
	if a.Key == "Enter" {
		// As in follow, the press stands for the whole keystroke.
		act = policy.Action{Activation: true, Commit: true, Key: a.Key, KeyUp: true}
	}
	return !a.passive && !a.optional && s.Policy.After(act, a.sight.Observation) != nil
}
