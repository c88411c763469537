package review

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/store"
)

// The events that a Desk announces.
const (
	EventRequested = "review_requested"
	EventDecided   = "review_decided"
)

// A Desk serves one replica's sessions and reviewers. It is safe for concurrent use.
type Desk struct {
	// Announce, if set before the Desk is used, hears of each review once when it begins
	// to wait and when it is denied, expired or cancelled, or its session has taken its approval,
	// on the replica that made the change. It must not wait, nor change the review.
	Announce func(event string, r *Review)

	store    *store.Store
	settings *config.Settings
	log      *slog.Logger

	mu sync.Mutex
	// waiting wakes each of this replica's holds, by its review's id. Guarded by mu.
	waiting map[string]chan struct{}
}

// NewDesk returns a Desk.
func NewDesk(state *store.Store, settings *config.Settings, log *slog.Logger) *Desk {
	return &Desk{store: state, settings: settings, log: log, waiting: map[string]chan struct{}{}}
}

// lookEvery is how soon a hold learns of a decision that another replica took.
const lookEvery = 500 * time.Millisecond

// now is cut to microseconds, which is all that the store and Python's datetime hold.
func now() time.Time { return time.Now().UTC().Truncate(time.Microsecond) }

// Hold puts a draft before the reviewers and returns it once it is no longer
// pending. When ctx ends, the review is cancelled.
func (d *Desk) Hold(ctx context.Context, draft Review, screenshot []byte) (*Review, error) {
	r := &draft
	r.ID, r.Status, r.RequestedAt = strings.ReplaceAll(uuid.NewString(), "-", ""), policy.Pending, now()
	r.ExpiresAt, r.HasScreenshot = r.RequestedAt.Add(d.settings.ReviewTimeout).Truncate(time.Microsecond), len(screenshot) > 0
	wake := make(chan struct{}, 1)
	d.mu.Lock()
	d.waiting[r.ID] = wake
	d.mu.Unlock()
	defer func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.waiting, r.ID)
	}()

	lasting := context.WithoutCancel(ctx)
	row, err := r.row()
	if err == nil {
		err = d.store.AddReview(lasting, row, screenshot, d.settings.ReviewHistorySize)
	}
	if err != nil {
		return nil, err
	}
	d.announce(EventRequested, r)

	expiry := time.After(time.Until(r.ExpiresAt))
	for {
		select {
		case <-ctx.Done():
			if by, taken := errors.AsType[TakenOver](context.Cause(ctx)); taken {
				return d.takeOver(lasting, r, by.ReviewerID)
			}
			return d.endWait(lasting, r, policy.Cancelled)
		case <-expiry:
			return d.endWait(lasting, r, policy.Expired)
		case <-wake:
		case <-time.After(lookEvery):
		}
		// The store may be back before the review expires.
		if latest, err := d.Get(lasting, r.TenantID, r.ID); err == nil && latest.Status != policy.Pending {
			if latest, err = d.endWait(lasting, r, policy.Cancelled); err == nil {
				return latest, nil
			}
		}
	}
}

// endWait takes the decision for the session to act on, or gives a review that is still pending a status.
func (d *Desk) endWait(ctx context.Context, waiting *Review, status string) (*Review, error) {
	why := ""
	if status == policy.Cancelled {
		why = d.ending(ctx, waiting.SessionID)
	}
	return d.change(ctx, waiting.TenantID, waiting.ID, func(r *Review) error {
		if r.taken = true; r.Status == policy.Pending {
			r.close(status, now())
			r.Cancellation = why
		}
		return nil
	})
}

// ending says what has stopped a session from outside, or returns "".
func (d *Desk) ending(ctx context.Context, sessionID string) string {
	s, _ := d.store.Summary(ctx, sessionID) // Without it no cause is given.
	if s.EndedBy != "" {
		return (&EndOrder{s.EndedBy, s.EndComment}).Error()
	} else if s.Rule != "" {
		return "The rule " + s.Rule + " ended the session"
	}
	return ""
}

// takeWithin is how long an approval waits for the session's replica to take it.
const takeWithin = 10 * lookEvery

const replicaGone = "The server that ran this session stopped before it acted on the approval."

