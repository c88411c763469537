package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/input"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/tasks"
)

const site = "https://erp.example"

// A fixture is a gate and all that it works with. It notes each call that matters, and fails the one that it is told to.
type fixture struct {
	*Gate
	ledger policy.Ledger

	mu    sync.Mutex // guards the fields below
	calls []string
	// failing names a call, and skip counts those of its name that still work.
	failing string
	skip    int
	fail    func(context.Context) error
	frozen  bool
	// fields, text and target are what the page shows, and changed is closed when that changes.
	fields       map[string]string
	text, target string
	changed      chan struct{}
	// decide stands for the reviewers.
	decide   func() string
	outcomes []evidence.Outcome
}

// gated runs a test on a gate for a policy with these keys, on a clock that moves only when all are waiting.
func gated(t *testing.T, name, keys string, test func(*testing.T, *fixture)) {
	t.Helper()
	text := "policies:\n  - agent_id: clerk\n    " + strings.ReplaceAll(strings.TrimSpace(keys), "\n", "\n    ")
	set, err := policy.Load(policy.File{Name: "policy.yaml", Data: []byte(text)})
	if err != nil {
		t.Fatal(err)
	}
	agent, _ := set.Agent("clerk")
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			f := &fixture{fields: map[string]string{"invoice": "INV-7", "amount": "900"}, target: "Pay", changed: make(chan struct{})}
			f.decide = func() string { return policy.Approved }
			group := tasks.NewGroup(t.Context(), func(err error) { t.Error(err) })
			defer group.Close()
			f.Gate = New(Params{
				Policy: agent, Settings: config.Default(), Tasks: group, Logger: slog.New(slog.DiscardHandler), Now: time.Now,
				Session: ports{f}, Recorder: ports{f}, Ledger: ports{f}, Reviewers: ports{f}, Callouts: ports{f}, Memory: ports{f},
			})
			test(t, f)
		})
	})
}

func (f *fixture) with(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
}

// show changes the page.
func (f *fixture) show(change func()) {
	f.with(func() {
		change()
		close(f.changed)
		f.changed = make(chan struct{})
	})
}

func (f *fixture) call(ctx context.Context, name string) error {
	fails := false
	f.with(func() {
		if f.calls = append(f.calls, name); name == f.failing {
			fails = f.skip <= 0
			f.skip--
		}
	})
	if fails {
		return f.fail(ctx)
	}
	return nil
}

func (f *fixture) note(name string) { _ = f.call(context.Background(), name) }

// noted returns the calls so far that begin with one of the words, or all of them.
func (f *fixture) noted(words ...string) (calls string) {
	synctest.Wait()
	f.with(func() {
		calls = strings.Join(slices.DeleteFunc(slices.Clone(f.calls), func(call string) bool {
			return words != nil && !slices.Contains(words, strings.Fields(call)[0])
		}), ", ")
	})
	return calls
}

func (f *fixture) expect(t *testing.T, want string, words ...string) {
	t.Helper()
	if got := f.noted(words...); got != want {
		t.Errorf("got:  %s\nwant: %s", got, want)
	}
}

func (f *fixture) releases(a *Action, then ...func()) *Action {
	a.Release = func() bool {
		f.note("release")
		for _, act := range then {
			act()
		}
		return true
	}
	return a
}

// input takes one event through the gate. during runs while the page has it.
func (f *fixture) input(e input.Event, during ...func()) Result {
	e.Tab = "tab"
	a := f.releases(&Action{Event: e, Page: ports{f}}, during...)
	if f.Arrive(a) != input.Taken {
		return Refused
	}
	return f.Input(a)
}

func mouse(kind string) input.Event { return input.Parse(input.MouseMethod, input.Params{Type: kind}) }

func key(kind, name string) input.Event {
	return input.Parse(input.KeyMethod, input.Params{Type: kind, Key: name})
}

// click returns the result of the release.
func (f *fixture) click(during ...func()) Result {
	f.input(mouse("mousePressed"))
	return f.input(mouse("mouseReleased"), during...)
}

func (f *fixture) request(method, url string) (*Action, Result) {
	r := policy.Request{Method: method, URL: url}
	a := f.releases(NewRequest(ports{f}, Request{Request: r, Line: evidence.Request{Method: method, URL: url, InitiatedBy: evidence.BySite}}))
	return a, f.Request(f.ctx, a)
}

func (f *fixture) download() Result {
	return f.Download(f.releases(NewDownload(ports{f}, &Download{Download: policy.Download{Pages: []string{site}}})), Begins)
}

// judgeAgain is the lock's question about the event that the page has.
func (f *fixture) judgeAgain() Result {
	a := &Action{Page: ports{f}}
	a.Activation = true
	return f.JudgeAgain(a, true, true)
}

// ports has the methods of every collaborator.
type ports struct{ f *fixture }

func (p ports) Freeze() (first bool) {
	p.f.with(func() { first, p.f.frozen = !p.f.frozen, true })
	return first
}

func (p ports) Frozen() (frozen bool) {
	p.f.with(func() { frozen = p.f.frozen })
	return frozen
}

func (p ports) Fault(string, error) {
	p.Freeze()
	p.f.note("fault")
}

