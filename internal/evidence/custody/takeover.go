package custody

import (
	"bytes"
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/evidence/signed"
	"github.com/statelock/statelock/internal/evidence/witness"
)

const (
	// lookEvery is how soon a server that has left is noticed. Looking needs no database.
	lookEvery = 5 * time.Second
	// tryAgain is the pause after a takeover that failed, since each reads the whole log.
	tryAgain = time.Minute
)

// A departed is what was last done about a log that no server writes.
type departed struct {
	at time.Time
	// settled is the checkpoint at which all was sealed and delivered.
	settled []byte
	failed  bool
	// keptSince is the end of its oldest session.
	keptSince time.Time
}

// due reports whether there is work in a log that has this checkpoint now.
func (d *departed) due(note []byte, cutoff time.Time) bool {
	if d.failed {
		return time.Since(d.at) > tryAgain
	}
	return !bytes.Equal(note, d.settled) || d.keptSince.Before(cutoff) && time.Since(d.at) > sweepEvery
}

// takeOver does for each log in the folder that no server writes what its server would have done.
func (k *Keeper) takeOver(ctx context.Context) {
	k.Evidence.FreeRetired()
	names, _ := evidence.ServerNames(signed.Dir(k.Evidence.Dir())) // Readiness reports a bad folder.
	for _, name := range names {
		dir := signed.Dir(filepath.Join(k.Evidence.Dir(), evidence.ServersDir, name))
		if ctx.Err() != nil || name == k.Evidence.LogName() || signed.InUse(dir) {
			continue
		} else if note, _ := signed.ReadNote(dir, signed.CheckpointFile); k.departed[name] != nil && !k.departed[name].due(note, k.cutoff()) {
			continue
		}
		d := &departed{at: time.Now()}
		err := k.Evidence.TakeOver(name, func(left *evidence.Store) error {
			err := k.tend(ctx, left)
			d.settled, d.keptSince = left.Head().Note, left.KeptSince()
			return err
		})
		if errors.Is(err, signed.ErrInUse) {
			continue
		} else if d.failed = err != nil; d.failed && ctx.Err() == nil {
			k.Log.Warn("cannot finish the work of a server that has left the folder; it will be tried again", "log", name, "error", err)
		}
		k.departed[name] = d
	}
}

func (k *Keeper) tend(ctx context.Context, left *evidence.Store) error {
	var errs []error
	recipients := k.sinks()
	if !left.OfEarlierKey() {
		errs, recipients = append(errs, left.Recover()), append(k.witnesses(), recipients...)
	}
	if left.Retired() || k.acknowledged(left.LogName()) {
		recipients = nil
	}
	deliver := func() int64 {
		head := left.Head()
		for _, r := range recipients {
			// No later try can change that.
			if err := r.deliver(ctx, head); !errors.Is(err, witness.ErrOriginTaken) {
				errs = append(errs, err)
			}
		}
		return head.Size
	}
	// Retention waits for the delivery, and its own entries are then delivered too.
	delivered := deliver()
	if k.expire(left); left.Head().Size > delivered {
		deliver()
	}
	k.Cluster.Wake()
	return errors.Join(errs...)
}
