// Package pool supplies sessions with browsers, each paired with its own proxy. It can
// keep some started ahead. A browser serves one session and is never put back.
package pool

import (
	"context"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/statelock/statelock/internal/browser/egress"
)

const (
	// refillDelay leaves the processor to a new session's first page.
	refillDelay = 500 * time.Millisecond
	retryDelay  = 10 * time.Second
	// pingPatience is how long a spare browser has to show that it still works.
	pingPatience = 2 * time.Second
)

// A Pool is safe for concurrent use.
type Pool struct {
	*Launcher
	spares chan *Browser
	taken  chan struct{}
}

// New returns an empty pool, with room for STATELOCK_CHROMIUM_POOL_SIZE browsers.
func New(l *Launcher) *Pool {
	return &Pool{Launcher: l, spares: make(chan *Browser, l.settings.ChromiumPoolSize), taken: make(chan struct{}, 1)}
}

// KeepFull starts spare browsers, one at a time, until stop closes those that are left.
func (p *Pool) KeepFull() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var filling sync.WaitGroup
	filling.Go(func() { p.fill(ctx) })
	return func() {
		cancel()
		filling.Wait()
		for b := p.spare(); b != nil; b = p.spare() {
			_ = b.Close() // Its folder holds nothing of a session.
		}
	}
}

func (p *Pool) fill(ctx context.Context) {
	launch := func() (*Browser, error) { return p.Launch(ctx) }
	failed := func(err error, _ time.Duration) { p.log.Error("cannot start a spare browser", "error", err) }
	for ctx.Err() == nil {
		if len(p.spares) == cap(p.spares) {
			p.awaitTaken(ctx)
			continue
		}
		b, err := backoff.Retry(ctx, launch, backoff.WithBackOff(backoff.NewConstantBackOff(retryDelay)), backoff.WithMaxElapsedTime(0), backoff.WithNotify(failed))
		if err == nil {
			p.spares <- b
		}
	}
}

// awaitTaken returns refillDelay after a spare has been taken, or when ctx ends.
func (p *Pool) awaitTaken(ctx context.Context) {
	select {
	case <-p.taken:
	case <-ctx.Done():
	}
	select {
	case <-time.After(refillDelay):
	case <-ctx.Done():
	}
}

// Spares returns how many browsers are ready.
func (p *Pool) Spares() int { return len(p.spares) }

func (p *Pool) spare() *Browser {
	select {
	case b := <-p.spares:
		select {
		case p.taken <- struct{}{}:
		default:
		}
		return b
	default:
		return nil
	}
}

// working returns a spare browser that still answers, or nil.
func (p *Pool) working() *Browser {
	for b := p.spare(); b != nil; b = p.spare() {
		err := b.Ping(pingPatience)
		if err == nil {
			return b
		}
		p.log.Warn("a spare browser had stopped working", "error", err)
		_ = b.Close()
	}
	return nil
}

// Take returns a never-used browser whose proxy follows rules: a spare one, or else a
// new one, as it must be if it needs further flags. The caller must Close it.
func (p *Pool) Take(ctx context.Context, rules egress.Rules, flags ...string) (b *Browser, err error) {
	if len(flags) == 0 {
		b = p.working()
	}
	if b == nil {
		if b, err = p.Launch(ctx, flags...); err != nil {
			return nil, err
		}
	}
	rules.Upstream = p.upstream
	if err := b.proxy.Follow(rules); err != nil {
		_ = b.Close()
		return nil, err
	}
	return b, nil
}
