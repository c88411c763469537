package policy

import (
	"regexp"
	"slices"
	"strings"

	"github.com/statelock/statelock/internal/policy/text"
	"github.com/statelock/statelock/internal/yamlfile"
)

// A trigger limits a condition to certain actions. The zero trigger does not.
type trigger struct {
	clickText []Phrase
	exactText []Phrase
	selectors []string
	keys      []string
	request   *requestTrigger
}

// onTarget reports whether the trigger picks elements.
func (t trigger) onTarget() bool {
	return t.clickText != nil || t.exactText != nil || t.selectors != nil
}

// onInput reports whether it picks elements or keys.
func (t trigger) onInput() bool { return t.onTarget() || t.keys != nil }

// trigger reads a condition's trigger, and reports whether it is free of faults.
func (l *loader) trigger(a *Agent, c *condition, n *yamlfile.Node) bool {
	if n == nil || n.Kind == yamlfile.Null {
		return true
	}
	var spec struct {
		ClickText []string       `yaml:"click_text"`
		ExactText []string       `yaml:"click_text_exact"`
		Selector  []string       `yaml:"selector"`
		Key       []string       `yaml:"key"`
		Request   *yamlfile.Node `yaml:"request"`
		Operation *yamlfile.Node `yaml:"operation"`
	}
	faults := len(l.errs)
	if !l.decode(n, `"trigger"`, &spec) {
		return false
	}
	if len(spec.ClickText) > 0 {
		c.trigger.clickText = l.phrases(n.Pos, "click_text", spec.ClickText)
	}
	if n.Pos.Has("click_text_exact") {
		c.trigger.exactText = l.phrases(n.Pos, "click_text_exact", spec.ExactText)
	}
	l.selectors(c, n.Pos, "selector", spec.Selector)
	c.trigger.selectors = spec.Selector
	for i, key := range spec.Key {
		if key == "" || (len(key) > 1 && strings.ContainsAny(key, "+- ")) {
			l.fail(n.Pos.Item("key", i), "%q is not the name of one key, such as Enter, Space or s", key)
		}
		c.trigger.keys = append(c.trigger.keys, keyName(key))
	}
	switch onInput := c.trigger.onInput() || n.Pos.Has("selector"); {
	case spec.Operation != nil && (onInput || spec.Request != nil):
		l.fail(n.Pos.Key("operation"), "an operation trigger cannot be combined with another; write two entries")
	case spec.Operation != nil:
		c.trigger.request = l.operationTrigger(a, c.policy, spec.Operation)
	case spec.Request == nil && !onInput:
		l.fail(n.Pos, "a trigger needs operation, click_text, click_text_exact, selector, key or request")
	case spec.Request == nil:
	case onInput:
		l.fail(n.Pos.Key("request"), "a request trigger cannot be combined with one on a click or a key; write two entries")
	case c.phase != Pre:
		l.fail(n.Pos.Key("request"), "a request trigger works only in pre_conditions; to judge an answer, write trigger: {operation: NAME}")
	default:
		c.trigger.request = l.requestTrigger(spec.Request)
	}
	return len(l.errs) == faults
}

var keyCode = regexp.MustCompile(`^(key[a-z]|digit\d)$`)

// keyName gives the spellings of one key the same name.
func keyName(key string) string {
	switch key = strings.ToLower(key); {
	case key == "space" || key == "spacebar":
		return " "
	case key == "return" || key == "numpadenter" || key == "\r" || key == "\n":
		return "enter"
	case key == "esc":
		return "escape"
	case key == "del":
		return "delete"
	case len(key) > 1 && keyCode.MatchString(key):
		return key[len(key)-1:]
	default:
		return key
	}
}

// Whether a condition is due for an action.
type due int

const (
	never due = iota
	// ifTarget means that the target decides.
	ifTarget
	always
)

func (c *condition) due(act Action) due {
	// Filling a file input clicks nothing, whatever its label says.
	act.Activation = act.Activation && (act.Upload == nil || act.Upload.Dragged)
	t := &c.trigger
	listed := func(key string) bool { return slices.Contains(t.keys, keyName(key)) }
	operates, keyEdge := act.Activation, !act.KeyUp
	if c.phase == Post {
		operates, keyEdge = act.Commit, act.KeyUp
	}
	switch {
	case c.onActivations && !act.Activation && (!c.onUploads || act.Upload == nil):
		return never
	case !t.onInput() && (c.phase == Pre || act.Commit):
		return always
	case t.keys != nil && keyEdge && (listed(act.Key) || slices.ContainsFunc(act.OtherNames[:], listed)):
		return always
	case t.onTarget() && operates:
		return ifTarget
	default:
		return never
	}
}

// runs reports whether the condition applies to the action on this target.
func (c *condition) runs(act Action, s *scene) bool {
	if d := c.due(act); d != ifTarget {
		return d == always
	}
	t := &c.trigger
	if t.clickText != nil || t.exactText != nil {
		if label := s.label(); label.Unknown != "" || label.Find(t.clickText) != nil || label.is(t.exactText) {
			return true
		}
	}
	// A target of which the page could not say may be any target.
	return s.matches(t.selectors, MatchesItself, MatchesRelated, MatchesInvalid, "")
}

// A Label is the text that an action's target goes by.
type Label struct {
	// Unknown says why the text cannot be told. Such a target may be any target.
	Unknown string

	folded []string
	// whole has the element's text and its aria-label apart.
	whole []string
}

const unlabelled = "the target has no readable label"

func labelOf(t *Target) *Label {
	if t == nil || t.Unresolved {
		return &Label{Unknown: "the target could not be identified"}
	}
	label := &Label{whole: []string{text.Fold(t.Text), text.Fold(t.AriaLabel)}}
	for _, name := range append([]string{t.Text + " " + t.AriaLabel}, t.Names...) {
		if folded := text.Fold(name); folded != "" {
			label.folded = append(label.folded, folded)
		}
	}
	if label.folded == nil && isButton(t) {
		label.Unknown = unlabelled
	}
	return label
}

// isButton reports whether the target is a control whose label says what it does.
func isButton(t *Target) bool {
	among := func(s string, list ...string) bool { return slices.Contains(list, strings.ToLower(s)) }
	return among(t.TagName, "button", "a", "summary") || among(t.Role, "button", "link", "menuitem") ||
		among(t.InputType, "submit", "button", "image", "reset")
}

// Find returns the first of the phrases that the label contains, or nil.
func (l *Label) Find(phrases []Phrase) *Phrase {
	for i, p := range phrases {
		for _, name := range l.folded {
			if strings.Contains(name, p.Folded) {
				return &phrases[i]
			}
		}
	}
	return nil
}

// is reports whether one of the texts that the target goes by is one of the phrases, and no more.
func (l *Label) is(phrases []Phrase) bool {
	return slices.ContainsFunc(phrases, func(p Phrase) bool {
		return slices.Contains(l.whole, p.Folded) || slices.Contains(l.folded, p.Folded)
	})
}
