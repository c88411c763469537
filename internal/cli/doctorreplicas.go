package cli

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/statelock/statelock/internal/evidence/custody"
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
		if err := d.checkLosses(ctx, state); err != nil || !assembly.IsReplica(d.Settings) {
			return err
		}
		return d.checkReplicas(ctx, state)
	})
	if err != nil {
		d.report("database", "", err)
	}
}

func (d *doctor) checkLosses(ctx context.Context, state *store.Store) error {
	losses, err := state.Losses(ctx)
	if losses = slices.DeleteFunc(losses, func(l store.Loss) bool { return l.Signed }); err == nil && len(losses) == 0 {
		d.report("losses", "no server has found evidence missing or rolled back that is not acknowledged", nil)
	}
	for _, l := range losses {
		if l.Acknowledgement != "" {
			d.report("losses", "", warning(l.String()+"\nIts server has yet to sign the acknowledgement"))
		} else {
			d.report("losses", "", fmt.Errorf("%s\n%s", l, custody.Advice(l)))
		}
	}
	return err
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