func (p ports) Violated(v policy.Verdict, _ int)    { p.f.note("violated " + v.Rule) }
func (p ports) Refused(a *Action)                   { p.f.note("refused " + a.Verdict.Rule) }
func (ports) Decided(string, policy.Verdict, int)   {}
func (ports) Screenshot(int, evidence.Shot, []byte) {}
func (ports) KeepPolicies(int, []policy.File) error { return nil }
func (ports) Hide(string)                           {}
func (ports) Redact(text string) string             { return text }
func (ports) Remember(*Observation, string)         {}
func (ports) Recall() policy.Memory                 { return nil }
func (ports) Report(policy.Verdict, int)            {}
func (ports) Amend(string, policy.Verdict)          {}
func (p ports) Request(evidence.Request)            { p.f.note("log") }

func (p ports) Record(evidence.Intent, bool) error { return p.f.call(p.f.ctx, "record") }

func (p ports) Send(_ evidence.Request, durable bool) (int, error) {
	if durable {
		return 1, p.f.call(p.f.ctx, "sync")
	}
	return 1, p.f.call(p.f.ctx, "store")
}

func (p ports) Answer(evidence.Answer, bool) error { return p.f.call(p.f.ctx, "answer") }

func (p ports) Finish(o evidence.Outcome) error {
	p.f.with(func() { p.f.outcomes = append(p.f.outcomes, o) })
	return p.f.call(p.f.ctx, "finish")
}

func (p ports) GiveBack(ctx context.Context, r policy.Reservation) error {
	if err := p.f.call(ctx, "give back"); err != nil {
		return err
	}
	return p.f.ledger.GiveBack(ctx, r)
}

func (p ports) Reserve(ctx context.Context, r policy.Reservation) ([]policy.Refusal, error) {
	if err := p.f.call(ctx, map[bool]string{true: "try", false: "reserve"}[r.DryRun]); err != nil {
		return nil, err
	}
	return p.f.ledger.Reserve(ctx, r)
}

func (p ports) Hold(ctx context.Context, _ *Action, _ evidence.Intent, _ []byte) (policy.Review, error) {
	switch err := p.f.call(ctx, "review"); {
	case errors.Is(err, context.DeadlineExceeded):
		return policy.Review{Status: policy.Expired}, nil
	case errors.Is(err, context.Canceled):
		return policy.Review{Status: policy.Cancelled}, nil
	case err != nil:
		return policy.Review{}, err
	}
	return policy.Review{Status: p.f.decide(), ReviewerID: new("approver"), Comment: new("as discussed")}, nil
}

func (p ports) Ask(ctx context.Context, _ policy.Call, _ policy.Actor, _ []byte) policy.Answer {
	if err := p.f.call(ctx, "ask"); err != nil {
		return policy.Answer{Fault: err.Error()}
	}
	return policy.Answer{Passed: true}
}

func (ports) Place() Place { return Place{Tab: "tab", URL: site, Addresses: []string{site}, Top: true} }

func (ports) Within(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, limit)
}

func (ports) Pause(ctx context.Context) (context.Context, func()) { return ctx, func() {} }
func (ports) Newest() (Picture, time.Duration)                    { return nil, 0 }
func (p ports) Picture(string) Picture                            { return p }
func (ports) Taken(context.Context) bool                          { return true }
func (ports) Wait(context.Context) []byte                         { return []byte("picture") }
func (p ports) Effects(Mark) Effects                              { return p }
func (ports) Settle(context.Context)                              {}
func (ports) Pending(Work) bool                                   { return false }
func (ports) Await(context.Context, Work)                         {}

func (p ports) Subject(ctx context.Context) (Subject, error) {
	return Subject{}, p.f.call(ctx, "subject")
}

func (p ports) AwaitChange(ctx context.Context) {
	var changed chan struct{}
	p.f.with(func() { changed = p.f.changed })
	select {
	case <-changed:
	case <-ctx.Done():
	}
}

func (p ports) Observe(ctx context.Context, _ Plan) (*Observation, error) {
	if err := p.f.call(ctx, "observe"); err != nil {
		return nil, err
	}
	seen := &Observation{Page: p, Place: p.Place(), Activates: true}
	p.f.with(func() {
		doc := policy.Document{URL: site, Text: &policy.Text{Value: cmp.Or(p.f.text, "Invoices")}}
		for _, name := range []string{"amount", "invoice"} {
			doc.Markup = append(doc.Markup, policy.Marked{Key: name, Value: p.f.fields[name]})
		}
		seen.Documents, seen.Target = []policy.Document{doc}, &policy.Target{TagName: "BUTTON", Text: p.f.target}
	})
	return seen, nil
}

// outcome names the last one as the audit does.
func (f *fixture) outcome() (name string) {
	f.with(func() {
		switch o := f.outcomes[len(f.outcomes)-1]; {
		case o.Unknown != "":
			name = "unknown"
		case o.Verdict.Allowed:
			name = "confirmed"
		case o.Verdict.Phase == policy.Pre:
			name = fmt.Sprint("blocked by ", o.Verdict.Rule)
		default:
			name = "failed"
		}
	})
	return name
}
