package audit

import (
	"cmp"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/evidence/scrub"
)

// noteTyping adds an input to what the step typed. Once a part is hidden, all of it is.
func (s *Step) noteTyping(a *evidence.Entry, p evidence.Params) {
	switch {
	case s.gesture != typing, p.Type == "keyUp", s.Hidden, a.Method == "Input.imeSetComposition":
		return
	case p.Text == scrub.Secret || p.Key == scrub.Secret:
		s.Hidden, s.keys = true, ""
	case p.Key == "Backspace":
		_, size := utf8.DecodeLastRuneInString(s.keys)
		s.keys = s.keys[:len(s.keys)-size]
	case p.Type != "rawKeyDown" && p.Key != "Tab" && len(s.keys) < maxTyped:
		s.keys += p.Text
	}
	// Keys that were recorded one by one must not spell out what a record would have left out.
	if s.Typed = s.keys; scrub.Personal(nil, s.keys) != nil {
		s.Typed = scrub.Redacted
	}
}

const maxTyped = 2000

// change words the record of a form control that the agent's code set.
func (t *Target) change() string {
	if t != nil && t.TagName == "SELECT" {
		return fmt.Sprintf("Select “%.60s” in %s", t.Text, t.name(false))
	}
	return "Change " + t.name(false)
}

// name leaves out the text of a field, which is its value.
func (t *Target) name(byText bool) string {
	if t == nil {
		return "the page"
	}
	label := cmp.Or(t.AriaLabel, t.Label)
	if byText {
		label = cmp.Or(strings.Join(strings.Fields(t.Text), " "), label)
	}
	switch {
	case label != "":
		return fmt.Sprintf("“%.60s”", label)
	case t.ID != "":
		return fmt.Sprintf("%s#%.60s", strings.ToLower(t.TagName), t.ID)
	}
	return cmp.Or(strings.ToLower(t.TagName), "the page")
}
