package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/evidence/s3sink"
	"github.com/statelock/statelock/internal/evidence/witness"
)

func parseWitnesses(settings *config.Settings) (clients []*witness.Client, err error) {
	for _, text := range settings.Witnesses {
		client, err := witness.Parse(text)
		if err == nil && client.URL == nil {
			err = errors.New("write each witness as KEY@URL")
		}
		if err != nil {
			return nil, fmt.Errorf("STATELOCK_WITNESSES: %w", err)
		}
		clients = append(clients, client)
	}
	return clients, nil
}

// tendEvidence starts the work that no session waits for: witnesses, the sink
// and retention. Call stop once the sessions have ended.
func tendEvidence(store *evidence.Store, settings *config.Settings, x *extensions, logger *slog.Logger) (stop func(), err error) {
	witnesses, err := parseWitnesses(settings)
	if err != nil {
		return nil, err
	}
	followers := map[string]func(context.Context, evidence.Head) error{}
	for _, client := range witnesses {
		followers["witness "+client.Key.String()] = client.Submit
	}
	var spools []*evidence.Spool
	var name string
	var sink evidence.Sink
	if bucket, err := s3sink.New(settings); err != nil {
		return nil, err
	} else if bucket != nil {
		name, sink = bucket.String(), bucket
	}
	if name, sink = x.sink(name, sink); sink != nil {
		spool := store.Spool(name, sink)
		spools, followers[name] = append(spools, spool), spool.Deliver
	}

	ctx, cancel := context.WithCancel(context.Background())
	var work sync.WaitGroup
	for name, deliver := range followers {
		work.Go(func() {
			store.Follow(ctx, deliver, func(err error) {
				if err != nil {
					logger.Warn("cannot deliver evidence; it is kept and will be sent again", "to", name, "error", err)
				} else {
					logger.Info("evidence is delivered again", "to", name)
				}
			})
		})
	}
	work.Go(func() { sweep(ctx, store, settings.RetentionDays, spools, logger) })
	return func() { cancel(); work.Wait() }, nil
}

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
