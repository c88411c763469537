package assembly

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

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

// startDelivery starts the work that no session waits for: it sends the evidence to the witnesses
// and the sink, and applies retention to what the sink has. Call stop once the sessions have ended.
func startDelivery(store *evidence.Store, settings *config.Settings, x *extensions, logger *slog.Logger) (stop func(), err error) {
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
