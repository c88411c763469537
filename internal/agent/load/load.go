// Package load runs many sessions of the demo's agent against a server in this process,
// and checks each verdict, and that the sessions leave nothing behind.
package load

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/statelock/statelock/internal/agent/demo"
)

// Options say how much to run.
type Options struct {
	demo.Options
	AtOnce, InTurn int
	// Temporary is the folder in which the server puts its browsers' folders, and nothing else does.
	Temporary string
}

// warmUp is how many sessions run before the first count, since some goroutines and descriptors come with first use.
const warmUp = 2

// Run prints what it finds as it goes. Every other session's payment must be blocked.
// It returns how many sessions it ran.
func Run(ctx context.Context, opts Options) (sessions int, err error) {
	r := &runner{opts: opts}
	r.inTurn(ctx, warmUp)
	if len(r.faults) > 0 {
		return r.sessions, errors.Join(r.faults...)
	}
	before, err := baseline(ctx, opts.Temporary)
	if err != nil {
		return r.sessions, err
	}
	r.phase("at once", opts.AtOnce, func() { r.atOnce(ctx, opts.AtOnce) })
	r.phase("in turn", opts.InTurn, func() { r.inTurn(ctx, opts.InTurn) })
	if ctx.Err() != nil {
		return r.sessions, errors.New("interrupted")
	}
	after, err := settle(ctx, opts.Temporary, func(now usage) bool { return now.leaks(before) == nil })
	after.print(opts.Out, before)
	return r.sessions, errors.Join(errors.Join(r.faults[:min(len(r.faults), 10)]...), err, after.leaks(before))
}

type runner struct {
	opts     Options
	sessions int

	mu     sync.Mutex // guards faults while sessions run at once
	faults []error
}

func (r *runner) phase(name string, sessions int, run func()) {
	start, faults := time.Now(), len(r.faults)
	run()
	fmt.Fprintf(r.opts.Out, "%d sessions %s: %d went wrong, %.1f s\n", sessions, name, len(r.faults)-faults, time.Since(start).Seconds())
}

func (r *runner) note(number int, err error) {
	if err != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.faults = append(r.faults, fmt.Errorf("session %d: %w", number+1, err))
	}
}

func (r *runner) inTurn(ctx context.Context, sessions int) {
	for i := 0; i < sessions && ctx.Err() == nil; i++ {
		r.atOnce(ctx, 1)
	}
}

// atOnce has all the sessions open before the first one clicks, and until the last one has.
// As many work at a time as there are processors: more would measure the queue for those.
func (r *runner) atOnce(ctx context.Context, sessions int) {
	trials, first := make([]*demo.Trial, sessions), r.sessions
	r.sessions += sessions
	each := func(step func(i int) error) {
		var group errgroup.Group
		group.SetLimit(max(2, runtime.GOMAXPROCS(0)))
		for i := range trials {
			group.Go(func() error { r.note(first+i, step(i)); return nil })
		}
		_ = group.Wait()
	}
	each(func(i int) (err error) {
		trials[i], err = demo.Open(ctx, r.opts.Options, (first+i)%2 == 0)
		return err
	})
	each(func(i int) error {
		if trials[i] == nil {
			return nil
		} else if err := trials[i].Pay(ctx); err != nil {
			return err
		}
		return trials[i].Check()
	})
	for _, trial := range trials {
		if trial != nil {
			trial.Close()
		}
	}
}
