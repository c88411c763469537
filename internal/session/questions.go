package session

import (
	"errors"
	"net/url"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/network"
	"github.com/statelock/statelock/internal/browser/page"
	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/gate"
	"github.com/statelock/statelock/internal/policy"
)

const ruleSynthetic = "synthetic_event"

// A watcher answers for a session what its pages ask and report.
type watcher struct {
	*core
	requests *requests
	refusals *refusals
	clicks   *scriptClicks
	memory   *memory
}

func (w *watcher) Traffic(t *page.Target, m cdp.Message) { w.requests.monitor.Handle(t, m) }

func (w *watcher) Loaded(f *page.Frame) { w.memory.loaded(f) }

func (w *watcher) Failed(err error) {
	if errors.Is(err, page.ErrStalled) {
		w.life.Fault(page.ErrStalled.Error(), err)
	} else if !w.life.Frozen() {
		w.Logger.Error("cannot guard a page", "error", err)
		w.life.violate("Statelock.guard", policy.Block("target_setup", "Blocked because Statelock could not set up its guard in a page: "+err.Error()))
	}
}

func (w *watcher) Found(f *page.Frame, finding page.Finding) {
	if w.Policy.Guard(f.Addresses()...).On || finding.Kind == page.Script && w.Policy.Isolated() {
		w.refusals.block(f, codeBlock(f, finding.Kind, finding.What))
	}
}

// Ask runs beside the gate's turns, whose current action may be what the page has stopped for.
func (w *watcher) Ask(q *page.Question) page.Answer {
	unscripted := q.Kind == page.Input && q.Author != page.Site || q.Kind == page.Submit && q.Author == page.Nobody
	switch {
	case w.life.Frozen():
		return page.Deny
	case unscripted:
		a := w.asked(q, q.What)
		a.Commit = q.Commit
		return answerIf(w.refusals.released(a, w.gate.JudgeAgain(a, q.Covered, q.Kind == page.Input)), page.Allow)
	case q.Author != page.Agent:
		return page.Allow
	case q.Kind == page.Cookie:
		return answerIf(w.showsCookie(q.Frame, q.What), page.Allow)
	}
	guard := w.Policy.Guard(q.Frame.Addresses()...)
	switch {
	case !guard.On && (q.Kind != page.Script || !w.Policy.Isolated()):
		return page.Allow
	case q.Kind == page.Style:
		return page.AllowAgent
	case q.Kind == page.UnloadListener:
		return page.Deny
	case q.Kind == page.Change:
		q.Frame.Tab.GetsInput()
		a := w.asked(q, "change")
		return answerIf(w.refusals.released(a, w.gate.Change(a)), page.AllowAgent)
	case q.Kind == page.Click && w.Settings.ReplayScriptClicks:
		w.clicks.replay(q.Frame)
		return page.Deny
	}
	a := codeBlock(q.Frame, q.Kind, q.What)
	a.Declined = q.Kind == page.Submit && guard.DeclineForms
	w.refusals.block(q.Frame, a)
	return page.Deny
}

func answerIf(allowed bool, yes page.Answer) page.Answer {
	if allowed {
		return yes
	}
	return page.Deny
}

// asked returns the action of an event that a page asks about.
func (w *watcher) asked(q *page.Question, event string) *gate.Action {
	a := &gate.Action{Page: q.Frame, Params: cdp.Encode(cdp.Object{"type": event})}
	a.Activation = q.Activates
	a.Release = func() bool {
		w.requests.noteActivation(a)
		return true
	}
	return a
}

// showsCookie reports whether agent code may read a cookie of the frame, or with no name, all of them.
func (w *watcher) showsCookie(f *page.Frame, name string) bool {
	address, err := url.Parse(f.Addresses()[0])
	return err == nil && w.Policy.AllowsCookie(name, address.Hostname())
}

// codeBlock blocks what agent code did in a page.
func codeBlock(f *page.Frame, kind page.Kind, what string) *gate.Action {
	rule, deed := gate.RuleTampering, "tried to "+what
	switch kind {
	case page.Click, page.Synthetic:
		rule, deed = ruleSynthetic, "made a "+what+" event; use real input"
	case page.Submit:
		rule, deed = network.RuleForm, "submitted a form; click its button"
	case page.Files:
		rule, deed = "untrusted_file_input", "put files into a file input"
	case page.Request:
		rule, deed = network.RuleAgentCode, "started "+what
	case page.Load:
		rule, deed = network.RuleAgentCode, "loaded something through "+what
	case page.Script:
		deed = "put script into the page through " + what
	case page.Interfere:
		deed = "changed what was judged during the " + what + " event"
	default:
	}
	a := ownAction("Statelock.guard", policy.GuardBlock(rule, "Blocked because the agent's code "+deed))
	a.ByAgentCode = true
	a.Kind, a.Page, a.Paused, a.Params = evidence.KindSynthetic, f, true, cdp.Encode(cdp.Object{"kind": kind, "what": what})
	return a
}
