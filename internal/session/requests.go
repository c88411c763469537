package session

import (
	"context"
	"maps"
	"sync"

	"github.com/statelock/statelock/internal/browser/network"
	"github.com/statelock/statelock/internal/browser/page"
	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/gate"
	"github.com/statelock/statelock/internal/policy"
)

// requests takes the browser's requests to the gate, each with the activation that led to it.
type requests struct {
	*core
	monitor  *network.Monitor
	refusals *refusals
	delivery *delivery
	memory   *memory

	mu          sync.Mutex // guards activations, which holds each tab's last
	activations map[*page.Tab]activation
}

// An activation is what stood when something in a tab was activated.
type activation struct {
	seen     *gate.Observation
	mark     gate.Mark
	sequence int
}

// noteActivation is called as an action is released.
func (r *requests) noteActivation(a *gate.Action) {
	if !a.Activation || a.Sequence == 0 {
		return
	}
	tab := frameOf(a.Seen).Tab
	r.monitor.ExpectNothing(tab.ID)
	r.delivery.activated.Store(int64(a.Sequence))
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.activations, func(other *page.Tab, _ activation) bool { return other.Top() == nil })
	r.activations[tab] = activation{a.Seen, tab.Mark(), a.Sequence}
}

// cause returns the activation that led to a request from the frame, or the zero one.
// A popup's first request comes of one in its opener.
func (r *requests) cause(f *page.Frame) activation {
	if f == nil {
		return activation{}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	tab := f.Tab
	if _, found := r.activations[tab]; !found {
		tab = tab.Opener()
	}
	if last, found := r.activations[tab]; found && tab.Recent(last.mark, r.Settings.TrustedSubmitWindow) {
		return last
	}
	return activation{}
}

func (r *requests) Ended() bool { return r.life.Frozen() }

func (r *requests) Cause(f *page.Frame) int { return r.cause(f).sequence }

func (r *requests) Pass(wanted context.Context, f *page.Frame, request gate.Request, release func(*gate.Write)) (policy.Verdict, bool) {
	cause := r.cause(f)
	request.Cause = cause.seen
	a := gate.NewRequest(pageOf(f), request)
	a.Release = func() bool {
		release(a.Request.Write)
		r.delivery.sent(f, request, cause)
		return true
	}
	released := r.refusals.released(a, r.gate.Request(wanted, a))
	return a.Verdict, released
}

func (r *requests) Remember(source *policy.Source, answer policy.Response) {
	r.memory.rememberAnswer(source, answer)
}

func (r *requests) Block(f *page.Frame, line evidence.Request, v policy.Verdict, declined bool) {
	a := gate.NewRequest(pageOf(f), gate.Request{Line: line})
	a.Verdict, a.Declined = v, declined
	r.refusals.block(f, a)
}
