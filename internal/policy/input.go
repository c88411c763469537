package policy

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/statelock/statelock/internal/policy/amount"
	"github.com/statelock/statelock/internal/policy/text"
)

// An Input is all that a rule can see. Whatever a rule reads through it joins
// the verdict's Basis if the rule holds, and its Evidence if not.
type Input struct {
	scene     *scene
	condition *condition
	// page is nil for a request that no governed page led to.
	page *page
	// foreign is set when that is because the page is on another site, which the policy does not name.
	foreign bool
	// request is nil unless a request is judged, and response unless its answer is.
	request  *judgedRequest
	response *answered
	fields   []Value
	// notes is what the rule adds to its evidence.
	notes map[string]any
}

// A Value is what a field holds.
type Value struct {
	Name  string
	Text  string
	Found bool
	// Problem says why the field was not found, if there is more to say.
	Problem string

	// locale is that of its amount, and dates that of a request's parameter which is no amount.
	locale, dates *amount.Locale
	// kept is its name in the Memory, if it is from there.
	kept string
	// list is set if Text holds items, isDate if it is known to be a date, and entered if the agent put it into the page.
	list, isDate, entered bool
	// strict is set for a request's values. Words around a number are a label on
	// a page, but a server may make anything of them.
	strict bool
	// plain is set where a point is known to be the decimal sign: in JSON's numbers and a policy's.
	plain bool
	// bare is set where an amount may have only digits, a point and a sign, and exact where a text is compared byte for byte.
	bare, exact bool
}

var bareNumber = regexp.MustCompile(`^-?\d+(\.\d+)?$`)

// Amount reads the value as a number, in its field's locale.
func (v Value) Amount() (amount.Amount, error) {
	locale := v.locale
	if locale == nil && v.plain {
		locale = amount.Plain
	}
	a, err := amount.Parse(v.Text, locale)
	switch {
	case err != nil || !v.strict:
		return a, err
	case v.bare && !bareNumber.MatchString(v.Text):
		return amount.Amount{}, errors.New(`it is no plain number, such as 1234.50; if the site writes amounts so, give the operation's request a "locale"`)
	case !a.Bare:
		return amount.Amount{}, errors.New("it holds more than a number and a currency")
	case a.Bracketed:
		return amount.Amount{}, errors.New("it is in brackets, which a server may drop or take for a minus sign")
	}
	return a, nil
}

// String returns "name (text)", for a reason.
func (v Value) String() string {
	// Not cut short: redaction would not know half a card number or secret.
	if n := utf8.RuneCountInString(v.Text); n > 200 {
		return fmt.Sprintf("%s (%d characters)", v.Name, n)
	}
	return fmt.Sprintf("%s (%s)", v.Name, v.Text)
}

// Field returns the field with a name that Setup.Field accepted.
func (in *Input) Field(name string) Value {
	v := in.lookUp(name)
	v.Name = name
	in.note(v)
	return v
}

// note adds a value to those that the rule has read.
func (in *Input) note(v Value) {
	in.fields = append(in.fields, v)
	s := in.scene
	if !strings.HasPrefix(v.Name, taskPrefix) && !strings.HasPrefix(v.Name, rememberedPrefix) && !v.isDate {
		return
	} else if s.vouched == nil {
		s.recalled, s.vouched = Memory{}, map[string]any{}
	}
	if v.kept != "" {
		s.recalled[v.kept], v.Name = s.memory[v.kept], rememberedPrefix+v.kept
	}
	if s.vouched[v.Name] = nil; v.Found {
		s.vouched[v.Name] = v.Text
	}
}