// Decide records a reviewer's Approve or Deny. It fails with store.ErrNotFound or ErrConflict.
// The last approval returns once the session has it. If the session's replica has died, it cancels the review instead.
func (d *Desk) Decide(ctx context.Context, tenant, id string, v policy.Vote) (*Review, error) {
	if err := d.checkNotEnded(ctx, tenant, id); err != nil {
		return nil, err
	}
	r, err := d.change(ctx, tenant, id, func(r *Review) error {
		v.At = now()
		return r.vote(v)
	})
	if err != nil || r.Status != policy.Approved {
		return r, err
	}
	// The wait must be seen through even if the reviewer leaves.
	ctx = context.WithoutCancel(ctx)
	for deadline, pause := time.Now().Add(takeWithin), time.Millisecond; time.Now().Before(deadline); pause = min(2*pause, lookEvery/5) {
		time.Sleep(pause)
		if latest, err := d.Get(ctx, tenant, id); err == nil && latest.settled() {
			break
		}
	}
	r, err = d.change(ctx, tenant, id, func(r *Review) error {
		if !r.settled() {
			r.abandon()
		}
		return nil
	})
	if err == nil && r.Status == policy.Cancelled {
		return r, conflict("Review is cancelled. " + replicaGone)
	}
	return r, err
}

// checkNotEnded refuses a decision after an order to end the session, which its replica may have yet to see.
func (d *Desk) checkNotEnded(ctx context.Context, tenant, id string) error {
	r, err := d.Get(ctx, tenant, id)
	if err != nil || r.Status != policy.Pending {
		return err
	}
	s, err := d.store.Summary(ctx, r.SessionID)
	if s.EndedBy != "" {
		return conflict("Review is cancelled. " + (&EndOrder{s.EndedBy, s.EndComment}).Error())
	} else if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	return err
}

// Report notes what became of a review's action, and the number of its record.
func (d *Desk) Report(ctx context.Context, tenant, id string, sequence int, result Result) error {
	_, err := d.change(ctx, tenant, id, func(r *Review) error {
		// A replica that had only lost the database may have been taken for gone.
		if r.Sequence, r.Result = sequence, &result; result.Released {
			r.Status = policy.Approved
		}
		return nil
	})
	return err
}

// Sweep cancels the reviews that nothing will act on: those of replicas that are gone,
// and those whose wait here ended while the database was down.
func (d *Desk) Sweep(ctx context.Context) error {
	left, err := d.store.Sweep(ctx, now())
	for i := 0; i < len(left) && err == nil; i++ {
		if d.waiter(left[i].ID) != nil {
			continue
		}
		_, err = d.change(ctx, left[i].TenantID, left[i].ID, func(r *Review) error {
			if r.Status == policy.Pending || r.awaited() && left[i].ReplicaID != d.store.ID() {
				r.abandon()
			}
			return nil
		})
	}
	return err
}

// waiter returns nil unless a hold on this replica waits for the review.
func (d *Desk) waiter(id string) chan<- struct{} {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.waiting[id]
}

func (d *Desk) change(ctx context.Context, tenant, id string, change func(*Review) error) (r *Review, err error) {
	var was Review
	err = d.store.ChangeReview(ctx, tenant, id, func(row *store.Review) (err error) {
		if r, err = fromRow(*row); err == nil {
			was = *r
			err = change(r)
		}
		if err == nil {
			*row, err = r.row()
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if r.Status != was.Status {
		select {
		case d.waiter(id) <- struct{}{}:
		default:
		}
	}
	if r.settled() && (!was.settled() || r.Status != was.Status) {
		d.announce(EventDecided, r)
	}
	return r, nil
}

func (d *Desk) announce(event string, r *Review) {
	d.log.Info(strings.ReplaceAll(event, "_", " "), "review", r.ID, "status", r.Status, "session", r.SessionID, "agent", r.AgentID)
	if d.Announce != nil {
		d.Announce(event, r)
	}
}

// Get returns one of a tenant's reviews, or store.ErrNotFound.
func (d *Desk) Get(ctx context.Context, tenant, id string) (*Review, error) {
	row, err := d.store.Review(ctx, tenant, id)
	if err != nil {
		return nil, err
	}
	return fromRow(row)
}

// List returns a tenant's latest reviews, as store.Store.Reviews chooses them.
func (d *Desk) List(ctx context.Context, tenant, status string, before time.Time, limit int) ([]*Review, error) {
	rows, err := d.store.Reviews(ctx, tenant, status, before, limit)
	reviews := make([]*Review, len(rows))
	for i := 0; i < len(rows) && err == nil; i++ {
		reviews[i], err = fromRow(rows[i])
	}
	return reviews, err
}
