package session

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/statelock/statelock/internal/browser/page"
	"github.com/statelock/statelock/internal/gate"
	"github.com/statelock/statelock/internal/policy"
)

// memory keeps a session's remembered fields. It is the gate's Memory.
type memory struct {
	*core
	mu     sync.Mutex // guards fields
	fields policy.Memory
}

func (m *memory) Recall() policy.Memory {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.fields
}

// rememberAnswer parses the answer outside the lock.
func (m *memory) rememberAnswer(source *policy.Source, r policy.Response) {
	found := source.Read(r, m.Recall(), time.Now())
	m.mu.Lock()
	defer m.mu.Unlock()
	m.fields = m.fields.With(found)
}

// Remember keeps the remembered fields that an observation shows, as the site made them.
func (m *memory) Remember(seen *gate.Observation, source string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for i, doc := range cmp.Or(seen.WithoutAgentEdits, &seen.Observation).Documents {
		if seen.Forged == "" && !seen.Restyled[i] {
			m.fields = m.Policy.Remember(m.fields, doc, source, time.Now())
		}
	}
}

func (m *memory) remembers(f *page.Frame) bool {
	_, remembers := m.Policy.Remembers(f.URL())
	return remembers
}

func (m *memory) read(f *page.Frame, source string) {
	ctx, cancel := context.WithTimeout(m.ctx, m.Settings.CaptureTimeout)
	defer cancel()
	// A page that cannot be read leaves the last values in place.
	if seen, err := f.Observe(ctx, gate.Plan{Reads: func(url string) policy.Reads {
		reads, _ := m.Policy.Remembers(url)
		return reads
	}}); err == nil {
		m.Remember(seen, source)
	}
}

// leaving reads a tab that the agent is about to leave.
func (m *memory) leaving(tab *page.Tab) {
	if tab.Busy() {
		return
	}
	for _, f := range m.browser.Frames(func(f *page.Frame) bool { return f.Tab == tab && m.remembers(f) }) {
		m.read(f, "before_navigation")
	}
}

// loaded reads a page twice, since many fill in their values just after they load.
func (m *memory) loaded(f *page.Frame) {
	if !m.remembers(f) {
		return
	}
	m.read(f, "page_load")
	select {
	case <-time.After(m.Settings.MemorySettle):
		m.read(f, "page_load")
	case <-m.ctx.Done():
	}
}
