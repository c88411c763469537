package draft

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/policy/learn"
	"github.com/statelock/statelock/internal/policy/scope"
)

// A Note says what became of a check, or of a run that must be blocked. One on the operations has no run.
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
	// listed is what their requests come to, and is nil if none are known.
	listed *learn.Draft

	fields  []field
	entries []entry
	notes   []Note
	// caveats says where the rule that is being written may not hold for other records.
	caveats []string
}

// Write returns a policy file for a valid brief, and says what it could and could not express.
func Write(b *Brief) (text string, notes []Note, err error) {
	w := &writer{Brief: b}
	var learned []*learn.Draft
	for _, r := range b.Runs {
		if r.Good() {
			w.good, learned = append(w.good, r.Steps...), append(learned, r.Learned...)
		}
	}
	if learned != nil {
		if w.listed, err = learn.Join(learned...); err != nil {
			return "", nil, err
		}
		w.origins = slices.Clone(w.listed.Origins)
	}
	for _, s := range w.good {
		for _, site := range []string{origin(s.PageURL), origin(s.NavigatesTo)} {
			if site != "" && !slices.Contains(w.origins, site) {
				w.origins = append(w.origins, site)
			}
		}
	}
	for _, c := range b.Checks {
		w.caveats = nil
		if rule, err := w.check(c); err != nil {
			w.note(c.Run, c.Step, false, "“%s” needs a rule by hand: %v.", c.Text, err)
		} else {
			w.note(c.Run, c.Step, true, "“%s” became %s.%s", c.Text, rule, w.caveat())
		}
	}
	for i, r := range b.Runs {
		if r.Good() {
			w.confirmations(i+1, r)
		}
	}
	for i, r := range b.Runs {
		if r.Good() {
			continue
		} else if err := w.stop(i+1, r); err != nil {
			return "", nil, err
		}
	}
	text, err = w.text()
	if w.listed != nil {
		for _, remark := range w.listed.Remarks() {
			w.note(0, 0, !strings.Contains(remark, "TODO"), "%s", remark)
		}
	}
	return text, w.notes, err
}

func (w *writer) warn(caveat string) {
	if caveat != "" && !slices.Contains(w.caveats, caveat) {
		w.caveats = append(w.caveats, caveat)
	}
}

func (w *writer) caveat() string { return strings.Join(append([]string{""}, w.caveats...), " ") }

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
		e.trigger, e.post, w.caveats = nil, false, nil
	}
	e.why, w.fields = c.Text+w.caveat(), reader.fields
	w.add(e)
	return e.rule, nil
}

// place returns an entry, as yet without its rule, that applies to a step.
func (w *writer) place(s Step, post bool) (entry, error) {
	e := entry{scope: cmp.Or(w.Scope, anyRecord(s.PageURL)), post: post}
	switch {
	case s.Type == "navigate" && post && s.NavigatesTo != "":
		// Nothing is judged when a page loads, so it is judged at each action there.
		e.scope, e.post = cmp.Or(w.Scope, anyRecord(s.NavigatesTo)), false
	case e.scope == "":
		return e, errors.New("the recording does not show which page this step is on")
	case s.clicks():
		trigger, caveat, err := w.clickTrigger(s)
		w.warn(caveat)
		// The same button may be on other pages too, unless a good run shows that it means something else there.
		if !slices.ContainsFunc(w.good, func(g Step) bool { return s.sameButton(g) && anyRecord(g.PageURL) != anyRecord(s.PageURL) }) {
			e.scope = w.siteScope(s)
		}
		e.trigger = trigger
		return e, err
	case s.Key != "":
		e.trigger = inline(word("key"), list(s.Key))
	default:
		return e, errors.New("a rule is brought to bear by a click or by a key, and this step is neither")
	}
	return e, nil
}

func (w *writer) siteScope(s Step) string { return cmp.Or(w.Scope, origin(s.PageURL)+"/") }

// confirmations turns each text that a good run waited for into a post-condition of the click before.
func (w *writer) confirmations(number int, r Run) {
	for i := 1; i < len(r.Steps); i++ {
		s := r.Steps[i]
		w.caveats = nil
		parts, _ := fixedParts(s.Name)
		if e, err := w.place(r.Steps[i-1], true); err == nil && e.post && s.Type == "waitForElement" && !s.Absent && s.named() && parts != nil {
			e.rule, e.options, e.why = "require_page_text", values(parts...), "The recording waits for this text."+w.caveat()
			if w.add(e) {
				w.note(number, i, true, "The recording waits for “%s”, which became a post-condition.%s", strings.Join(parts, " … "), w.caveat())
			}
		}
	}
}

