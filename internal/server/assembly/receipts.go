package assembly

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/renameio/v2"

	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/internal/server"
	"github.com/statelock/statelock/internal/store"
)

// receipts keeps the database's receipt for its counts where a start finds it without that database.
type receipts struct {
	files []string

	mu   sync.Mutex // guards last and the files
	last store.Receipt
}

type receiptFile struct {
	Version       int `json:"version"`
	store.Receipt `json:",inline"`
}

const (
	receiptVersion = 1
	// receiptSlack spares most counted actions the syncs of a new receipt.
	receiptSlack = time.Minute
)

// findReceipts names one file in the evidence folder, for when the database changes, and two beside the
// signing key, for when the evidence goes too. Servers may share a key, so those two are named after
// the evidence folder and the policy file, of which an operator may change either.
func findReceipts(settings *config.Settings) (*receipts, error) {
	key, err := SigningKeyFile(settings)
	if err != nil {
		return nil, err
	}
	r := &receipts{files: []string{filepath.Join(settings.ArtifactDir, "counts.json")}}
	// A mounted secret's folder cannot be written.
	if err := server.Writable(filepath.Dir(key)); err == nil || errors.Is(err, fs.ErrNotExist) {
		for _, path := range []string{settings.ArtifactDir, settings.PolicyFile} {
			path, _ = filepath.Abs(path) // Without a working directory, neither could be opened.
			r.files = append(r.files, filepath.Join(filepath.Dir(key), fmt.Sprintf("counts-%.8x.json", sha256.Sum256([]byte(path)))))
		}
	}
	return r, nil
}

func (r *receipts) outliveEvidence() bool { return len(r.files) > 1 }

// check fails if the database lacks counts that still matter. A nil one has none.
func (r *receipts) check(ctx context.Context, state *store.Store, now time.Time) error {
	for _, file := range r.files {
		var kept receiptFile
		data, err := os.ReadFile(file)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err == nil {
			err = json.Unmarshal(data, &kept)
		}
		if err == nil && kept.Version != receiptVersion {
			err = fmt.Errorf("it has version %d, and this Statelock knows %d", kept.Version, receiptVersion)
		}
		if err != nil {
			return fmt.Errorf("cannot read %s, which tells whether limit and unique have lost counts: %w; check them with `statelock controls list`, and remove it", file, err)
		}
		honored := !kept.Until.After(now)
		if !honored && state != nil {
			if honored, err = state.Honors(ctx, kept.Receipt); err != nil {
				return err
			}
		}
		if !honored {
			return fmt.Errorf("what limit and unique had counted by %s is missing from the database, so an agent could do it all again\n"+
				"  %s says that it was in %s\n"+
				"  To carry it over, name that database where it is now, as sqlite:PATH or postgres://...: statelock controls import DATABASE\n"+
				"  To drop it on purpose: statelock controls drop --missing",
				kept.At.Format(time.RFC3339), file, kept.Database)
		}
	}
	return nil
}

// counted keeps the receipt of a new count, unless a recent one covers it.
func (r *receipts) counted(next store.Receipt) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if next.Until.After(r.last.Until) {
		next.Until = next.Until.Add(receiptSlack)
	} else if next.Until = r.last.Until; next.At.Sub(r.last.At) < receiptSlack {
		return nil
	}
	return r.write(next)
}

// renew keeps a receipt for exactly what the database holds.
func (r *receipts) renew(ctx context.Context, state *store.Store, now time.Time) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	next, err := state.Receipt(ctx, now)
	if err != nil {
		return err
	}
	return r.write(next)
}

// write removes the files for the zero Receipt.
func (r *receipts) write(next store.Receipt) error {
	data, err := json.Marshal(receiptFile{receiptVersion, next})
	for i := 0; i < len(r.files) && err == nil; i++ {
		if next.Tally != "" {
			err = renameio.WriteFile(r.files[i], data, 0o600)
		} else if err = os.Remove(r.files[i]); errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
	}
	if err != nil {
		return fmt.Errorf("cannot keep the receipt for what limit and unique have counted: %w", err)
	}
	r.last = next
	return nil
}
