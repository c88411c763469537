package custody

import (
	"context"
	"slices"
	"time"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/store"
)

// sweepEvery is how often retention is applied, and the sessions that a full disk cut off are sealed.
const sweepEvery = 10 * time.Minute

// cutoff returns the time before which nothing is kept. It is zero without retention.
func (k *Keeper) cutoff() time.Time {
	if k.RetentionDays == 0 {
		return time.Time{}
	}
	return time.Now().AddDate(0, 0, -k.RetentionDays)
}

func (k *Keeper) sweep(ctx context.Context) {
	if k.RetentionDays == 0 {
		return
	}
	k.expire(k.Evidence)
	// The database may be all that is left of the sessions that any replica's rollback took.
	if k.Halted() != "" || slices.ContainsFunc(k.known(), func(l store.Loss) bool { return l.IsRollback() && l.Acknowledgement == "" }) {
		return
	}
	if err := k.DB.Prune(ctx, k.cutoff(), time.Now()); err != nil && ctx.Err() == nil {
		k.Log.Error("cannot apply retention to the database", "error", err)
	}
}

// expire removes nothing from a folder that was rolled back, since someone is about to look into that.
func (k *Keeper) expire(from *evidence.Store) {
	if k.RetentionDays == 0 || k.Halted() != "" {
		return
	}
	removed, err := from.Expire(k.cutoff(), k.spools()...)
	if removed > 0 {
		k.Log.Info("removed sessions past their retention", "count", removed, "log", from.LogName())
	}
	if err != nil {
		k.Log.Error("cannot apply retention", "error", err)
	}
}
