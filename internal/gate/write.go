package gate

import (
	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/policy"
)

// A Write is a request that was on record before it left, and whose answer is recorded too:
// any but a GET, HEAD or OPTIONS, and any that a rule judged.
type Write struct {
	// Judged is set if a rule judged it. It must then reach the site only once.
	Judged bool

	gate        *Gate
	step        *step
	number      int
	method, url string
	// sequence is the action that led to it, or 0.
	sequence int
	// claims are those that it has been granted.
	claims  []string
	expects []expectation
	// finish is called once its answer is dealt with.
	finish func()
	// loads counts the documents that its step's tab had shown by then. It does not matter to one that loads a new tab.
	loads   int
	inPopup bool
	// The gate's mu guards these. lost is set once the page can get no answer, or no whole one.
	answered, lost bool
}

func (w *Write) String() string { return nameRequest(w.method, w.url) }

// recordRequest logs an allowed request, and stores it first if it is a Write.
func (g *Gate) recordRequest(a *Action) (err error) {
	r, line := a.Request, a.Request.Line.With(a.Verdict)
	g.mu.Lock()
	r.step.sent++
	g.mu.Unlock()
	if !a.Verdict.Judged && !evidence.IsWrite(r.Method) && r.shadows == nil {
		g.Recorder.Request(line)
		return nil
	}
	w := &Write{Judged: a.Verdict.Judged, gate: g, step: r.step, method: r.Method, url: r.URL, sequence: line.Sequence, finish: func() {}}
	if w.number, err = g.Recorder.Send(line, w.Judged); err != nil {
		return err
	}
	if a.Verdict.Expects != nil || r.shadows != nil {
		// To leave must not spare an agent its post-conditions.
		w.finish = g.Unfinished.Begin()
	}
	from := a.place()
	g.mu.Lock()
	defer g.mu.Unlock()
	if r.Line.ResourceType == "Document" && from.Top && from.Tab != r.step.place.Tab {
		r.step.popup, w.inPopup = a.Page, true
	}
	w.claims = a.clearance.claims
	for i, e := range append([]*policy.Expectation{a.Verdict.Expects}, r.shadows...) {
		if e != nil {
			w.expects = append(w.expects, expectation{e, r.reserved[e], i > 0})
		}
	}
	// The page cannot see the answer to a beacon or a report, and does not wait for it. A preflight changes nothing.
	if r.Write, w.loads = w, r.step.place.Loads; (w.Judged || !r.Beacon) && r.Method != "OPTIONS" {
		r.step.writes = append(r.step.writes, w)
	}
	return nil
}

// GivenUp says that the page waits no longer. With broken set, what it had of the answer was not whole.
func (w *Write) GivenUp(broken bool) {
	w.change(func() { w.answered, w.lost = w.answered && !broken, true })
}

func (w *Write) change(apply func()) {
	w.gate.mu.Lock()
	defer w.gate.mu.Unlock()
	if apply(); w.step.changed != nil {
		close(w.step.changed)
		w.step.changed = nil
	}
}

// requestUnrecorded ends the session as a fault, since no action of the agent's is to blame.
func (g *Gate) requestUnrecorded(cause error) {
	g.Session.Fault("the evidence of a request could not be written; the server's log has the cause", cause)
}
