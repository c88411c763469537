package draft

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/policy/scope"
	"github.com/statelock/statelock/internal/yamlfile"
)

// A Note says what became of a check, or of a run that must be blocked.
type Note struct {
	Run  int `json:"run"`
	Step int `json:"step"`
	// Done is unset when the author still has to write the rule.
	Done bool   `json:"done"`
	Text string `json:"text"`
}

// A writer gathers one draft.
type writer struct {
	*Brief
	// good holds the steps of the runs that must pass, and origins the sites that they visit.
	good    []Step
	origins []string

	fields  []field
	entries []entry
	notes   []Note
}

// Write returns a policy file for a valid brief, and says what it could and could not express.
func Write(b *Brief) (text string, notes []Note, err error) {
	w := &writer{Brief: b}
	for _, r := range b.Runs {
		if r.BlockStep == 0 {
			w.good = append(w.good, r.Steps...)
		}
	}
	for _, s := range w.good {
		for _, site := range []string{origin(s.PageURL), origin(s.NavigatesTo)} {
			if site != "" && !slices.Contains(w.origins, site) {
				w.origins = append(w.origins, site)
			}
		}
	}
	for _, c := range b.Checks {
		rule, err := w.check(c)
		if err != nil {
			w.note(c.Run, c.Step, false, "“%s” needs a rule by hand: %v.", c.Text, err)
		} else {
			w.note(c.Run, c.Step, true, "“%s” became %s.", c.Text, rule)
		}
	}
	for i, r := range b.Runs {
		if r.BlockStep == 0 {
			w.confirmations(i+1, r)
		}
	}
	for i, r := range b.Runs {
		if r.BlockStep > 0 {
			w.stop(i+1, r)
		}
	}
	data, err := yamlfile.Marshal(w.document())
	return string(data), w.notes, err
}

func (w *writer) note(run, step int, done bool, format string, args ...any) {
	w.notes = append(w.notes, Note{run, step, done, fmt.Sprintf(format, args...)})
}

// check adds the rule that a check describes, and returns its name.
func (w *writer) check(c Check) (string, error) {
	step := w.Runs[c.Run-1].Steps[c.Step-1]
	e, err := w.place(step, c.Phase == "after")
	if err != nil {
		return "", err
	}
	page := step.PageURL
	if e.post {
		page = cmp.Or(step.NavigatesTo, page)
	}
	reader := &reader{writer: w, run: w.Runs[c.Run-1], page: page, fields: slices.Clone(w.fields)}
	if e.rule, e.options, err = reader.read(c.Text); err != nil {
		return "", err
	}
	if e.rule == "prohibit_click_text" {
		e.trigger, e.post = nil, false
	}
	e.why, w.fields = c.Text, reader.fields
	w.add(e)
	return e.rule, nil
}

// place returns an entry, as yet without its rule, that applies to a step.
func (w *writer) place(s Step, post bool) (entry, error) {
	e := entry{scope: cmp.Or(w.Scope, s.PageURL), post: post}
	switch {
	case s.Type == "navigate" && post && s.NavigatesTo != "":
		// Nothing is judged when a page loads, so it is judged at each action there.
		e.scope, e.post = cmp.Or(w.Scope, s.NavigatesTo), false
	case e.scope == "":
		return e, errors.New("the recording does not show which page this step is on")
	case s.clicks() && s.named():
		e.scope, e.trigger = w.siteScope(s), inline(word("click_text"), list(s.Name))
	case s.Key != "":
		e.trigger = inline(word("key"), list(s.Key))
	default:
		return e, errors.New("a rule is brought to bear by a button's label or by a key, and this step shows neither")
	}
	return e, nil
}

func (w *writer) siteScope(s Step) string { return cmp.Or(w.Scope, origin(s.PageURL)+"/") }

// confirmations turns each text that a good run waited for into a post-condition of the click before.
func (w *writer) confirmations(number int, r Run) {
	for i, s := range r.Steps[1:] {
		if e, err := w.place(r.Steps[i], true); err == nil && e.post && s.Type == "waitForElement" && s.named() {
			e.rule, e.options, e.why = "require_page_text", values(s.Name), "The recording waits for this text."
			if w.add(e) {
				w.note(number, i+1, true, "The recording waits for “%s”, which became a post-condition.", s.Name)
			}
		}
	}
}

// stop finds what sets a run's forbidden step apart from the good runs, and adds a rule for that.
func (w *writer) stop(number int, r Run) {
	s := r.Steps[r.BlockStep-1]
	done := func(format string, args ...any) { w.note(number, r.BlockStep, true, format, args...) }
	// Most sites have an address for each record, so only a page that the author named is forbidden.
	unvisited := func(url string) bool {
		forbidden, err := scope.Parse(url)
		return url != "" && err == nil && !slices.ContainsFunc(w.good, func(g Step) bool {
			return forbidden.Covers(scope.ParseURL(g.PageURL)) || forbidden.Covers(scope.ParseURL(g.NavigatesTo))
		})
	}
	clickedInGoodRun := slices.ContainsFunc(w.good, func(g Step) bool {
		return g.clicks() && strings.Contains(policy.FoldText(g.Name), policy.FoldText(s.Name))
	})
	e, placeErr := w.place(s, false)
	checked := placeErr == nil && slices.ContainsFunc(w.entries, func(other entry) bool {
		return other.scope == e.scope && reflect.DeepEqual(other.trigger, e.trigger) && !other.post
	})
	switch site := origin(s.NavigatesTo); {
	case s.clicks() && s.named() && !clickedInGoodRun && placeErr == nil:
		w.add(entry{scope: e.scope, rule: "prohibit_click_text", options: values(s.Name), why: r.Reason})
		done("No good run clicks “%s”, so prohibit_click_text forbids it.", s.Name)
	case site != "" && !slices.Contains(w.origins, site):
		done("No good run visits %s, so allowed_origins blocks it.", site)
	case checked:
		done("The checks on this step must tell this run from the good ones. Replay to find out if they do.")
	case unvisited(s.NavigatesTo):
		request := inline(word("url_contains"), quote(s.NavigatesTo))
		w.add(entry{trigger: inline(word("request"), request), rule: "deny", options: inline(), why: r.Reason})
		done("No good run visits %s, so a request rule denies it.", s.NavigatesTo)
	case placeErr == nil && unvisited(s.PageURL):
		e.scope, e.rule, e.options, e.why = s.PageURL, "deny", inline(), r.Reason
		w.add(e)
		done("No good run visits %s, so this step is denied there. To cover other such pages, add a check on a value.", s.PageURL)
	default:
		w.note(number, r.BlockStep, false, "Nothing blocks this run yet, since a good run takes the same step. Add a check that tells them apart.")
	}
}
