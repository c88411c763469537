// Package evidencetest writes evidence for the tests of the packages that read it.
package evidencetest

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/evidence/signed"
	"github.com/statelock/statelock/internal/evidence/verify"
	"github.com/statelock/statelock/internal/policy"
)

// Must returns a function that ends the test on an error.
func Must(t testing.TB) func(error) {
	return func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
}

// Open opens a store until the test ends. A nil key stands for a new one.
func Open(t testing.TB, dir string, key *signed.Key) *evidence.Store {
	store, err := evidence.Open(dir, evidence.Options{Key: key})
	Must(t)(err)
	t.Cleanup(func() { _ = store.Close() })
	return store
}

// Begin starts a session of the agent "clerk" in the tenant "acme".
func Begin(t testing.TB, store *evidence.Store, id string) *evidence.Session {
	s, err := store.Begin(evidence.Identity{SessionID: id, AgentID: "clerk", TenantID: "acme"}, policy.File{Name: "policy.yaml", Data: []byte("policies: []\n")})
	Must(t)(err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

// Intent returns an allowed release of the mouse on invoice INV-<sequence>.
func Intent(sequence int) evidence.Intent {
	return evidence.Intent{
		Sequence: sequence, Method: "Input.dispatchMouseEvent", Kind: evidence.KindMouse,
		Params: jsontext.Value(`{"type":"mouseReleased","button":"left","x":10,"y":20}`),
		State: &evidence.State{
			URL: "https://erp.example/pay", Title: "Pay", Fields: map[string]string{"invoice": fmt.Sprint("INV-", sequence)},
			Target: &policy.Target{TagName: "BUTTON", Text: "Pay", X: 5, Y: 15, Width: 30, Height: 10},
		},
		Verdict: policy.Verdict{Allowed: true},
	}
}

// Click records an action with a screenshot, a request and an outcome.
func Click(t testing.TB, s *evidence.Session, sequence int) {
	Must(t)(s.Record(Intent(sequence), false))
	s.Screenshot(sequence, evidence.Before, fmt.Appendf(nil, "picture %d of %s", sequence, filepath.Base(s.Dir())))
	s.Request(evidence.Request{Method: "POST", URL: "https://erp.example/api", Sequence: sequence})
	Must(t)(s.Finish(evidence.Outcome{Sequence: sequence}))
}

// WholeSession writes a session from start to end.
func WholeSession(t testing.TB, store *evidence.Store, id string, clicks int) {
	s := Begin(t, store, id)
	for n := range clicks {
		Click(t, s, n+1)
	}
	Must(t)(s.Close())
}

// Statuses returns a report's sessions as "id:status id:status".
func Statuses(r *verify.Report) string {
	var list []string
	for _, s := range r.Sessions {
		list = append(list, s.ID+":"+string(s.Status))
	}
	return strings.Join(list, " ")
}
