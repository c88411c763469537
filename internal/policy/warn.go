package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/statelock/statelock/internal/policy/params"
	"github.com/statelock/statelock/internal/policy/scope"
	"github.com/statelock/statelock/internal/yamlfile"
)

// Warnings lists, in order of place, what loads but protects less than it seems to.
func (s *Set) Warnings() yamlfile.Errors {
	var found []error
	for _, a := range s.agents {
		w := warner{Agent: a, written: map[*condition]string{}}
		for _, c := range a.conditions() {
			w.written[c] = c.entry.Canonical()
		}
		w.unusedFields()
		w.scopes()
		w.writes()
		w.free()
		for _, p := range a.policies {
			w.policy(p)
		}
		found = append(found, w.found...)
	}
	all, _ := yamlfile.Join(found...).(yamlfile.Errors) //nolint:errorlint // Join gives this type or nil.
	return all
}

type warner struct {
	*Agent
	// written holds each condition in canonical form.
	written map[*condition]string
	found   []error
}

func (w *warner) warn(at yamlfile.Pos, format string, args ...any) {
	w.found = append(w.found, at.Errorf(format, args...))
}

func (w *warner) unusedFields() {
	used := map[string]bool{}
	for _, c := range w.conditions() {
		if _, is := c.rule.(*custom); is {
			return // It may read any field.
		}
		for _, name := range c.fields {
			used[strings.TrimPrefix(name, rememberedPrefix)] = true
		}
	}
	for _, f := range w.fields {
		if f.by != nil {
			used[f.by.name] = true
		}
	}
	for _, f := range w.fields {
		if !used[f.name] {
			w.warn(f.at, "no rule reads the field %q; it is only recorded", f.name)
		}
	}
}

// scopes finds what looks like a wildcard and is taken literally.
func (w *warner) scopes() {
	check := func(at yamlfile.Pos, s scope.Scope, grants string) {
		switch {
		case grants != "" && s.Wildcard() != "":
			w.warn(at, "%s is literal where a scope %s; end the scope before it, since a scope holds every path below its own", s.Wildcard(), grants)
		case s.Placeholder() != "":
			w.warn(at, "%s is literal in a scope; for any segment write * or {name}", s.Placeholder())
		}
	}
	for i, s := range w.access.sockets {
		check(w.access.socketsAt[i], s, "allows a WebSocket")
	}
	for _, f := range w.fields {
		if f.remember && f.sources == nil {
			check(f.at.Key("url_contains"), f.scope, "supplies a remembered field")
		} else if f.at.Has("url_contains") {
			check(f.at.Key("url_contains"), f.scope, "")
		}
	}
	for _, p := range w.policies {
		if p.allowSynthetic {
			check(p.at.Key("target_url_contains"), p.scope, "allows synthetic events")
		} else {
			check(p.at.Key("target_url_contains"), p.scope, "")
		}
	}
	for _, c := range w.requestRules {
		if t := c.trigger.request; t != nil {
			check(c.entry.Pos, t.scope, "")
		}
	}
}

func (w *warner) writes() {
	if !w.HasOperations() && len(w.policies) > 0 {
		w.warn(w.policies[0].at, `this agent may send any write that no rule forbids; list those that it needs under "operations"`)
	}
	for _, op := range w.operations.all {
		if !op.drop && !w.Origins().Allow(op.address.Origin()) {
			w.warn(op.entry.Pos, "this operation can never happen, since allowed_origins does not list its origin")
		}
		if op.parameters.lists("any") || op.query.lists("any") {
			w.warn(op.entry.Pos, `[any] allows one parameter, named "any"; to allow all, leave out the brackets`)
		}
		if op.when != nil && !op.drop {
			w.unlistedFields(op.entry.Pos.Key("when"), op.when.Fields(), op)
		}
	}
	for _, c := range w.requestRules {
		if operations := c.trigger.request.operations; operations != nil {
			w.unlistedFields(c.entry.Pos, c.fields, operations...)
		}
	}
}

// unlistedFields finds the parameters that are read, and that no request of these operations can have.
func (w *warner) unlistedFields(at yamlfile.Pos, fields []string, operations ...*operation) {
	for _, field := range fields {
		parts := append(strings.SplitN(field, ".", 3), "", "")
		source, name := params.Source(parts[1]), parts[2]
		if parts[0] != "request" || name == "" || source != params.Query && source != params.Form && source != params.JSON {
			continue
		}
		key := map[bool]string{true: "query", false: "parameters"}[source == params.Query]
		if !slices.ContainsFunc(operations, func(op *operation) bool {
			return source == params.Query && op.query.mayHold(name) || source != params.Query && op.parameters.mayHold(name)
		}) {
			w.warn(at, "%s is never there, since the operation %s does not list it under %q", field, operations[0].name, key)
		}
	}
}