func (in *Input) lookUp(name string) Value {
	if path, ok := strings.CutPrefix(name, "request."); ok && in.request != nil {
		v := in.request.value(path, in.condition.trigger.request.locale)
		if !v.Found && v.Problem == "" {
			v.Problem = in.request.absent(path, in.condition.fields)
		}
		return v
	}
	if local, ok := strings.CutPrefix(name, rememberedPrefix); ok {
		return in.recalled(local)
	} else if place, ok := in.jsonPlace(name); ok {
		return place.value()
	} else if name == "response.status" && in.response != nil {
		return in.response.statusValue()
	} else if name == today && in.condition.zone != nil {
		return in.today()
	}
	p, f := in.page, in.scene.agent.fieldNamed[name]
	switch {
	case in.foreign:
		return Value{Problem: "the page is on another site than the request; if that is right, start target_url_contains with the page's https://host"}
	case p == nil:
		return Value{Problem: "no click or key press on a page of this policy led to the request"}
	case f == nil:
		note(p, &p.basis.Keys, name)
		reading := marked(p.doc, name)
		return Value{Text: reading.Value, Found: reading.Found}
	case !f.readableAt(p.url):
		return Value{Problem: "this page is outside the field's scope"}
	case f.query != nil:
		note(p, &p.basis.Queries, f.query.ID)
	case f.key != "":
		note(p, &p.basis.Keys, f.key)
	default:
		p.read, p.basis.URL = true, true
	}
	return f.read(p.doc)
}

// Label returns the text that the action's target goes by.
func (in *Input) Label() *Label { return in.scene.label() }

// Text returns the page's text, or nil if it was not read.
func (in *Input) Text() *Text {
	if in.page == nil {
		return nil
	}
	return in.page.doc.Text
}

// Shows reports whether the page's text contains a required phrase.
func (in *Input) Shows(phrase Phrase) bool {
	if in.Text() == nil {
		return false
	}
	note(in.page, &in.page.basis.Required, phrase.Folded)
	return strings.Contains(in.page.foldedText(), phrase.Folded)
}

// ShowsProhibited is like Shows but ignores spaces, which layout adds and drops.
func (in *Input) ShowsProhibited(phrase Phrase) bool {
	if in.Text() == nil {
		return false
	}
	p := in.page
	note(p, &p.basis.Prohibited, phrase.Folded)
	if p.compact == nil {
		p.compact = new(text.Compact(p.foldedText()))
	}
	return strings.Contains(*p.compact, text.Compact(phrase.Folded))
}

func (p *page) foldedText() string {
	if p.folded == nil {
		p.folded = new(text.Fold(p.doc.Text.Value))
	}
	return *p.folded
}

// evidence returns the fields that the rule read, with nil for a missing one.
func (in *Input) evidence() map[string]any {
	evidence, fields, remembered := map[string]any{}, map[string]any{}, map[string]any{}
	maps.Copy(evidence, in.notes)
	for _, v := range in.fields {
		fields[v.Name] = nil
		if v.Found {
			fields[v.Name] = v.Text
		}
		if strings.HasPrefix(v.Name, rememberedPrefix) {
			remembered[v.Name] = nil
		}
		if kept, ok := in.scene.memory[v.kept]; ok {
			facts := map[string]any{"value": kept.Value, "url": kept.URL, "source": kept.Source, "captured_at": kept.CapturedAt}
			if remembered[v.Name] = facts; kept.BodySHA256 != "" {
				facts["body_sha256"] = kept.BodySHA256
			}
		}
	}
	if len(fields) > 0 {
		evidence["fields"] = fields
	}
	if len(remembered) > 0 {
		evidence["remembered"] = remembered
	}
	return evidence
}

func blocked(format string, args ...any) *Failure {
	return &Failure{Reason: "Blocked action because " + fmt.Sprintf(format, args...)}
}

// missing fails if any of the values was not found.
func missing(values ...Value) *Failure {
	var names []string
	for _, v := range values {
		switch {
		case v.Found:
		case v.Problem == "":
			names = append(names, v.Name)
		default:
			names = append(names, v.Name+" ("+v.Problem+")")
		}
	}
	if names == nil {
		return nil
	}
	return blocked("required fields were missing: %s", strings.Join(names, ", "))
}
