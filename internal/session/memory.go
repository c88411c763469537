package session

import (
	"context"
	"time"

	"github.com/statelock/statelock/internal/browser/page"
	"github.com/statelock/statelock/internal/policy"
)

func (s *session) remembered() policy.Memory {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.Policy.Aged(s.memory, time.Now())
}

// remember keeps the remembered fields that a sight shows, as the site made them, and returns the memory.
func (s *session) remember(sight *page.Sight, source string) policy.Memory {
	docs := sight.Documents
	if sight.Honest != nil {
		docs = sight.Honest.Documents
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, doc := range docs {
		if sight.Forged == "" && !sight.Restyled[i] {
			s.memory = s.Policy.Remember(s.memory, doc, source, time.Now())
		}
	}
	return s.Policy.Aged(s.memory, time.Now())
}

func (s *session) remembers(f *page.Frame) bool {
	_, remembers := s.Policy.Remembers(f.URL())
	return remembers
}

func (s *session) rememberFrame(f *page.Frame, source string) {
	ctx, cancel := context.WithTimeout(s.ctx, s.Settings.CaptureTimeout)
	defer cancel()
	// A page that cannot be read leaves the last values in place.
	if sight, err := f.Observe(ctx, page.Plan{Reads: func(url string) policy.Reads {
		reads, _ := s.Policy.Remembers(url)
		return reads
	}}); err == nil {
		s.remember(sight, source)
	}
}

// rememberTab reads a tab that the agent is about to leave.
func (s *session) rememberTab(tab *page.Tab) {
	if tab.Busy() {
		return
	}
	for _, f := range s.browser.Frames(func(f *page.Frame) bool { return f.Tab == tab && s.remembers(f) }) {
		s.rememberFrame(f, "before_navigation")
	}
}

// Loaded reads a page twice, since many fill in their values just after they load.
func (w watcher) Loaded(f *page.Frame) {
	if !w.remembers(f) {
		return
	}
	w.rememberFrame(f, "page_load")
	select {
	case <-time.After(w.Settings.MemorySettle):
		w.rememberFrame(f, "page_load")
	case <-w.ctx.Done():
	}
}
