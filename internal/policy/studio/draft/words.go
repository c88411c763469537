package draft

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/policy/amount"
)

// A reader turns one check into a rule. It knows a few forms of sentence and
// refuses the rest, since a guess would become a rule that looks right.
type reader struct {
	*writer
	run Run
	// page is where the rule is judged.
	page string
	// fields holds the draft's fields, with those that this check adds.
	fields []field
}

const (
	quotedList = `("[^"]+"(?:(?:,| and| or|, and|, or) "[^"]+")*)`
	be         = `(?:is|are|must be|should be|stays) `
)

func sentence(form string) *regexp.Regexp { return regexp.MustCompile(`(?i)^(?:` + form + `)$`) }

var (
	quoted = regexp.MustCompile(`"([^"]+)"`)

	neverClick = sentence(`(?:the agent )?(?:never|do not|don't|must not|may not|must never) (?:clicks?|press(?:es)?)(?: on)? ` + quotedList)
	pageLacks  = sentence(`(?:the page |it )?(?:does not|doesn't|must not|should not|never) (?:shows?|says?|contains?) ` + quotedList +
		`|` + quotedList + ` (?:is not|are not|must not be|is never) (?:shown|visible|on the page)`)
	pageShows = sentence(`(?:the page |it )?(?:must |should )?(?:shows?|says?|contains?) ` + quotedList +
		`|` + quotedList + ` ` + be + `(?:shown|visible|on the page)`)
	addsUp  = sentence(`(.+?) (?:must |should )?(?:adds?|sums?) up to (.+)`)
	oneOf   = sentence(`(.+?) ` + be + `one of ` + quotedList)
	compare = []struct {
		op   string
		form *regexp.Regexp
	}{
		{"<=", sentence(`(.+?) (?:` + be + `(?:at most|no more than|not more than|not over)|(?:does|must|should) not exceed|<=) (.+)`)},
		{">=", sentence(`(.+?) (?:` + be + `(?:at least|no less than|not less than)|>=) (.+)`)},
		{"<", sentence(`(.+?) (?:` + be + `(?:less than|under|below)|<) (.+)`)},
		{">", sentence(`(.+?) (?:` + be + `(?:more than|greater than|over|above)|>) (.+)`)},
		{"==", sentence(`(.+?) (?:(?:must |should )?(?:equals?|match(?:es)?)|` + be + `(?:equal to|the same as)|==?|is|must be) (.+)`)},
	}
	plainQuotes = strings.NewReplacer("“", `"`, "”", `"`, "„", `"`, "’", "'")
)

// read returns the rule's name, and its options.
func (r *reader) read(text string) (rule string, options *yaml.Node, err error) {
	text = strings.TrimSuffix(strings.Join(strings.Fields(plainQuotes.Replace(text)), " "), ".")
	switch {
	case slices.ContainsFunc(texts(text), func(s string) bool { return policy.FoldText(s) == "" }):
		return "", nil, errors.New("a text in quotes has no visible character")
	case neverClick.MatchString(text):
		return "prohibit_click_text", values(texts(text)...), nil
	case pageLacks.MatchString(text):
		return "prohibit_page_text", values(texts(text)...), nil
	case pageShows.MatchString(text) && strings.Contains(strings.ToLower(text), ` or "`):
		return "", nil, errors.New("require_page_text needs every one of its texts")
	case pageShows.MatchString(text):
		if varying.MatchString(strings.Join(texts(text), " ")) {
			r.warn("Its text has a number, so it may fit only this record.")
		}
		return "require_page_text", values(texts(text)...), nil
	}
	if m := addsUp.FindStringSubmatch(text); m != nil {
		list, errList := r.field(m[1], true)
		total, errTotal := r.field(m[2], false)
		return "assert", inline(word("expr"), quote("sum("+list+") == "+total)), cmp.Or(errList, errTotal)
	}
	if m := oneOf.FindStringSubmatch(text); m != nil {
		name, err := r.field(m[1], false)
		return "assert", inline(word("expr"), quote(name+" in "+exprList(texts(m[2])))), err
	}
	for _, c := range compare {
		if m := c.form.FindStringSubmatch(text); m != nil {
			return r.comparison(m[1], c.op, m[2])
		}
	}
	return "", nil, errors.New(`without a model, write it like: the page shows "Paid", or: #total is at most 500`)
}

func texts(s string) (all []string) {
	for _, m := range quoted.FindAllStringSubmatch(s, -1) {
		all = append(all, m[1])
	}
	return all
}

// exprList writes texts as a list in an expression.
func exprList(texts []string) string {
	items := make([]string, len(texts))
	for i, text := range texts {
		items[i] = strconv.Quote(text)
	}
	return "[" + strings.Join(items, ", ") + "]"
}

