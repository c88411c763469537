package draft

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v4"

	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/policy/learn"
)

// A recording is of one record and one amount, and its draft must hold for the others.

// anyRecord returns a page's URL as a scope, with * for each record in it.
func anyRecord(url string) string {
	site := origin(url)
	segments := strings.Split(strings.TrimPrefix(url, site), "/")
	for i := len(segments) - 1; i > 0; i-- {
		if learn.NamesRecord(segments[i], segments[i-1]) {
			segments[i] = "*"
		}
	}
	return site + strings.Join(segments, "/")
}

// varying matches a number with its currency and its marks, and what stands for a typed value.
var varying = regexp.MustCompile(`(\b[A-Z]{3} )?\S*[\d•]\S*( (\p{Sc}|[A-Z]{3}\b))?`)

// fixedParts returns the parts of a text that are the same for every record and amount, and whether that is all of it.
func fixedParts(text string) (parts []string, whole bool) {
	if !varying.MatchString(text) {
		return []string{text}, true
	}
	// What looks like a currency may be the one word, as in PAY 5.
	for _, form := range []*regexp.Regexp{varying, number} {
		for _, part := range form.Split(text, -1) {
			if part = strings.TrimFunc(part, func(r rune) bool { return !unicode.IsLetter(r) }); len([]rune(part)) > 2 {
				parts = append(parts, part)
			}
		}
		if parts != nil {
			break
		}
	}
	return parts, false
}

var number = regexp.MustCompile(`\S*[\d•].*`)

// fixedLabel returns the longest such part of a step's name, or "".
func (s Step) fixedLabel() (label string, whole bool) {
	parts, whole := fixedParts(s.Name)
	for _, part := range parts {
		if len(part) > len(label) && policy.FoldText(part) != "" {
			label = part
		}
	}
	return label, whole
}

// sameButton tells those without a label by their selectors.
func (s Step) sameButton(other Step) bool {
	mine, mineWhole := s.fixedLabel()
	theirs, theirsWhole := other.fixedLabel()
	return other.clicks() && policy.FoldText(mine) == policy.FoldText(theirs) && mineWhole == theirsWhole && (mine != "" || s.css() == other.css())
}

var (
	positions = regexp.MustCompile(`:nth-[a-z-]+\(\d+\)|(^|[ >])h[1-6]\b`)
	ownName   = regexp.MustCompile(`^[a-z]*(#[A-Za-z_-]+|\[(data-test[a-z-]*|data-cy|data-qa|name)=['"]?[A-Za-z_-]+['"]?\])$`)
)

func namesRecord(css string) bool {
	return strings.ContainsAny(positions.ReplaceAllString(css, ""), "0123456789")
}

// clickTrigger returns one that fires on a step's button, on any record, and on no other button of the good runs.
// The caveat says where it may fall short.
func (w *writer) clickTrigger(s Step) (trigger *yaml.Node, caveat string, err error) {
	label, whole := s.fixedLabel()
	another := func(like func(Step) bool) bool {
		return slices.ContainsFunc(w.good, func(g Step) bool { return g.clicks() && !s.sameButton(g) && like(g) })
	}
	switch css := s.css(); {
	case whole && label != "":
		return inline(word("click_text_exact"), list(label)), "", nil
	case ownName.MatchString(css) && !another(func(g Step) bool { return g.css() == css }):
		return inline(word("selector"), list(css)), "", nil
	case label == "":
		return nil, "", errors.New("a rule is brought to bear by a button's label, its id or a key, and this step shows none that holds for other records")
	case another(func(g Step) bool { return strings.Contains(policy.FoldText(g.Name), policy.FoldText(label)) }):
		return nil, "", errors.New("its button's label changes with the record, and “" + label + "” is in another label of a good run; trigger it by a selector or an operation")
	}
	return inline(word("click_text"), list(label)), "The label changes with the record, so the rule is on any label that has “" + label + "”.", nil
}
