package evidence

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/statelock/statelock/internal/evidence/scrub"
)

// Every text is searched for every password, so a session has a bound on them.
const (
	maxHiddenValues = 1024
	maxHiddenBytes  = 256 << 10
)

// unreadable stands for a value that is not JSON, and so cannot be redacted.
var unreadable = jsontext.Value(`{"statelock_redacted":"unreadable"}`)

// A redactor removes credentials and personal data from text.
type redactor struct {
	// secrets are the agent's, and may be nil.
	secrets *scrub.Values
	// typed holds what went into password fields. typedValues and typedBytes measure it.
	typed                   scrub.Values
	typedValues, typedBytes int
	// passing is hidden only for now, and may be nil. It is made from passingValues.
	passing       *scrub.Values
	passingValues []string
	// spared holds what looks like personal data and is known not to be.
	spared, ofTask map[string]bool
	// changes counts those to passing and spared.
	changes int
}

// HideSecrets keeps values out of all that is recorded from now on, also those that are added to them later.
func (s *Session) HideSecrets(values *scrub.Values) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.encoder.secrets = values
}

// Find returns the places in a text that a record would leave out.
func (s *Session) Find(text string) []scrub.Span {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.encoder.find(text)
}

func (r *redactor) hide(value string) error {
	if utf8.RuneCountInString(value) < scrub.MinLength {
		return nil
	}
	before := r.typed.Size()
	if len(value) <= maxHiddenBytes {
		if r.typed.Add(value); r.typed.Size() == before {
			return nil
		}
	}
	r.typedValues++
	if r.typedBytes += len(value); r.typedValues > maxHiddenValues || r.typedBytes > maxHiddenBytes {
		return fmt.Errorf("cannot keep more than %d passwords, or %d KiB of them, out of one session's evidence; start a new session", maxHiddenValues, maxHiddenBytes>>10)
	}
	return nil
}

// hideForNow hides, until its next call, the credentials that rules have read: what a state says was entered,
// and the values of a request or its answer. Part of a code, or a token for each request, is not worth hiding for good.
func (r *redactor) hideForNow(s *State, read ...map[string]any) {
	var values []string
	if s != nil {
		values = slices.Clone(s.Entered)
	}
	for _, fields := range read {
		for name, value := range fields {
			if text, _ := value.(string); r.isCredential(name, text) && !slices.Contains(values, text) {
				values = append(values, text)
			}
		}
	}
	if slices.Sort(values); slices.Equal(values, r.passingValues) {
		return
	}
	r.passing, r.passingValues = new(scrub.Values), values
	r.changes++
	for _, value := range values {
		if r.passing.Add(value[:min(len(value), maxTextBytes)]); len(value) < scrub.MinLength {
			r.passing.Add(strconv.Quote(value)) // as a reason has it
		}
	}
}

// isCredential reports whether a field that a rule read holds one.
func (r *redactor) isCredential(name, text string) bool {
	switch source, _, _ := strings.Cut(name, "."); {
	case source != "request" && source != "response" && source != "task", text == "", text == "true", text == "false":
		return false
	// A doubtful name does not hide what the task shows openly, nor the code of an answer's error.
	case source == "task", r.ofTask[text], source == "response" && strings.HasSuffix(name, ".code"):
		return scrub.NamesCredential(name)
	}
	return scrub.IsCredential(name, text)
}

// version grows whenever a text may come to be redacted differently.
func (r *redactor) version() int { return r.secrets.Size() + r.typed.Size() + r.changes }

func (r *redactor) text(s string) string { return scrub.Replace(s, r.find(s)) }

func (r *redactor) find(s string) []scrub.Span {
	spans := scrub.Patterns(r.passing.Find(r.typed.Find(r.secrets.Find(nil, s), s), s), s)
	return slices.DeleteFunc(spans, func(m scrub.Span) bool { return m.Mark == scrub.Redacted && r.isSpared(s[m.Start:m.End]) })
}

// maxDepth leaves room for the levels that a record adds around a value, far
// inside what JSON readers accept.
const maxDepth = 200

// name returns a member's name redacted. One of only letters and underscores is the
// format's own word, which a password such as "type" must not remove: that would also
// give it away. Any other, such as a request's parameter, is a page's to choose.
func (r *redactor) name(s string) string {
	if scrub.IsName(s) {
		return s
	}
	return r.text(s)
}

// json returns a copy of v with every string redacted.
func (r *redactor) json(v jsontext.Value) jsontext.Value {
	if len(v) == 0 {
		return nil
	}
	var out bytes.Buffer
	out.Grow(len(v) + 1)
	dec, enc := jsontext.NewDecoder(bytes.NewBuffer(v), lenient), jsontext.NewEncoder(&out, lenient)
	for {
		token, err := dec.ReadToken()
		if err != nil || dec.StackDepth() > maxDepth {
			return unreadable
		}
		if token.Kind() == '"' {
			if kind, n := dec.StackIndex(dec.StackDepth()); kind == '{' && n%2 == 1 {
				token = jsontext.String(r.name(token.String()))
			} else {
				token = jsontext.String(r.text(token.String()))
			}
		}
		if enc.WriteToken(token) != nil {
			return unreadable
		}
		if dec.StackDepth() == 0 {
			return bytes.TrimSpace(out.Bytes())
		}
	}
}
