package custody

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/store"
)

// Advice tells an operator what to do about a loss.
func Advice(l store.Loss) string {
	return "Put the newest copy back and restart, or accept the loss: statelock acknowledge-loss " + l.Log + " --by NAME --reason TEXT"
}

func (k *Keeper) known() []store.Loss {
	if losses := k.losses.Load(); losses != nil {
		return *losses
	}
	return nil
}

func (k *Keeper) has(log string) bool {
	_, err := os.Stat(filepath.Join(k.Evidence.Dir(), evidence.ServersDir, log))
	return err == nil
}

func (k *Keeper) rolledBack(log string) bool {
	return slices.ContainsFunc(k.known(), func(l store.Loss) bool { return l.Log == log && l.IsRollback() && !l.Signed })
}

func (k *Keeper) acknowledged(log string) bool {
	return slices.ContainsFunc(k.known(), func(l store.Loss) bool { return l.Log == log && l.IsRollback() && l.Signed })
}

func (k *Keeper) objects(source, log string) bool {
	return slices.ContainsFunc(k.known(), func(l store.Loss) bool { return l.Log == log && l.Source == source && !l.Signed })
}

// Halted names a log in this server's folder that was rolled back, if there is one whose loss has
// yet to be acknowledged. No session may then begin.
func (k *Keeper) Halted() string {
	for _, l := range k.known() {
		if l.IsRollback() && !l.Signed && k.has(l.Log) {
			return l.Log
		}
	}
	return ""
}

// Unacknowledged counts the logs, of any replica, with a loss that has yet to be acknowledged.
func (k *Keeper) Unacknowledged() int {
	logs := map[string]bool{}
	for _, l := range k.known() {
		if !l.Signed {
			logs[l.Log] = true
		}
	}
	return len(logs)
}

// note keeps what a source has said of a log, and returns its error.
func (k *Keeper) note(ctx context.Context, source, log string, said error) error {
	rollback, objects := errors.AsType[*evidence.RollbackError](said)
	if objects {
		said = errors.Join(said, k.Evidence.NoteRollback(log, rollback.Has))
	}
	if objects == k.objects(source, log) || said != nil && !objects {
		return said
	}
	ctx = context.WithoutCancel(ctx)
	if !objects {
		return errors.Join(k.DB.Regained(ctx, log, source), k.Check(ctx))
	}
	k.checking.Lock()
	// A log that has just been retired has had its acknowledgement.
	var err error
	if k.retired != log {
		err = k.DB.AddLoss(ctx, store.Loss{Log: log, Source: source, Detail: rollback.Has})
	}
	k.Cluster.Wake()
	k.checking.Unlock()
	return errors.Join(said, err, k.Check(ctx))
}

// Check learns of the losses that any replica has found, and signs those that an operator has acknowledged.
func (k *Keeper) Check(ctx context.Context) error {
	k.checking.Lock()
	defer k.checking.Unlock()
	losses, err := k.DB.Losses(ctx)
	if err != nil {
		return err
	}
	for _, l := range losses {
		if !l.Signed && !k.objects(l.Source, l.Log) {
			k.Log.Error(l.String() + ". " + Advice(l))
		}
	}
	k.losses.Store(&losses)
	i := slices.IndexFunc(losses, func(l store.Loss) bool { return l.Acknowledgement != "" && !l.Signed })
	if i >= 0 {
		if losses, err = k.sign(ctx, losses); err != nil {
			return err
		}
		k.losses.Store(&losses)
	}
	// Whoever signed it first, each folder that named a missing log needs the acknowledgement too.
	for _, l := range losses {
		if l.Signed && !l.IsRollback() && k.Evidence.AwaitsLoss(l.Log) {
			err = errors.Join(err, k.Evidence.AcknowledgeLoss(l.Log, statement(l)))
		}
	}
	return err
}

func statement(l store.Loss) string {
	return "At " + l.FoundAt.Format(time.RFC3339) + " it was found that " + l.String() + ". " + l.Acknowledgement
}

// sign signs the acknowledgements that are this replica's to sign, and returns the losses as they then are.
func (k *Keeper) sign(ctx context.Context, losses []store.Loss) ([]store.Loss, error) {
	logs, err := k.DB.Logs(ctx)
	if err != nil {
		return nil, err
	}
	for _, log := range logs {
		i := slices.IndexFunc(losses, func(l store.Loss) bool {
			mine := log.Holder.ID == k.DB.ID() && k.has(log.Name) || !l.IsRollback()
			return l.Log == log.Name && l.Acknowledgement != "" && !l.Signed && mine
		})
		if i < 0 {
			continue
		}
		k.retired = log.Name
		if err := k.Evidence.AcknowledgeLoss(log.Name, statement(losses[i])); err != nil {
			return nil, err
		} else if err := k.DB.SignedLoss(ctx, log.Name, losses[i].Acknowledgement); err != nil {
			return nil, err
		}
		k.Log.Warn("signed the acknowledgement of a loss", "log", log.Name, "writing", k.Evidence.Head().Origin)
		// A new log must be known to the others before a session begins in it.
		if err := k.Cluster.Refresh(ctx); err != nil {
			return nil, err
		}
	}
	return k.DB.Losses(ctx)
}

// findMissing signs which logs this host last served from this folder, and are not in it.
func (k *Keeper) findMissing(ctx context.Context, answers func(store.Replica) bool) error {
	logs, err := k.DB.Logs(ctx)
	losses, unread := k.DB.Losses(ctx)
	if err != nil || unread != nil {
		return errors.Join(err, unread)
	}
	var missing []string
	for _, log := range logs {
		switch {
		case k.has(log.Name), slices.ContainsFunc(losses, func(l store.Loss) bool { return l.Log == log.Name && l.Signed && !l.IsRollback() }):
		case log.Place != k.Cluster.Place(), log.Holder.ID != "" && answers(log.Holder):
			// It is another replica's, which the cluster names.
		default:
			missing = append(missing, log.Name)
			err = k.DB.AddLoss(ctx, store.Loss{Log: log.Name, Source: store.ItsFolder, Detail: "the folder that had it no longer does"})
			if err == nil && !k.Cluster.ReadsBucket() {
				err = k.DB.MarkMissing(ctx, log.Name)
			}
			if err != nil {
				return err
			}
		}
	}
	return k.Evidence.NameLogs(missing, nil)
}