func (r *reader) comparison(left, op, right string) (rule string, options *yaml.Node, err error) {
	name, err := r.field(left, false)
	if err != nil {
		return "", nil, err
	}
	rule, options = "assert_field_equal", inline(word("left"), word(name))
	if op != "==" {
		rule = "assert_compare"
		set(options, "op", quote(op))
	}
	if sum, err := amount.Parse(right, amount.Plain); err == nil && sum.Bare {
		value := word(sum.Number.Text('f'))
		if sum.HasCurrency() {
			value = quote(right)
		}
		set(options, "value", value)
	} else if m := quoted.FindStringSubmatch(right); m != nil && m[0] == right && op == "==" {
		set(options, "value", quote(m[1]))
	} else if other, err := r.field(right, false); err != nil {
		return "", nil, err
	} else if other == name {
		return "", nil, errors.New("both sides name the same element")
	} else {
		set(options, "right", word(other))
	}
	return rule, options, nil
}

var (
	markupKey = sentence(`[a-z][a-z0-9]*(?:_[a-z0-9]+)+`)
	byStep    = sentence(`(?:the value (?:of|in|at) )?step (\d+)`)
	selector  = sentence("(?:`([^`]+)`|([#.][a-z][\\w-]*))(?: (?:on|at|from|in) step (\\d+))?")
	wordForm  = regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+|\d+`)
)

// field returns the name by which a rule reads the value that some words stand for.
func (r *reader) field(words string, isList bool) (string, error) {
	if m := selector.FindStringSubmatch(words); m != nil {
		page := r.page
		if m[3] != "" {
			s, err := r.step(m[3])
			if err != nil {
				return "", err
			}
			page = cmp.Or(s.NavigatesTo, s.PageURL)
		}
		return r.define(m[1]+m[2], page, isList), nil
	}
	if isList {
		return "", errors.New("name the items by a selector, such as `td.amount`")
	}
	if markupKey.MatchString(words) {
		return words, nil
	}
	var s Step
	var err error
	if m := byStep.FindStringSubmatch(words); m != nil {
		s, err = r.step(m[1])
	} else {
		s, err = r.touched(words)
	}
	if err == nil && s.css() == "" {
		err = fmt.Errorf("the recording has no CSS selector for “%s”", words)
	}
	if err != nil {
		return "", err
	}
	return r.define(s.css(), s.PageURL, false), nil
}

func (r *reader) step(number string) (Step, error) {
	n, err := strconv.Atoi(number)
	if err != nil || n < 1 || n > len(r.run.Steps) {
		return Step{}, fmt.Errorf("this run has no step %s", number)
	}
	return r.run.Steps[n-1], nil
}

func wordsOf(s string) []string {
	found := wordForm.FindAllString(s, -1)
	for i := range found {
		found[i] = strings.ToLower(found[i])
	}
	return found
}

// touched finds the one element of the run whose selector or name holds all the words.
func (r *reader) touched(words string) (Step, error) {
	wanted := slices.DeleteFunc(wordsOf(words), func(w string) bool { return w == "the" })
	var found []Step
	for _, s := range r.run.Steps {
		has := wordsOf(s.css() + " " + s.Name)
		lacks := func(w string) bool { return !slices.Contains(has, w) }
		same := func(other Step) bool { return other.css() == s.css() && other.PageURL == s.PageURL }
		if len(wanted) > 0 && s.css() != "" && !slices.ContainsFunc(wanted, lacks) && !slices.ContainsFunc(found, same) {
			found = append(found, s)
		}
	}
	if len(found) != 1 {
		return Step{}, fmt.Errorf("“%s” fits %d of the elements that this run clicks or fills in; name one by its selector, such as #total, or as “step 3”", words, len(found))
	}
	return found[0], nil
}

// define adds a field. One on another page than the rule's is remembered from there.
func (r *reader) define(css, page string, isList bool) string {
	f := field{selector: css, isList: isList, scope: origin(page) + "/", remember: page != r.page}
	if f.remember || page == "" {
		// The scope of a remembered field has no wildcard, and holds every page below it.
		above, _, ofRecord := strings.Cut(anyRecord(page), "/*")
		if f.scope = cmp.Or(above, r.Scope); ofRecord {
			f.scope += "/"
			r.warn("It remembers " + css + " from the last page that the agent saw under " + f.scope + `, whichever record that was; "by" ties it to one.`)
		}
	}
	if namesRecord(css) {
		r.warn("The selector " + css + " has a number, and may fit only this record.")
	}
	if i := slices.IndexFunc(r.fields, func(other field) bool { f.name = other.name; return other == f }); i < 0 {
		base := strings.TrimLeft(strings.Join(wordsOf(css[strings.LastIndexAny(css, "#. ")+1:]), "_"), "0123456789_")
		base = cmp.Or(base, "value")
		// An expression could not name a field by one of these words.
		if slices.Contains(reserved, base) {
			base += "_value"
		}
		f.name = base
		for n := 2; slices.ContainsFunc(r.fields, func(other field) bool { return other.name == f.name }); n++ {
			f.name = fmt.Sprint(base, "_", n)
		}
		r.fields = append(r.fields, f)
	}
	if f.remember {
		return "remembered." + f.name
	}
	return f.name
}

var reserved = strings.Fields("as break const continue else false for function if import in let loop namespace null package return true var void while")
