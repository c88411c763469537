// Package tasks runs the goroutines of one session, so that the session can wait for
// all of them, and so that a panic in one ends that session and not the server.
package tasks

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"
)

// A Group is a set of goroutines that end together. It is safe for concurrent use.
type Group struct {
	ctx      context.Context
	cancel   context.CancelFunc
	panicked func(error)

	mu      sync.Mutex // guards the fields below
	idle    sync.Cond
	running int
	closed  bool
}

// NewGroup returns a group that tells panicked of each panic, on the goroutine that had it.
func NewGroup(ctx context.Context, panicked func(error)) *Group {
	g := &Group{panicked: panicked}
	g.ctx, g.cancel = context.WithCancel(ctx)
	g.idle.L = &g.mu
	return g
}

// Context ends at Cancel or Close. Whatever a task waits for, it must also wait for this.
func (g *Group) Context() context.Context { return g.ctx }

// Cancel tells the tasks to end.
func (g *Group) Cancel() { g.cancel() }

// Close cancels the tasks and waits for them, and for those that they start. No task runs afterwards.
func (g *Group) Close() {
	g.cancel()
	g.mu.Lock()
	defer g.mu.Unlock()
	for g.running > 0 {
		g.idle.Wait()
	}
	g.closed = true
}

// Go runs a task on a goroutine of its own.
func (g *Group) Go(task func()) {
	if g.add(1) {
		go g.run(task)
	}
}

// Run runs a task on the caller's goroutine.
func (g *Group) Run(task func()) {
	if g.add(1) {
		g.run(task)
	}
}

// After runs a task after a delay. Close does not wait for one that has not begun.
func (g *Group) After(delay time.Duration, task func()) *time.Timer {
	return time.AfterFunc(delay, func() { g.Run(task) })
}

var errUnfinished = errors.New("the task did not finish")

// Each runs a task for each number below n, all at once, and returns their errors.
func (g *Group) Each(n int, task func(i int) error) []error {
	errs := make([]error, n)
	var all sync.WaitGroup
	for i := range n {
		errs[i] = errUnfinished
		all.Go(func() { g.Run(func() { errs[i] = task(i) }) })
	}
	all.Wait()
	return errs
}

func (g *Group) run(task func()) {
	defer g.add(-1)
	defer g.catch()
	task()
}

func (g *Group) catch() {
	if value := recover(); value != nil {
		// The report may meet the same fault, and there is then nobody left to tell.
		defer func() { _ = recover() }()
		g.panicked(fmt.Errorf("panic: %v\n%s", value, debug.Stack()))
	}
}

func (g *Group) add(n int) (open bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return false
	}
	if g.running += n; g.running == 0 {
		g.idle.Broadcast()
	}
	return true
}
