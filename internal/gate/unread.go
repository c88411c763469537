package gate

import (
	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/input"
	"github.com/statelock/statelock/internal/policy"
)

// Under agent_code: free no lock needs arming, so the page is not read for a move or a key that no rule is about.

// A keyRun is what the page showed at the first of some keys that follow each other. Only turns uses it.
type keyRun struct {
	run   int64
	first *Observation
}

// note is told of each action whose page was read.
func (k *keyRun) note(a *Action) {
	if a.gesture == nil {
		return
	}
	if k.run, k.first = a.Run, a.Seen; a.Kind != evidence.KindKeyboard || !plain(a) {
		k.first = nil
	}
}

// plain reports whether an event neither operates anything nor moves the focus.
func plain(a *Action) bool { return !a.Activation && !a.Shortcut && a.Upload == nil && a.Key != "Tab" }

// assume returns what stands in for the observation of an event, or nil if its page must be read.
func (k *keyRun) assume(a *Action, agent *policy.Agent) *Observation {
	if a.gesture == nil || !agent.Free() || !plain(a) || a.Check != nil || agent.Heeds(a.Action) {
		return nil
	}
	seen := &Observation{Page: a.Page, Place: a.Page.Place(), Unguarded: true, Restyled: []bool{false}}
	seen.Documents = []policy.Document{{URL: seen.Place.URL}}
	if a.Part == input.Move {
		return seen
	}
	// The first is read to learn whether they spell a password, which later records must then be kept clear of.
	if a.Kind != evidence.KindKeyboard || k.first == nil || k.run != a.Run || k.first.Place.Tab != seen.Place.Tab || k.first.Place.Loads != seen.Place.Loads {
		return nil
	}
	seen.Password = k.first.Password
	return seen
}
