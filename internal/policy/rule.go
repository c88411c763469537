package policy

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/statelock/statelock/internal/policy/expr"
	"github.com/statelock/statelock/internal/policy/text"
	"github.com/statelock/statelock/internal/yamlfile"
)

// A Rule is one kind of check. Its options are decoded into it by their yaml
// tags, and it is then shared by all sessions, so Check must not change it.
type Rule interface {
	// Prepare validates the options and declares what Check needs.
	Prepare(s *Setup)
	// Check returns nil when the rule holds.
	Check(in *Input) *Failure
}

// rules holds every rule, by its name in a policy.
var rules = map[string]func() Rule{
	"assert":              func() Rule { return &assert{} },
	"assert_compare":      func() Rule { return &assertCompare{} },
	"assert_field_equal":  func() Rule { return &assertFieldEqual{} },
	"deny":                func() Rule { return &deny{} },
	"http_assert":         func() Rule { return &httpAssert{} },
	"limit":               func() Rule { return &limit{} },
	"prohibit_click_text": func() Rule { return &prohibitClickText{} },
	"prohibit_page_text":  func() Rule { return &prohibitPageText{} },
	"require_page_text":   func() Rule { return &requirePageText{} },
	"restrict_downloads":  func() Rule { return &restrictDownloads{} },
	"restrict_uploads":    func() Rule { return &restrictUploads{} },
	"unique":              func() Rule { return &unique{} },
	"visual_assert":       func() Rule { return &visualAssert{} },
}

// A Failure says why a rule does not hold.
type Failure struct {
	Reason string
	// Final is set when waiting for the page cannot make the rule hold.
	Final bool
}

// A condition is one entry of pre_conditions or post_conditions.
type condition struct {
	policy  *policy
	phase   Phase
	name    string
	rule    Rule
	trigger trigger
	// entry is the condition as written, and fields the names that its options give.
	entry  *yamlfile.Node
	fields []string
	// order is its place among the agent's rules on requests.
	order int
	// selectors are those that its trigger and its rule try on the target.
	selectors []string
	// zone is that of its calendar, if it has one.
	zone *time.Location

	readsText, forbids, onActivations, onUploads, callsOut bool
	// approvals is how many reviewers may overrule a failure, or 0 if none may.
	approvals int
	approvers []string
}

func (l *loader) condition(a *Agent, p *policy, phase Phase, n *yamlfile.Node) *condition {
	if n.Kind == yamlfile.Null {
		return nil
	}
	known := slices.Sorted(maps.Keys(rules))
	faults := len(l.errs)
	entry, triggerNode := n.Cut("trigger")
	entry, misplaced := entry.Cut("on_fail")
	if misplaced != nil {
		l.fail(n.Pos.Key("on_fail"), `"on_fail" goes among the rule's options, not beside the rule`)
	}
	var named []yamlfile.Entry
	for _, e := range entry.Entries {
		if rules[e.Key] == nil {
			l.unknownRule = true
			l.errs = append(l.errs, e.Pos.Unknown("rule", e.Key, append(known, "trigger")))
		} else {
			named = append(named, e)
		}
	}
	if len(named) == 0 && len(l.errs) == faults {
		l.fail(n.Pos, "an entry needs a rule, such as require_page_text: {values: [Invoice]}")
	}
	c := &condition{policy: p, phase: phase, entry: n}
	triggerOK := l.trigger(a, c, triggerNode)
	if len(named) == 0 {
		return nil
	}
	for _, e := range named[1:] {
		l.fail(e.Pos, `an entry holds one rule; start a new entry with "- %s"`, e.Key)
	}
	c.name, c.rule = named[0].Key, rules[named[0].Key]()
	if l.options(c, named[0]) {
		c.rule.Prepare(&Setup{l, a, c, named[0].Pos, named[0].Value.Pos, triggerOK})
	}
	if c.onAnswer() && c.readsText {
		l.fail(named[0].Pos, "%s reads a page, and this trigger judges an answer; use assert on response.status or response.json", c.name)
	}
	return c
}

// options decodes a rule's own options, and those that every rule takes.
func (l *loader) options(c *condition, e yamlfile.Entry) bool {
	options, misplaced := e.Value.Cut("trigger")
	if misplaced != nil {
		l.fail(e.Value.Pos.Key("trigger"), `"trigger" goes beside the rule, not among its options`)
	}
	options = l.onFail(c, options)
	return l.decode(options, "the options of "+e.Key, optionsOf(c.rule))
}

// A Setup is what a rule is given while its policy loads.
type Setup struct {
	loader    *loader
	agent     *Agent
	condition *condition
	// name and options are the places of the rule's name and of its options.
	name, options yamlfile.Pos
	// triggerOK is unset when the trigger is at fault, and nothing follows from it.
	triggerOK bool
}

// Errorf reports a fault in one option, or in the whole rule if that is absent.
func (s *Setup) Errorf(option, format string, args ...any) {
	at := s.name
	if s.options.Has(option) {
		at = s.options.Key(option)
	}
	s.loader.fail(at, format, args...)
}

// ReadsText declares that Check reads the page's text.
func (s *Setup) ReadsText() { s.condition.readsText = true }

// onAnswer reports whether the condition is a post-condition on an operation.
func (c *condition) onAnswer() bool { return c.phase == Post && c.trigger.request != nil }

// Forbids declares that the rule holds until something appears on the page.
func (s *Setup) Forbids() { s.condition.forbids = true }

