package evidence

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v7"
)

const (
	// followGap lets a burst of sessions share one delivery.
	followGap = 250 * time.Millisecond
	maxRetry  = 30 * time.Second
	// lastDelivery bounds the wait for a follower when the server stops.
	lastDelivery = 3 * time.Second
)

// Follow delivers the server log's head whenever the log has grown, until ctx
// ends, and then once more. It tries a failed delivery again, with the newest
// head. report is told when deliveries start to fail, and nil when they work
// again. No session ever waits for a delivery.
func (s *Store) Follow(ctx context.Context, deliver func(context.Context, Head) error, report func(error)) {
	work, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(lastDelivery, stop) })()

	var delivered Head
	failing := false
	attempt := func() (Head, error) {
		head := s.Head()
		if head.Name == delivered.Name && head.Size <= delivered.Size {
			return head, nil
		}
		if err := deliver(work, head); err != nil {
			return head, err
		}
		delivered = head
		if failing {
			failing = false
			report(nil)
		}
		return head, nil
	}
	failed := func(err error, pause time.Duration) {
		if !failing || pause == maxRetry {
			report(err)
		}
		failing = true
	}
	pauses := &backoff.ExponentialBackOff{InitialInterval: 2 * followGap, Multiplier: 2, MaxInterval: maxRetry}
	for ctx.Err() == nil {
		// It fails only when ctx has ended.
		head, _ := backoff.Retry(ctx, attempt, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(0), backoff.WithNotify(failed))
		select {
		case <-time.After(followGap):
		case <-ctx.Done():
		}
		select {
		case <-head.Changed:
		case <-ctx.Done():
		}
	}
	if _, err := attempt(); err != nil {
		report(err)
	}
}