func (w *warner) policy(p *policy) {
	at := p.at.Key("target_url_contains")
	if w.unreachable(p.scope) && len(p.pre)+len(p.post) > 0 {
		w.warn(at, "the rules on this scope can never fire, since allowed_origins does not list its origin")
	}
	byLabel := func(c *condition) bool { return c.trigger.onTarget() || c.name == "prohibit_click_text" }
	if i := slices.IndexFunc(p.pre, byLabel); i >= 0 && !w.HasRequestRules() && w.origins.only(true) == nil {
		w.warn(p.pre[i].entry.Pos, "this rule goes by a button's label or selector, and nothing stands behind it if the site has another way to "+
			"send the same request; add a rule with a request trigger, and allowed_origins")
	}
	for _, c := range w.conditions() {
		if c.policy != p {
			continue
		}
		if why := w.neverFires(c); why != "" {
			w.warn(c.entry.Pos, "this rule can never fire, since %s", why)
		}
		for _, name := range c.fields {
			w.field(c, name)
		}
	}
}

func (w *warner) unreachable(s scope.Scope) bool {
	return s.Absolute() && !w.Origins().Allow(s.Origin())
}

func (w *warner) neverFires(c *condition) string {
	if c.name == RuleUnlisted {
		return ""
	}
	earlier := c.policy.pre
	if c.onAnswer() {
		earlier = w.answerRules
	} else if t := c.trigger.request; t != nil {
		if earlier = w.requestRules; w.unreachable(t.scope) {
			return "allowed_origins does not list the origin of its request"
		}
	}
	if i := slices.Index(earlier, c); i >= 0 {
		earlier = earlier[:i]
	}
	for _, other := range earlier {
		if other.approvals == 0 && (other.preempts(c) || other.phase == c.phase && w.written[other] == w.written[c]) {
			return "the rule at " + other.entry.Pos.String() + " blocks first"
		}
	}
	return ""
}

// preempts reports whether c blocks everything on which a later condition could fail.
func (c *condition) preempts(later *condition) bool {
	mine, theirs := c.trigger, later.trigger
	onLabels := func(blocked []Phrase) bool {
		texts := slices.Concat(theirs.clickText, theirs.exactText)
		return len(texts) > 0 && theirs.keys == nil && theirs.selectors == nil && !slices.ContainsFunc(texts, func(p Phrase) bool {
			return (&Label{folded: []string{p.Folded}}).Find(blocked) == nil
		})
	}
	untriggered := !mine.onInput() && mine.request == nil
	switch r := c.rule.(type) {
	case *prohibitClickText:
		if untriggered && r.AllowUnlabelled == nil && onLabels(r.phrases) {
			return true
		}
	case *deny:
		if mine.request != nil {
			return mine.request.includes(theirs.request)
		}
		// A download is no action on the page.
		if untriggered && later.name != "restrict_downloads" || onLabels(mine.clickText) {
			return true
		}
	}
	return false
}

func (t *requestTrigger) includes(other *requestTrigger) bool {
	if t.operations != nil {
		return other.operations != nil && !slices.ContainsFunc(other.operations, func(op *operation) bool { return !slices.Contains(t.operations, op) })
	}
	unlisted := func(method string) bool { return !slices.Contains(t.methods, method) }
	return t.scope.Includes(other.scope) && (t.methods == nil || other.methods != nil && !slices.ContainsFunc(other.methods, unlisted))
}

func (w *warner) field(c *condition, name string) {
	f := w.fieldNamed[name]
	if member, ok := strings.CutPrefix(name, taskPrefix); ok && !c.policy.shadow && !slices.ContainsFunc(w.taskMembers, func(listed string) bool {
		return strings.HasPrefix(member+".", listed+".") || strings.HasPrefix(listed, member+".")
	}) && !strings.Contains(c.entry.Canonical(), "has("+name) {
		w.warn(c.entry.Pos, `this rule reads %s, so add %s to the policy's "task"; a session without it is then refused at its start`, name, member)
	}
	if f == nil && !strings.Contains(name, ".") {
		var defined []string
		for _, f := range w.fields {
			defined = append(defined, f.name)
		}
		if near := yamlfile.Nearest(name, defined); near != "" {
			w.warn(c.entry.Pos, "no policy defines the field %q, so the page must mark it with data-statelock-key; did you mean %q?", name, near)
		}
	}
	if own := c.policy.scope; f != nil && c.phase == Pre && own.Absolute() && f.scope.Absolute() && !own.Includes(f.scope) && !f.scope.Includes(own) {
		w.warn(c.entry.Pos, "this rule always blocks, since the field %q is never read on this policy's pages; "+
			"give it remember: true and write remembered.%s", name, name)
	}
}

// Notes lists what a policy's author may not expect, and need not change.
func (s *Set) Notes() (notes []string) {
	for _, id := range s.AgentIDs() {
		for _, f := range s.agents[id].fields {
			if f.remember && f.sources == nil && (f.query != nil || f.key != "") {
				notes = append(notes, fmt.Sprintf("%s: note: remembered.%s keeps the value that the site gave the field. If the agent can type there, "+
					"judge what it typed by %[2]s on that page, or by the request's parameter", f.at, f.name))
			}
		}
	}
	return notes
}
