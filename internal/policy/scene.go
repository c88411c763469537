package policy

import (
	"slices"

	"github.com/statelock/statelock/internal/policy/scope"
)

// A scene is one observation while it is judged. It works out each costly form
// of the page once for all rules, and notes what they read.
type scene struct {
	agent  *Agent
	memory Memory
	pages  []page
	target *Target
	// labelled is the target's label, once a rule or a trigger has asked for it.
	labelled *Label
	// selected holds the selectors that were tried on the target.
	selected []string
	// upload and download are set when that is what is judged.
	upload   *Upload
	download *Download
	// passed holds the evidence of the visual checks that held.
	passed []map[string]any

	// recalled holds the remembered values that rules have read, and vouched those and the task's by their fields' names.
	recalled Memory
	vouched  map[string]any

	objections []Objection
	claims     []Claim
	// keyed is set when a rule with a key trigger objects.
	keyed bool
}

type page struct {
	doc   *Document
	url   scope.URL
	basis Basis
	// read is set once basis holds something.
	read            bool
	folded, compact *string
}

func newScene(a *Agent, obs Observation, mem Memory) *scene {
	s := &scene{agent: a, memory: mem, target: obs.Target, pages: make([]page, len(obs.Documents))}
	for i := range obs.Documents {
		s.pages[i] = page{doc: &obs.Documents[i], url: scope.ParseURL(obs.Documents[i].URL), basis: Basis{Document: i}}
	}
	return s
}

// pagesOf returns the documents on which a policy is judged: the outermost in
// its scope. Any site can match a path-only scope, and could frame the real
// page behind values of its own, so each origin's outermost is judged.
func (s *scene) pagesOf(p *policy) []*page {
	var pages []*page
	for i := range s.pages {
		next := &s.pages[i]
		sameOrigin := func(outer *page) bool { return outer.url.Origin() == next.url.Origin() }
		if p.scope.Covers(next.url) && !slices.ContainsFunc(pages, sameOrigin) {
			pages = append(pages, next)
			if p.scope.Everywhere() {
				break
			}
		}
	}
	return pages
}

func (s *scene) label() *Label {
	if s.labelled == nil {
		s.labelled = labelOf(s.target)
	}
	return s.labelled
}

// basis lists what was read. The target counts with the document that holds it.
func (s *scene) basis() []Basis {
	var list []Basis
	for i := range s.pages {
		b := s.pages[i].basis
		b.Target = (s.labelled != nil || s.selected != nil) && i == len(s.pages)-1
		if s.pages[i].read || b.Target {
			list = append(list, b)
		}
	}
	return list
}

func note[T comparable](p *page, list *[]T, item T) {
	p.read = true
	if !slices.Contains(*list, item) {
		*list = append(*list, item)
	}
}
