package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/statelock/statelock/internal/auth"
	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/internal/events"
	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/evidence/signed"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/s3sink"
	"github.com/statelock/statelock/internal/witness"
)

// signingKeyFile returns where the key is, which must be outside the evidence.
func signingKeyFile(settings *config.Settings) (string, error) {
	file := settings.SigningKeyFile
	if file == "" {
		dir, err := os.UserConfigDir()
		if err != nil {
			return "", fmt.Errorf("%w; name a file for the signing key in STATELOCK_SIGNING_KEY_FILE", err)
		}
		file = filepath.Join(dir, "statelock", "signing.key")
	}
	if isWithin(settings.ArtifactDir, file) {
		return "", fmt.Errorf("the signing key %s is inside the evidence folder, so whoever gets the evidence could sign it again; name another file in STATELOCK_SIGNING_KEY_FILE", file)
	}
	return file, nil
}

func isWithin(dir, file string) bool {
	rel, err := filepath.Rel(realPath(dir), realPath(file))
	return err == nil && filepath.IsLocal(rel)
}

// realPath follows the links in as much of a path as exists.
func realPath(path string) string {
	path, _ = filepath.Abs(path)
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	} else if filepath.Dir(path) == path {
		return path
	}
	return filepath.Join(realPath(filepath.Dir(path)), filepath.Base(path))
}

func ensureSigningKey(settings *config.Settings, name string) (key *signed.Key, made string, err error) {
	file, err := signingKeyFile(settings)
	if err != nil {
		return nil, "", err
	}
	key, isNew, err := signed.EnsureKey(file, name)
	if err != nil {
		return nil, "", fmt.Errorf("cannot use the signing key: %w; name another file in STATELOCK_SIGNING_KEY_FILE", err)
	} else if isNew {
		made = file
	}
	return key, made, nil
}

type signingKeyCommand struct {
	Name string `placeholder:"NAME" help:"Name a new key, such as statelock.example.com. By default the name is random."`
}

func (signingKeyCommand) Help() string {
	return "The key is in STATELOCK_SIGNING_KEY_FILE, and is made if there is none. Give what this prints to auditors and witnesses."
}

func (c signingKeyCommand) Run() error {
	settings, err := config.Load(os.Environ())
	if err != nil {
		return err
	}
	key, made, err := ensureSigningKey(settings, c.Name)
	if err != nil {
		return err
	} else if made != "" {
		say("made a signing key in %s", made)
	} else if c.Name != "" && c.Name != key.Name() {
		return fmt.Errorf("there is already a key, named %s; for a new one, name another file in STATELOCK_SIGNING_KEY_FILE", key.Name())
	}
	fmt.Println(key.Public)
	return nil
}

// openEvidence opens the evidence folder, and seals the sessions that a crash cut off.
func openEvidence(settings *config.Settings, bus *events.Bus, logger *slog.Logger) (*evidence.Store, error) {
	key, made, err := ensureSigningKey(settings, "")
	if err != nil {
		return nil, err
	} else if made != "" {
		logger.Info("made a signing key; back it up", "file", made)
	}
	store, err := evidence.Open(settings.ArtifactDir, evidence.Options{Debug: settings.Debug, Key: key, Replica: isReplica(settings), Announce: bus.Publish})
	if err != nil {
		return nil, fmt.Errorf("STATELOCK_ARTIFACT_DIR: %w", err)
	}
	logger.Info("signing evidence", "key", key.Public)
	if err := store.Recover(); err != nil {
		logger.Error("evidence is incomplete", "error", err)
	}
	return store, nil
}

// recordConfig puts policies and keys in the server's log. Call it before they come into force.
func recordConfig(store *evidence.Store, reason string, policies *policy.Set, keys *auth.Keys) error {
	var source *signed.Source
	if keys != nil {
		source = &signed.Source{Name: keys.Name, SHA256: keys.SHA256}
	}
	return store.Configured(reason, policies.Files(), source)
}

// tendEvidence starts the work that no session waits for: witnesses, the sink
// and retention. Call stop once the sessions have ended.
func tendEvidence(store *evidence.Store, settings *config.Settings, x *extensions, logger *slog.Logger) (stop func(), err error) {
	followers := map[string]func(context.Context, evidence.Head) error{}
	for _, text := range settings.Witnesses {
		client, err := witness.Parse(text)
		if err == nil && client.URL == nil {
			err = errors.New("write each witness as KEY@URL")
		}
		if err != nil {
			return nil, fmt.Errorf("STATELOCK_WITNESSES: %w", err)
		}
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
