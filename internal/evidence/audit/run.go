package audit

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/store"
)

const (
	// passWait is the longest that anyone waits for a pass. One that takes longer is working through a history.
	passWait = 2 * time.Second
	// passEvery finds the logs that something else writes in the folder, and passDelay lets a session start undisturbed.
	passEvery, passDelay = time.Minute, time.Second
	retryAfter           = 5 * time.Second
	bucketEvery          = 10 * time.Minute
)

// Start takes on the logs in the folder, and notes any that was rolled back. Call it once this replica has joined.
func (c *Cluster) Start(ctx context.Context) error {
	logs, err := c.serve(ctx)
	for i := 0; i < len(logs) && err == nil; i++ {
		var whole bool
		if _, whole, err = c.check(ctx, c.own, logs[i]); whole {
			err = c.db.Regained(ctx, logs[i].Name, store.TheDatabase)
		}
	}
	return err
}

// Run keeps the summaries up to date until ctx ends.
func (c *Cluster) Run(ctx context.Context) {
	var beside sync.WaitGroup
	defer beside.Wait()
	if c.others != nil {
		beside.Go(func() { c.repeat(ctx, 0, bucketEvery, c.followBucket) })
	}
	beside.Go(func() { c.repeat(ctx, 10*time.Minute, 24*time.Hour, c.findAllMissing) })
	for ctx.Err() == nil {
		c.mu.Lock()
		done := c.next
		c.next, c.began = make(chan struct{}), time.Now()
		c.mu.Unlock()
		changed, pause := c.evidence.Head().Changed, passEvery
		if !c.worked(ctx, c.pass(ctx)) {
			pause = retryAfter
		}
		c.mu.Lock()
		c.began = time.Time{}
		c.mu.Unlock()
		close(done)

		select {
		case <-ctx.Done():
		case <-c.wake:
		case <-time.After(pause):
		case <-changed:
			select {
			case <-ctx.Done():
			case <-c.wake:
			case <-time.After(passDelay):
			}
		}
	}
}

func (c *Cluster) repeat(ctx context.Context, first, every time.Duration, work func(context.Context) error) {
	for pause := first; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		if pause = every; !c.worked(ctx, work(ctx)) {
			pause = passEvery
		}
	}
}

func (c *Cluster) worked(ctx context.Context, err error) bool {
	if err != nil && ctx.Err() == nil {
		c.log.Error("cannot summarize sessions; it will be tried again", "error", err)
	}
	return err == nil
}

// Wake has Run make a pass soon.
func (c *Cluster) Wake() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// awaitPass reports whether Run has made a whole pass since the call.
func (c *Cluster) awaitPass(ctx context.Context) bool {
	c.mu.Lock()
	done, busy := c.next, !c.began.IsZero() && time.Since(c.began) > passWait
	c.mu.Unlock()
	if c.Wake(); !busy {
		select {
		case <-done:
			return true
		case <-ctx.Done():
		case <-time.After(passWait):
		}
	}
	return false
}

// Ended stores the summary of a session whose evidence has been closed. Run tries again if that fails.
func (c *Cluster) Ended(ctx context.Context, id string) {
	if !c.awaitPass(ctx) {
		c.worked(ctx, c.summarizeAgain(ctx, id))
	}
}

// Refresh brings the summaries of all this replica's sessions up to date, those that run too.
func (c *Cluster) Refresh(ctx context.Context) error {
	c.awaitPass(ctx)
	if err := c.refresh(ctx); err != nil {
		return indexError(err)
	}
	return nil
}

func (c *Cluster) findAllMissing(ctx context.Context) error {
	logs, err := c.serve(ctx)
	for i := 0; i < len(logs) && err == nil; i++ {
		err = c.findMissing(ctx, logs[i].Name)
	}
	return err
}

// followBucket summarizes the logs that only the bucket still has, where the database has seen less of them.
func (c *Cluster) followBucket(ctx context.Context) error {
	known, err := c.db.Logs(ctx)
	if err != nil {
		return err
	}
	dirs, err := c.others.bucket.List(ctx, evidence.ServersDir+"/", false)
	errs := []error{err}
	for dir := range dirs {
		l := store.Log{Name: strings.Trim(strings.TrimPrefix(dir, evidence.ServersDir), "/")}
		if i := slices.IndexFunc(known, func(k store.Log) bool { return k.Name == l.Name }); i >= 0 {
			l = known[i]
		}
		if l.Holder.ID != "" || !evidence.ValidID(l.Name) || exists(c.own.serverDir(l.Name)) {
			continue
		}
		_, size, err := c.others.checkpoint(ctx, l.Name)
		// A bucket that is behind the database is no rollback.
		if err == nil && size > l.Summarized && size >= entriesOf([]byte(l.Checkpoint)) {
			if err = c.others.update(ctx, l.Name); err == nil {
				_, err = c.follow(ctx, source{c.others.Folder, c.others.summarize}, l)
			}
		}
		errs = append(errs, ignoreMissing(err))
	}
	return errors.Join(errs...)
}
