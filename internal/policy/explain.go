package policy

import (
	"maps"
	"slices"

	"github.com/statelock/statelock/internal/yamlfile"
)

// LoadAsEnforced is Load for the tools that ask what policies would do: it takes
// mode: shadow for enforce, and has every block end the session.
func LoadAsEnforced(files ...File) (*Set, error) {
	l := newLoader()
	l.enforceAll = true
	return l.load(files)
}

// AgentIDs returns the agents that have a policy, in order.
func (s *Set) AgentIDs() []string { return slices.Sorted(maps.Keys(s.agents)) }

// A Condition names one entry of a policy's conditions. It can be a map's key.
type Condition struct{ c *condition }

// Rule returns the rule's name.
func (c Condition) Rule() string { return c.c.name }

// PolicyID names the policy that holds the condition.
func (c Condition) PolicyID() string { return c.c.policy.id }

// Phase says when the condition is judged.
func (c Condition) Phase() Phase { return c.c.phase }

// At returns where the condition is written.
func (c Condition) At() yamlfile.Pos { return c.c.entry.Pos }

// Shadow reports whether the policy has mode: shadow.
func (c Condition) Shadow() bool { return c.c.policy.shadow }

// Reviewable reports whether a failure goes to a reviewer.
func (c Condition) Reviewable() bool { return c.c.approvals > 0 }

// Conditions returns all of the agent's conditions: those on pages by policy, then those on requests.
func (a *Agent) Conditions() []Condition {
	var all []Condition
	for _, c := range a.conditions() {
		all = append(all, Condition{c})
	}
	return all
}

func (a *Agent) conditions() []*condition {
	a = a.Latest()
	var all []*condition
	for _, p := range a.policies {
		all = slices.Concat(all, p.pre, p.post)
	}
	if a.operations.listing != nil {
		all = append(all, a.operations.listing)
	}
	return slices.Concat(all, a.requestRules, a.answerRules)
}

// A Finding is what one condition made of an action or a request. A verdict
// stops at the first failure; findings go on.
type Finding struct {
	Condition
	// Skipped says why the condition did not apply, if it did not.
	Skipped string
	// Failure is nil if the condition held or did not apply.
	Failure *Failure
	// Deferred is set if a failure would wait for a reviewer only at the next activation.
	Deferred bool
	// CallsOut is set if the rule asks a model or a service.
	CallsOut bool
	// Claims is set if the result also rests on what the agent did before.
	Claims []Claim

	// Document is the index of the document that it was judged on.
	Document int
	Fields   []Value
	// Phrases holds the folded texts that were looked for in the page's text.
	Phrases []string
	// ReadsText and ReadsLabel are set if the page's text, or the target's label, had a say.
	ReadsText, ReadsLabel bool
	// ReadsNames is set if the names of the request's parameters had.
	ReadsNames bool
	// Selectors holds those that were tried on the target.
	Selectors []string
}

const (
	outOfScope   = "the page is outside the policy's scope"
	notTriggered = "this action does not trigger it"
)

// ExplainBefore returns a finding for each pre-condition on pages, as Before judges them.
func (a *Agent) ExplainBefore(act Action, obs Observation, mem Memory) []Finding {
	return a.explain(Pre, act, obs, obs, mem)
}

// ExplainAfter returns a finding for each post-condition, as After chooses and Judge judges them.
func (a *Agent) ExplainAfter(act Action, before, after Observation, mem Memory) []Finding {
	return a.explain(Post, act, before, after, mem)
}

func (a *Agent) explain(phase Phase, act Action, before, judged Observation, mem Memory) (found []Finding) {
	a = a.Latest()
	for _, c := range a.conditions() {
		if c.phase != phase || c.trigger.request != nil {
			continue
		}
		pages := newScene(a, before, nil).pagesOf(c.policy)
		if pages == nil {
			found = append(found, Finding{Condition: Condition{c}, Skipped: outOfScope})
		}
		for _, page := range pages {
			// Each has scenes of its own, which then show what it alone read.
			choosing, s := newScene(a, before, nil), newScene(a, judged, mem)
			s.upload = act.Upload
			f := Finding{Condition: Condition{c}, Skipped: notTriggered}
			if c.runs(act, choosing) && len(s.pages) > 0 {
				index := page.basis.Document
				if index >= len(s.pages) {
					index = 0
				}
				f = c.find(&Input{scene: s, page: &s.pages[index]})
				f.Deferred = s.object(c, Verdict{}) && s.conclude(Verdict{Allowed: true}, act.Activation || act.Shortcut).Allowed
			}
			f.ReadsLabel, f.Selectors = f.ReadsLabel || choosing.labelled != nil, append(choosing.selected, f.Selectors...)
			found = append(found, f)
		}
	}
	return found
}

func (c *condition) find(in *Input) Finding {
	_, failure := c.check(in)
	f := Finding{
		Condition: Condition{c}, Failure: failure, Claims: in.scene.claims, CallsOut: c.callsOut,
		Fields: in.fields, ReadsText: c.readsText, ReadsLabel: in.scene.labelled != nil, Selectors: in.scene.selected,
	}
	if in.page != nil {
		f.Document, f.Phrases = in.page.basis.Document, slices.Concat(in.page.basis.Required, in.page.basis.Prohibited)
	}
	return f
}

// ExplainDownload returns a finding for each rule on downloads, as Download judges them.
func (a *Agent) ExplainDownload(d Download) (found []Finding) {
	a = a.Latest()
	for _, c := range a.conditions() {
		if _, ok := c.rule.(*restrictDownloads); !ok {
			continue
		}
		f := Finding{Condition: Condition{c}, Skipped: outOfScope}
		if d.comesUnder(c.policy) {
			s := newScene(a, Observation{}, nil)
			s.download = &d
			f = c.find(&Input{scene: s})
		}
		found = append(found, f)
	}
	return found
}

// Refuse gives the finding its failure if one of its claims was refused.
func (f *Finding) Refuse(refusals []Refusal) {
	for _, r := range refusals {
		if r.Claim.condition == f.c && slices.ContainsFunc(f.Claims, r.Claim.sameValue) {
			f.Failure = &Failure{Reason: r.objection().Reason}
		}
	}
}

// Decided reports whether the finding's failure is a reason for the verdict.
func (f Finding) Decided(v Verdict) bool {
	mine := func(o Objection) bool {
		return f.Failure != nil && o.PolicyID == f.PolicyID() && o.Rule == f.Rule() && o.Reason == f.Failure.Reason
	}
	return mine(Objection{PolicyID: v.PolicyID, Rule: v.Rule, Reason: v.Reason}) || slices.ContainsFunc(v.Objections, mine)
}

// Give sets a field of a document that was not read from a page. An empty text makes it missing.
func (a *Agent) Give(doc *Document, name, text string) {
	if a.fieldNamed[name] == nil {
		doc.Markup = slices.DeleteFunc(doc.Markup, func(m Marked) bool { return m.Key == name })
		if text != "" {
			doc.Markup = append(doc.Markup, Marked{name, text})
		}
		return
	}
	if doc.Given == nil {
		doc.Given = map[string]string{}
	}
	doc.Given[name] = text
}

// RemembersField reports whether the agent has a remembered field of this name, and whether it has "by".
func (a *Agent) RemembersField(name string) (remembers, keyed bool) {
	f := a.fieldNamed[name]
	return f != nil && f.remember, f != nil && f.keyed
}

// KeyName gives the spellings of one key the same name, in lower case.
func KeyName(key string) string { return keyName(key) }
