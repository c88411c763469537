package gate

import (
	"slices"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/input"
	"github.com/statelock/statelock/internal/policy"
)

// A Download is a file that the browser fetches. It comes to the gate at each of its stages.
type Download struct {
	policy.Download
	clearance clearance
}

// A Stage says how far a download has come.
type Stage int

// The stages.
const (
	// Begins is judged by the pre-conditions of its page too.
	Begins Stage = iota
	// Grows is recorded only if it is blocked.
	Grows
	Ends
)

// NewDownload returns the action of one stage of a download that a page, or else nil, has started.
func NewDownload(page Page, d *Download) *Action {
	return &Action{Event: input.Event{Method: "Statelock.download", Kind: evidence.KindDownload}, Download: d, Page: page, clearance: &d.clearance}
}

// Download takes a stage of a download through the gate. A file that is uploaded is an event of a gesture.
func (g *Gate) Download(a *Action, stage Stage) Result {
	if stage == Begins && a.Page != nil && (slices.ContainsFunc(a.Download.Pages, g.Policy.Governs) || g.Policy.Shadows() != nil || g.Explain != nil) {
		a.plan = g.planFor(a, false)
	}
	a.unrecorded = func() bool { return stage == Grows }
	return g.pass(g.open, a)
}

// lostPage stands in for a page that has gone. Sites download through frames and
// popups that they then remove, and a rule that needs more than their addresses fails.
func (d *Download) lostPage() (seen policy.Observation) {
	for _, url := range slices.Backward(d.Pages) {
		seen.Documents = append(seen.Documents, policy.Document{URL: url})
	}
	return seen
}
