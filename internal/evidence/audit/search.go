package audit

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const maxMatches = 3

// A value is a text by which a session is found, with the number of the first step that has it, or 0.
type value struct {
	name, text string
	step       int
}

// searchable collects a session's values.
type searchable map[[2]string]int

func (s searchable) add(name, text string, step int) {
	if first, known := s[[2]string{name, text}]; text != "" && (!known || step != 0 && (first == 0 || step < first)) {
		s[[2]string{name, text}] = step
	}
}

func (s searchable) addStep(step *Step, number int) {
	for name, text := range step.Values() {
		s.add(name, text, number)
	}
	s.add("step", step.Summary, number)
	s.add("typed", step.Typed, number)
	s.add("url", step.URL, number)
}

// values returns them in the order of their steps, and those of no step last.
func (s searchable) values() (all []value) {
	for key, step := range s {
		all = append(all, value{key[0], key[1], step})
	}
	slices.SortFunc(all, func(a, b value) int {
		return cmp.Or(cmp.Compare(uint(a.step-1), uint(b.step-1)), strings.Compare(a.name+a.text, b.name+b.text))
	})
	return all
}

const separators = ",.'’ \u00a0\u202f"

var grouped = regexp.MustCompile(`\d{1,3}(?:[` + separators + `]\d{3})+\b`)

// indexed returns a text as the database has it. Whatever finds the text is, so shortened, a part of that.
func indexed(text string) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune(separators, r) {
			return -1
		}
		return r
	}, strings.ToLower(text))
}

// finds reports whether a text has what is searched for, however the digits of either are grouped.
func finds(search, text string) bool {
	text = strings.ToLower(text)
	return strings.Contains(text, search) || strings.Contains(grouped.ReplaceAllStringFunc(text, indexed), grouped.ReplaceAllStringFunc(search, indexed))
}

// search notes in s the values that it finds, and reports whether it finds the session.
func (s *Summary) search(text string) bool {
	for _, v := range s.values {
		if len(s.Matches) < maxMatches && finds(text, v.text) {
			s.Matches, s.MatchStep = append(s.Matches, fmt.Sprintf("%.100s: %.100s", v.name, v.text)), cmp.Or(s.MatchStep, v.step)
		}
	}
	return s.Matches != nil || strings.HasPrefix(strings.ToLower(s.ID), text)
}
