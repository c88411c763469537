package evidence

import (
	"context"
	"time"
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
	var delivered int64
	var failure error
	for pause := followGap; ; {
		last, head := ctx.Err() != nil, s.Head()
		if head.Size > delivered {
			err := deliver(work, head)
			if (err == nil) != (failure == nil) || err != nil && (last || pause == maxRetry) {
				report(err)
			}
			if failure, pause = err, min(2*pause, maxRetry); err == nil {
				delivered, pause = head.Size, followGap
			}
		}
		if last {
			return
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
		if failure == nil {
			select {
			case <-head.Changed:
			case <-ctx.Done():
			}
		}
	}
}
