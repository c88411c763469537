package gate

import (
	"sync"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/input"
	"github.com/statelock/statelock/internal/policy"
)

// onRecord is the version of the policies that the evidence last got a copy of.
type onRecord struct {
	mu     sync.Mutex // guards policy, and holds up actions until it is recorded
	policy *policy.Agent
}

// recordReload puts reloaded policies on record, ahead of the first action that they judged. If it cannot, the session ends.
func (g *Gate) recordReload() bool {
	g.onRecord.mu.Lock()
	defer g.onRecord.mu.Unlock()
	latest := g.Policy.Latest()
	if latest == g.onRecord.policy {
		return true
	}
	a := &Action{
		Event:   input.Event{Method: evidence.MethodReload, Kind: evidence.KindProtocol},
		Verdict: policy.Verdict{Allowed: true, Reason: "The policies were reloaded, and judge from here on."},
	}
	err := g.write(a, g.intent(a), true)
	if err == nil {
		err = g.Recorder.KeepPolicies(a.Sequence, latest.Files())
	}
	if err != nil {
		g.Unrecorded(a.Sequence, err)
		return false
	}
	g.onRecord.policy = latest
	return true
}