// OnActivations limits the rule to actions that operate their target.
func (s *Setup) OnActivations() { s.condition.onActivations = true }

// PreOnly refuses the rule as a post-condition.
func (s *Setup) PreOnly() {
	if s.condition.phase != Pre {
		s.Errorf("", "%s works only in pre_conditions", s.condition.name)
	}
}

// RequestsOnly refuses the rule without a request trigger.
func (s *Setup) RequestsOnly() {
	if s.triggerOK && s.condition.trigger.request == nil {
		s.Errorf("", "%s needs a request trigger, such as trigger: {operation: pay} or trigger: {request: {method: POST}}", s.condition.name)
	}
}

var (
	nameForm        = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	requestNameForm = regexp.MustCompile(`^request\.((form|json|query|path|graphql)\..|(form|json|query)$)`)
)

// Field checks the name of a field that an option gives.
func (s *Setup) Field(option, name string) {
	s.fieldOrList(option, name)
	s.loader.later = append(s.loader.later, func() {
		base, _, hasKey := strings.Cut(name, "[")
		f := s.agent.fieldNamed[strings.TrimPrefix(base, rememberedPrefix)]
		switch shape := s.agent.shapeOf(base); {
		case !strings.HasPrefix(name, rememberedPrefix) && hasKey:
		case shape == expr.List, shape == expr.Keyed && f.isList():
			s.Errorf(option, "%s is a list, which only the assert rule reads, as in sum(%s)", name, name)
		case shape == expr.Keyed && !hasKey:
			s.Errorf(option, "%s has a value for each key; write one such as %[1]s[task.invoice]", name)
		case shape != expr.Keyed && hasKey:
			s.Errorf(option, `%s has no keys; give its field "by"`, base)
		}
	})
}

func (s *Setup) fieldOrList(option, name string) {
	local, remembered := strings.CutPrefix(name, rememberedPrefix)
	if base, key, hasKey := strings.Cut(local, "["); remembered && hasKey && isKeyed(key) {
		s.Field(option, strings.TrimSuffix(key, "]"))
		name, local = rememberedPrefix+base, base
	}
	s.condition.fields = append(s.condition.fields, name)
	member, inTask := strings.CutPrefix(name, taskPrefix)
	switch {
	case requestNameForm.MatchString(name):
		s.requestField(option, name)
	case inTask && memberForm.MatchString(member):
	case responseNameForm.MatchString(name):
		if s.triggerOK && !s.condition.onAnswer() {
			s.Errorf(option, `%s exists only in post_conditions with trigger: {operation: NAME}; for an earlier answer, define a field with "response"`, name)
		}
	case !nameForm.MatchString(local):
		s.Errorf(option, "%q is no field name; write NAME, remembered.NAME, task.NAME, request.form.NAME, "+
			"request.json.PATH or request.query.NAME, and a constant as \"value\"", name)
	case remembered:
		s.loader.later = append(s.loader.later, func() { s.checkRemembered(option, local) })
	default:
		s.loader.later = append(s.loader.later, func() { s.checkOnPage(option, name) })
	}
}

func (s *Setup) checkOnPage(option, name string) {
	if f := s.agent.fieldNamed[name]; f != nil && f.sources != nil {
		s.Errorf(option, "the field %s comes from a response; write remembered.%[1]s", name)
	} else if s.condition.onAnswer() {
		s.Errorf(option, "%s is a page's field, and this trigger judges an answer; read response.status or response.json", name)
	}
}

func (s *Setup) requestField(option, name string) {
	switch t := s.condition.trigger.request; {
	case !s.triggerOK:
	case t == nil:
		s.Errorf(option, "%s exists only under a request trigger", name)
	case t.operations == nil && (strings.HasPrefix(name, pathPrefix) || strings.HasPrefix(name, "request.graphql.")):
		s.Errorf(option, "%s exists only under trigger: {operation: NAME}", name)
	default:
		for _, op := range t.operations {
			if problem := op.lacks(name); problem != "" {
				s.Errorf(option, "%s", problem)
			}
		}
	}
}

func (s *Setup) checkRemembered(option, name string) {
	var known []string
	for _, f := range s.agent.fields {
		if f.remember {
			known = append(known, f.name)
		}
	}
	switch {
	case slices.Contains(known, name):
	case len(known) == 0 || s.agent.fieldNamed[name] != nil:
		s.Errorf(option, "remembered.%s needs a field %q with remember: true in a policy of this agent", name, name)
	default:
		s.loader.errs = append(s.loader.errs, s.options.Key(option).Unknown("remembered field", name, known))
	}
}

// A Phrase is text to look for.
type Phrase struct{ Written, Folded string }

// Phrases checks and folds the texts that an option lists.
func (s *Setup) Phrases(option string, values []string) []Phrase {
	return s.loader.phrases(s.options, option, values)
}

func (l *loader) phrases(at yamlfile.Pos, key string, values []string) []Phrase {
	if len(values) == 0 {
		l.fail(at.Key(key), "%q needs at least one text", key)
	}
	phrases := make([]Phrase, len(values))
	for i, v := range values {
		if phrases[i] = (Phrase{v, text.Fold(v)}); phrases[i].Folded == "" {
			l.fail(at.Item(key, i), "this text has no visible character")
		}
	}
	return phrases
}

// FoldText returns s as require_page_text compares it: in Unicode NFKC, with
// case folded, invisible characters removed and one space between words.
func FoldText(s string) string { return text.Fold(s) }
