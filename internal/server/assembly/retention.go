package assembly

import (
	"context"
	"log/slog"
	"time"

	"github.com/statelock/statelock/internal/evidence"
)

// sweep applies retention, and seals the sessions that a full disk cut off.
func sweep(ctx context.Context, store *evidence.Store, days int, spools []*evidence.Spool, logger *slog.Logger) {
	for {
		if days > 0 {
			removed, err := store.Expire(time.Now().AddDate(0, 0, -days), spools...)
			if removed > 0 {
				logger.Info("removed sessions past their retention", "count", removed)
			}
			if err != nil {
				logger.Error("cannot apply retention", "error", err)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(10 * time.Minute):
		}
		if err := store.Recover(); err != nil {
			logger.Error("evidence is incomplete", "error", err)
		}
	}
}
