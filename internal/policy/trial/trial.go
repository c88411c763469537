// Package trial runs the gate on pages that are given, for the tools that try policies
// out. Nothing is stored, nothing waits for a reviewer, and no block ends the session.
package trial

import (
	"context"
	"log/slog"
	"time"

	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/gate"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/tasks"
)

// A Session is a gate with what its user sets, and what it last found. It is for one goroutine.
type Session struct {
	*gate.Gate
	// Remembered and Clock are what rules see.
	Remembered policy.Memory
	Clock      time.Time

	// Findings are those of the last action or outcome that was judged, and Outcome is the verdict on the last outcome.
	Findings []policy.Finding
	Outcome  *policy.Verdict
	// Sent is the last request, if it left as a write.
	Sent *gate.Write
}

// New begins a session. End it when it is done.
func New(ctx context.Context, agent *policy.Agent, ledger gate.Ledger, callouts gate.Callouts) *Session {
	s := &Session{Clock: time.Unix(0, 0)}
	s.Gate = gate.New(gate.Params{
		Policy: agent, Settings: &config.Settings{}, Tasks: tasks.NewGroup(ctx, func(err error) { panic(err) }), Logger: slog.New(slog.DiscardHandler),
		Session: ports{s}, Recorder: ports{s}, Memory: ports{s}, Ledger: ledger, Callouts: callouts,
		Now:     func() time.Time { return s.Clock },
		Explain: func(found []policy.Finding) { s.Findings = found },
	})
	return s
}

// End ends the session.
func (s *Session) End() { s.Tasks.Close() }

// Input takes an event through the gate at once.
func (s *Session) Input(a *gate.Action) gate.Result {
	s.Arrive(a)
	return s.Gate.Input(a)
}

// Request takes a request through the gate. cause is the page at the activation that led to it, or nil.
func (s *Session) Request(r policy.Request, cause *policy.Observation, check func(policy.Verdict) policy.Verdict) policy.Verdict {
	a := gate.NewRequest(nil, gate.Request{Request: r})
	if cause != nil {
		a.Request.Cause = &gate.Observation{Observation: *cause}
	}
	a.Paused, a.Check = false, check
	if r.Person != "" {
		s.Control.Give(&gate.Person{ID: r.Person, Confirm: func(context.Context, evidence.Intent) bool { return true }})
		defer s.Control.Give(nil)
	}
	s.Gate.Request(s.Tasks.Context(), a)
	s.Sent = a.Request.Write
	return a.Verdict
}

// ports stands in for a session, its evidence and its memory.
type ports struct{ s *Session }

func (ports) Freeze() bool                             { return true }
func (ports) Frozen() bool                             { return false }
func (ports) Violated(policy.Verdict, int)             {}
func (ports) Fault(string, error)                      {}
func (ports) Refused(*gate.Action)                     {}
func (ports) Send(evidence.Request, bool) (int, error) { return 0, nil }
func (ports) Answer(evidence.Answer, bool) error       { return nil }
func (ports) Decided(string, policy.Verdict, int)      {}
func (ports) Record(evidence.Intent, bool) error       { return nil }
func (ports) Request(evidence.Request)                 {}
func (ports) Screenshot(int, evidence.Shot, []byte)    {}
func (ports) Hide(string)                              {}
func (ports) Redact(text string) string                { return text }
func (ports) Remember(*gate.Observation, string)       {}
func (p ports) Recall() policy.Memory                  { return p.s.Remembered }
func (ports) KeepPolicies(int, []policy.File) error    { return nil }

func (p ports) Finish(o evidence.Outcome) error {
	p.s.Outcome = o.Verdict
	return nil
}

// A Page shows one observation before an action and another after it.
type Page struct {
	Before, After policy.Observation
	// Activates is set if the action operates its target.
	Activates bool
}

// Seen returns the page as it is before the action.
func (p *Page) Seen() *gate.Observation {
	return &gate.Observation{Observation: p.Before, Page: p, Activates: p.Activates}
}

// The methods of a gate.Page, and of its gate.Effects and gate.Picture. The page never changes, so every wait is over at once.

func (p *Page) Observe(context.Context, gate.Plan) (*gate.Observation, error) { return p.Seen(), nil }
func (p *Page) Effects(gate.Mark) gate.Effects                                { return &Page{Before: p.After} }
func (p *Page) Newest() (gate.Picture, time.Duration)                         { return nil, 0 }
func (p *Page) Picture(string) gate.Picture                                   { return p }
func (*Page) Taken(context.Context) bool                                      { return true }
func (*Page) Wait(context.Context) []byte                                     { return []byte{} }
func (*Page) Place() gate.Place                                               { return gate.Place{} }
func (*Page) Subject(context.Context) (gate.Subject, error)                   { return gate.Subject{}, nil }
func (*Page) Pause(ctx context.Context) (context.Context, func())             { return ctx, func() {} }
func (*Page) Settle(context.Context)                                          {}
func (*Page) Pending(gate.Work) bool                                          { return false }
func (*Page) Await(context.Context, gate.Work)                                {}
func (*Page) AwaitChange(context.Context)                                     {}

func (*Page) Within(ctx context.Context, _ time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, 0)
}
