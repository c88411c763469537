package assembly

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/internal/evidence/custody"
	"github.com/statelock/statelock/internal/evidence/s3sink"
	"github.com/statelock/statelock/internal/evidence/witness"
	"github.com/statelock/statelock/internal/server"
	"github.com/statelock/statelock/internal/server/replica"
	"github.com/statelock/statelock/internal/store"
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

func newKeeper(opts server.Options, x *extensions) (k *custody.Keeper, err error) {
	k = &custody.Keeper{Evidence: opts.Evidence, DB: opts.Store, Cluster: opts.Cluster, Log: opts.Logger, RetentionDays: opts.Settings.RetentionDays}
	if k.Witnesses, err = parseWitnesses(opts.Settings); err != nil {
		return nil, err
	}
	if bucket, err := s3sink.New(opts.Settings); err != nil {
		return nil, err
	} else if bucket != nil {
		k.SinkName, k.Sink, k.Bucket = bucket.String(), bucket, bucket
	}
	k.SinkName, k.Sink = x.sink(k.SinkName, k.Sink)
	return k, nil
}

// startCustody looks for lost evidence, and starts the work that no session waits for. Call stop once the sessions have ended.
func startCustody(k *custody.Keeper) (stop func(), err error) {
	ctx, cancel := context.WithCancel(context.Background())
	var work sync.WaitGroup
	peers := replica.NewPeers(k.DB, k.Evidence.Key(), k.Log)
	defer peers.Close()
	if err = k.Start(ctx, func(r store.Replica) bool { return peers.Ping(ctx, r) == nil }); err == nil {
		work.Go(func() { k.Run(ctx) })
	}
	return func() { cancel(); work.Wait() }, err
}
