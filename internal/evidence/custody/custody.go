// Package custody looks after evidence once it is written, beside the sessions and with none waiting for it.
// It delivers the evidence to the witnesses and the sink, takes over from servers that have left the folder,
// applies retention, and sees to it that a loss is noticed and acknowledged. Start at [Keeper].
package custody

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path"
	"sync"
	"sync/atomic"
	"time"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/evidence/audit"
	"github.com/statelock/statelock/internal/evidence/signed"
	"github.com/statelock/statelock/internal/evidence/witness"
	"github.com/statelock/statelock/internal/store"
)

// firstAnswer is how long a start waits for the bucket, and for each witness, to say whether the log was rolled back.
const firstAnswer = 3 * time.Second

const theBucket = "the bucket"

// A Keeper has custody of one server's folder. Set its fields, call Start, and then Run.
type Keeper struct {
	Evidence *evidence.Store
	DB       *store.Store
	Cluster  *audit.Cluster
	Log      *slog.Logger

	Witnesses []*witness.Client
	// Sink may be nil. Bucket, if set, reads what it has.
	Sink     evidence.Sink
	SinkName string
	Bucket   audit.Bucket
	// RetentionDays is 0 to keep everything.
	RetentionDays int

	checking sync.Mutex // makes each Check one step, and guards retired
	// retired is the log whose loss this server last signed.
	retired string
	losses  atomic.Pointer[[]store.Loss]
	// agreed has the name of each log that the bucket's copy is known not to be ahead of.
	agreed sync.Map
	// departed holds what was last done about each log that no server writes, by its name. Only Run uses it.
	departed map[string]*departed
}

// A recipient is sent each head of a log.
type recipient struct {
	name    string
	deliver func(context.Context, evidence.Head) error
}

func (k *Keeper) spools() []*evidence.Spool {
	if k.Sink == nil {
		return nil
	}
	return []*evidence.Spool{k.Evidence.Spool(k.SinkName, k.Sink)}
}

func (k *Keeper) witnesses() (all []recipient) {
	for _, client := range k.Witnesses {
		source := "the witness " + client.Key.Name()
		all = append(all, recipient{"witness " + client.Key.String(), func(ctx context.Context, head evidence.Head) error {
			// One that has objected is asked again, since the log may have been put back.
			if !k.objects(source, head.Name) && k.rolledBack(head.Name) {
				return errHeldBack
			}
			err := client.Submit(ctx, head)
			if errors.Is(err, witness.ErrOriginTaken) {
				return errors.Join(err, k.note(ctx, source, head.Name, nil))
			}
			return k.note(ctx, source, head.Name, err)
		}})
	}
	return all
}

func (k *Keeper) sinks() (all []recipient) {
	for _, spool := range k.spools() {
		all = append(all, recipient{k.SinkName, func(ctx context.Context, head evidence.Head) error {
			if err := k.compareBucket(ctx, head); err != nil {
				return err
			} else if k.rolledBack(head.Name) {
				return errHeldBack
			}
			err := spool.Deliver(ctx, head)
			if err == nil {
				k.agreed.Store(head.Name, true)
			}
			return err
		}})
	}
	return all
}

var errHeldBack = errors.New("the log was rolled back, and is held back so that it does not take the place of the true one")

// compareBucket notes a rollback if the bucket has more of a log. A bucket that may not be read says nothing.
// One that fails is asked again, since a delivery would overwrite the checkpoint that tells of a rollback.
func (k *Keeper) compareBucket(ctx context.Context, head evidence.Head) error {
	if _, agreed := k.agreed.Load(head.Name); agreed || k.Bucket == nil {
		return nil
	}
	var note bytes.Buffer
	if err := k.Bucket.Get(ctx, path.Join(evidence.ServersDir, head.Name, signed.CheckpointFile), &note); errors.Is(err, fs.ErrPermission) {
		return nil
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot read the bucket's checkpoint: %w", err)
	}
	var found error
	if kept, unsigned := head.Trust.Open(note.Bytes()); unsigned == nil {
		holds := kept.Size <= head.Size
		if holds {
			holds, found = head.Prover.Holds(kept)
		}
		if !holds && found == nil {
			found = &evidence.RollbackError{Has: fmt.Sprintf("the bucket has %d entries of it, not all of which it has", kept.Size)}
		}
	}
	return k.note(ctx, theBucket, head.Name, found)
}

// Start finds out, before any session begins, whether evidence was lost while the server was stopped.
// The server must have joined the database. answers tells whether another replica is alive.
func (k *Keeper) Start(ctx context.Context, answers func(store.Replica) bool) error {
	if err := k.findMissing(ctx, answers); err != nil {
		return err
	}
	if err := k.Check(ctx); err != nil {
		return err
	}
	// Run reports those that fail.
	asking, cancel := context.WithTimeout(ctx, firstAnswer)
	defer cancel()
	_ = k.compareBucket(asking, k.Evidence.Head())
	for _, r := range k.witnesses() {
		asking, cancel := context.WithTimeout(ctx, firstAnswer)
		err := r.deliver(asking, k.Evidence.Head())
		if cancel(); errors.Is(err, witness.ErrOriginTaken) {
			return fmt.Errorf("the %s cannot countersign the log %s: %w; name a new file in STATELOCK_SIGNING_KEY_FILE, and run `statelock signing-key --name` with a name that no earlier key had. "+
				"If the evidence folder is new, empty it too, since this log would fail `verify --witness`", r.name, k.Evidence.Head().Origin, err)
		}
	}
	return nil
}

// Run works until ctx ends, and then delivers once more. End it after the sessions.
func (k *Keeper) Run(ctx context.Context) {
	var work sync.WaitGroup
	defer work.Wait()
	for _, r := range append(k.witnesses(), k.sinks()...) {
		work.Go(func() {
			k.Evidence.Follow(ctx, r.deliver, func(err error) {
				if err != nil {
					k.Log.Warn("cannot deliver evidence; it is kept and will be sent again", "to", r.name, "error", err)
				} else {
					k.Log.Info("evidence is delivered again", "to", r.name)
				}
			})
		})
	}
	k.departed = map[string]*departed{}
	looks, checks, sweeps := time.Tick(lookEvery), time.Tick(time.Minute), time.Tick(sweepEvery)
	for k.sweep(ctx); ; {
		k.takeOver(ctx)
		select {
		case <-ctx.Done():
			return
		case <-looks:
		case <-checks:
			_ = k.Check(ctx) // The heartbeat reports a database that is down.
		case <-sweeps:
			if err := k.Evidence.Recover(); err != nil {
				k.Log.Error("evidence is incomplete", "error", err)
			}
			k.sweep(ctx)
		}
	}
}
