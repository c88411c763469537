package session

import (
	"errors"
	"maps"
	"slices"

	"github.com/statelock/statelock/internal/browser/cdp"
	"github.com/statelock/statelock/internal/browser/network"
	"github.com/statelock/statelock/internal/browser/page"
	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/policy"
)

const (
	ruleSynthetic    = "synthetic_event"
	methodJudgeAgain = "Statelock.judgeAgain"
)

// A watcher answers for a session what its pages ask and report.
type watcher struct{ *session }

func (w watcher) Traffic(t *page.Target, m cdp.Message) { w.network.Handle(t, m) }

func (w watcher) Failed(err error) {
	if errors.Is(err, page.ErrStalled) {
		w.fail(page.ErrStalled.Error(), err)
	} else if w.freeze() {
		w.Logger.Error("cannot guard a page", "error", err)
		v := policy.Block("target_setup", "Blocked because Statelock could not set up its guard in a page: "+err.Error())
		sequence, _ := w.write(evidence.Intent{Method: "Statelock.guard", Kind: evidence.KindProtocol, Verdict: v}, true)
		w.violated(v, sequence)
	}
}

func (w watcher) Found(f *page.Frame, finding page.Finding) {
	if w.guard(f).On || finding.Kind == page.Script && w.Policy.Isolated() {
		w.stop(codeBlock(f, finding.Kind, finding.What))
	}
}

// Ask runs beside the queue of actions, whose current one may be what the page has stopped for.
func (w watcher) Ask(q *page.Question) page.Answer {
	unscripted := q.Kind == page.Input && q.Author != page.Site || q.Kind == page.Submit && q.Author == page.Nobody
	switch {
	case w.frozen.Load():
		return page.Deny
	case unscripted:
		return w.judgeAgain(q)
	case q.Author != page.Agent:
		return page.Allow
	case q.Kind == page.Cookie:
		return allowIf(w.showsCookie(q.Frame, q.What))
	}
	guard := w.guard(q.Frame)
	switch {
	case !guard.On && (q.Kind != page.Script || !w.Policy.Isolated()):
		return page.Allow
	case q.Kind == page.Style:
		return page.AllowAgent
	case q.Kind == page.Farewell:
		return page.Deny
	case q.Kind == page.Change:
		return w.judgeChange(q)
	case q.Kind == page.Click && w.Settings.ReplayScriptClicks:
		w.replayClick(q.Frame)
		return page.Deny
	}
	b := codeBlock(q.Frame, q.Kind, q.What)
	b.declined = q.Kind == page.Submit && guard.DeclineForms
	w.stop(b)
	return page.Deny
}

func allowIf(allowed bool) page.Answer {
	if allowed {
		return page.Allow
	}
	return page.Deny
}

// codeBlock blocks what agent code did in a page.
func codeBlock(f *page.Frame, kind page.Kind, what string) block {
	rule, deed := ruleTampering, "tried to "+what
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
	return block{frame: f, held: true, Intent: evidence.Intent{
		Method: "Statelock.guard", Kind: evidence.KindSynthetic, Params: cdp.Encode(cdp.Object{"kind": kind, "what": what}),
		Verdict: policy.Block(rule, "Blocked because the agent's code "+deed),
	}}
}

// judgeChange judges and records a form control that agent code has set.
func (s *session) judgeChange(q *page.Question) page.Answer {
	a := &action{
		Action: policy.Action{Activation: q.Activates}, aim: page.Aim{Asked: true},
		method: "Statelock.formChange", kind: evidence.KindSynthetic, params: cdp.Encode(cdp.Object{"type": "change"}),
	}
	verdict := s.judge(q.Frame, a)
	if !verdict.Allowed {
		b := s.actionBlock(a, q.Frame, verdict)
		b.held = true
		s.stop(b)
	} else if _, ok := s.admit(a, verdict); ok {
		return page.AllowAgent
	}
	return page.Deny
}

// judgeAgain judges real input for which the lock no longer vouches, on the page as it is at that instant.
func (s *session) judgeAgain(q *page.Question) page.Answer {
	again := &action{
		Action: policy.Action{Activation: q.Activates, Commit: q.Commit}, aim: page.Aim{Asked: true},
		method: methodJudgeAgain, kind: evidence.KindSynthetic, params: cdp.Encode(cdp.Object{"type": q.What}),
	}
	var judged *page.Sight
	s.mu.Lock()
	first := s.acting
	if first != nil && first.target.Tab == q.Frame.Tab {
		again.Key, again.KeyUp, again.optional, judged = first.Key, first.KeyUp, first.optional, first.sight
		again.OtherNames = first.OtherNames
		first.questioned.Store(true)
	}
	s.mu.Unlock()

	verdict := s.judge(q.Frame, again)
	allowed := verdict.Allowed
	switch {
	case allowed && (judged == nil || !sameSight(judged, again.sight)):
		_, allowed = s.admit(again, verdict)
	case !allowed && !again.optional:
		if again.sight == nil {
			verdict = policy.Block("state_changed", "Blocked action because the page changed after it was judged, and could not be read again")
		}
		b := s.actionBlock(again, q.Frame, verdict)
		b.held = true
		s.stop(b)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if judged != nil && s.acting == first && !first.optional {
		// Post-conditions follow what was really activated.
		if first.denied = !allowed && q.Kind == page.Input; allowed && again.Activation {
			first.sight = again.sight
		}
	}
	return allowIf(allowed)
}

// sameSight reports whether one record stands for both.
func sameSight(a, b *page.Sight) bool {
	return sameLabel(a.Target, b.Target) && slices.EqualFunc(a.Documents, b.Documents, func(a, b policy.Document) bool {
		return a.URL == b.URL && slices.Equal(a.Markup, b.Markup) && maps.Equal(a.Readings, b.Readings)
	})
}