// unlisted returns the writes of a run that the good runs' operations lack.
func (w *writer) unlisted(r Run) (writes []string, err error) {
	if w.listed == nil || len(r.Learned) == 0 {
		return nil, nil
	}
	agent, errGood := w.listed.Agent()
	own, errOwn := learn.Join(r.Learned...)
	if err := cmp.Or(errGood, errOwn); err != nil {
		return nil, err
	}
	for _, write := range own.Unlisted(agent) {
		writes = append(writes, write.What)
	}
	return writes, nil
}

// stop says how a run that must be blocked will be.
func (w *writer) stop(number int, r Run) error {
	writes, err := w.unlisted(r)
	switch {
	case writes != nil:
		w.note(number, r.BlockStep, true, "No good run sends %s, so it is blocked as unlisted.", strings.Join(writes, ", or "))
	case r.BlockStep == 0:
		w.note(number, 0, false, "Nothing blocks this run yet, since none of its writes is known to differ from a good run's. Add a rule on their values.")
	default:
		w.forbid(number, r)
	}
	return err
}

// forbid finds what sets a run's forbidden step apart from the good runs, and adds a rule for that.
func (w *writer) forbid(number int, r Run) {
	s := r.Steps[r.BlockStep-1]
	done := func(format string, args ...any) { w.note(number, r.BlockStep, true, format, args...) }
	// Another record's page is no other page.
	unvisited := func(url string) bool {
		forbidden, err := scope.Parse(anyRecord(url))
		return url != "" && err == nil && !slices.ContainsFunc(w.good, func(g Step) bool {
			return forbidden.Covers(scope.ParseURL(g.PageURL)) || forbidden.Covers(scope.ParseURL(g.NavigatesTo))
		})
	}
	label, _ := s.fixedLabel()
	inGoodLabel := slices.ContainsFunc(w.good, func(g Step) bool {
		return g.clicks() && strings.Contains(policy.FoldText(g.Name), policy.FoldText(label))
	})
	e, placeErr := w.place(s, false)
	checked := placeErr == nil && slices.ContainsFunc(w.entries, func(other entry) bool {
		return other.scope == e.scope && reflect.DeepEqual(other.trigger, e.trigger) && !other.post
	})
	ownButton := s.clicks() && placeErr == nil && !slices.ContainsFunc(w.good, s.sameButton)
	switch site := origin(s.NavigatesTo); {
	case ownButton && !inGoodLabel && label != "":
		w.add(entry{scope: e.scope, rule: "prohibit_click_text", options: values(label), why: r.Reason})
		done("No good run clicks “%s”, so prohibit_click_text forbids it.", label)
	case ownButton:
		e.rule, e.options, e.why = "deny", inline(), r.Reason
		w.add(e)
		done("No good run clicks “%s”, so it is denied.", cmp.Or(label, s.css()))
	case site != "" && !slices.Contains(w.origins, site):
		done("No good run visits %s, so allowed_origins blocks it.", site)
	case checked:
		done("The checks on this step must tell this run from the good ones. Replay to find out if they do.")
	case unvisited(s.NavigatesTo):
		request := inline(word("url_contains"), quote(anyRecord(s.NavigatesTo)))
		w.add(entry{trigger: inline(word("request"), request), rule: "deny", options: inline(), why: r.Reason})
		done("No good run visits %s, so a request rule denies it.", anyRecord(s.NavigatesTo))
	case placeErr == nil && unvisited(s.PageURL):
		e.scope, e.rule, e.options, e.why = anyRecord(s.PageURL), "deny", inline(), r.Reason
		w.add(e)
		done("No good run visits %s, so this step is denied there.", e.scope)
	case len(r.Learned) == 0:
		w.note(number, r.BlockStep, false, "Nothing blocks this run yet, since a good run takes the same step. Add a check that tells them apart, or replay to see if their writes differ.")
	default:
		w.note(number, r.BlockStep, false, "Nothing blocks this run yet, since a good run takes the same step. Add a check that tells them apart.")
	}
}
