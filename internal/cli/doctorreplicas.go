package cli

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/statelock/statelock/internal/evidence/signed"
	"github.com/statelock/statelock/internal/server/assembly"
	"github.com/statelock/statelock/internal/server/replica"
	"github.com/statelock/statelock/internal/store"
)

// checkCluster looks at what the servers have noted in the database, if there is one yet.
func (d *doctor) checkCluster(ctx context.Context) {
	if file, isFile := assembly.DatabaseFile(d.Settings); isFile {
		if _, err := os.Stat(file); err != nil {
			return
		}
	}
	err := withStore(d.Settings, func(_ context.Context, state *store.Store) error {
		if assembly.IsReplica(d.Settings) {
			return d.checkReplicas(ctx, state)
		}
		return nil
	})
	if err != nil {
		d.report("database", "", err)
	}
}

// checkReplicas calls each replica as one on this machine would.
func (d *doctor) checkReplicas(ctx context.Context, state *store.Store) error {
	replicas, err := state.Replicas(ctx, time.Now())
	if err != nil || len(replicas) == 0 {
		return err
	}
	file, _ := assembly.SigningKeyFile(d.Settings) // checkSigningKey has reported a fault.
	key, err := signed.ReadKey(file)
	if err != nil {
		d.report("replicas", "", warning("they cannot be called without their signing key"))
		return nil //nolint:nilerr // It is reported.
	}
	peers := replica.NewPeers(state, key, slog.New(slog.DiscardHandler))
	defer peers.Close()
	for _, r := range replicas {
		err := peers.Ping(ctx, r)
		if err != nil {
			err = fmt.Errorf("%s cannot be reached at %s: %w\nStart it with --host 0.0.0.0 and let the replicas reach that port, or set its STATELOCK_ADVERTISE_URL", r.Name, r.URL, err)
		}
		d.report("replicas", r.Name+" answers at "+r.URL, err)
	}
	return nil
}
