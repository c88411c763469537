package gate

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/statelock/statelock/internal/evidence"
)

// afterPictures gives each outcome, and the last input without one, a picture of the page after it.
// The latter waits for a pause in the input, so that a run of it costs one picture and none of the agent's time.
type afterPictures struct {
	gate *Gate
	owed atomic.Pointer[owedPicture]
	// due starts the picture of the last outcome, unless it has started.
	due atomic.Pointer[func() Picture]
}

type owedPicture struct {
	page     Page
	since    Mark
	sequence int
}

// How long no input must come to count as a pause. The picture after an activation comes soon, as the next press may take it too.
const (
	inputPause      = 300 * time.Millisecond
	activationPause = 80 * time.Millisecond
)

// wrapUp is how long a client gets to finish its command, which would otherwise wait while a large page is measured for masks.
const wrapUp = 10 * time.Millisecond

// ofOutcome is called once post-conditions have judged a page.
func (p *afterPictures) ofOutcome(seen *Observation, sequence int) {
	g, picture := p.gate, sync.OnceValue(func() Picture { return seen.Page.Picture(seen.Look) })
	p.due.Store(&picture)
	g.Go(func() {
		time.Sleep(wrapUp)
		g.Recorder.Screenshot(sequence, evidence.After, g.await(picture(), picturePatience))
	})
}

// owe is called once an action has happened.
func (p *afterPictures) owe(a *Action, since Mark) {
	g := p.gate
	if !g.PicturesAfter || a.Sequence == 0 {
		return
	}
	o := &owedPicture{a.Seen.Page, since, a.Sequence}
	p.owed.Store(o)
	pause := inputPause
	if a.Commit {
		pause = activationPause
	}
	g.Tasks.After(pause, func() {
		if p.owed.Load() != o {
			return
		}
		g.Tasks.Go(func() {
			ctx, cancel := context.WithTimeout(g.ctx, g.Settings.SettleTimeout)
			defer cancel()
			o.page.Effects(o.since).Settle(ctx)
			p.take(o)
		})
	})
}

// forget is called before more input, which a picture from now on would show too.
func (p *afterPictures) forget() {
	p.owed.Store(nil)
	if start := p.due.Swap(nil); start != nil {
		(*start)()
	}
}

func (p *afterPictures) take(o *owedPicture) {
	g := p.gate
	if o == nil || p.owed.Load() != o || g.Session.Frozen() || o.page.Place().Busy {
		return
	}
	ctx, cancel := context.WithTimeout(g.ctx, picturePatience)
	defer cancel()
	if picture := o.page.Picture(""); picture.Taken(ctx) && p.owed.CompareAndSwap(o, nil) {
		g.Go(func() { g.Recorder.Screenshot(o.sequence, evidence.After, picture.Wait(g.ctx)) })
	}
}

// Leaving takes the pictures that are owed, since their page is about to go.
func (p *afterPictures) Leaving() {
	if picture := p.due.Load(); picture != nil {
		ctx, cancel := context.WithTimeout(p.gate.ctx, picturePatience)
		defer cancel()
		(*picture)().Taken(ctx)
	}
	p.take(p.owed.Load())
	p.forget()
}
