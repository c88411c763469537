package assembly

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/statelock/statelock/internal/callout/events"
	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/evidence/signed"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/server/auth"
)

// openEvidence opens the evidence folder, and seals the sessions that a crash cut off.
func openEvidence(settings *config.Settings, bus *events.Bus, logger *slog.Logger) (*evidence.Store, error) {
	key, made, err := EnsureSigningKey(settings, "")
	if err != nil {
		return nil, err
	} else if made != "" {
		logger.Info("made a signing key; back it up", "file", made)
	}
	taken, err := knownLogs(settings)
	if err != nil {
		return nil, err
	}
	store, err := evidence.Open(settings.ArtifactDir, evidence.Options{
		Debug: settings.Debug, Key: key, Replica: IsReplica(settings), Taken: taken,
		MaxSessionBytes: int64(settings.MaxSessionEvidenceBytes), Announce: bus.Publish,
	})
	if err != nil {
		return nil, fmt.Errorf("STATELOCK_ARTIFACT_DIR: %w", err)
	}
	logger.Info("signing evidence", "key", key.Public, "log", store.Head().Origin)
	if err := store.Recover(); err != nil {
		logger.Error("evidence is incomplete", "error", err)
	}
	return store, nil
}

// knownLogs names those that a database outside the evidence folder has seen.
func knownLogs(settings *config.Settings) (names []string, err error) {
	if settings.DatabaseURL == "" {
		return nil, nil
	}
	state, err := OpenStore(settings)
	if err != nil {
		return nil, err
	}
	defer state.Close()
	logs, err := state.Logs(context.Background())
	for _, l := range logs {
		names = append(names, l.Name)
	}
	return names, err
}

// recordConfig puts policies and keys in the server's log. Call it before they come into force.
func recordConfig(store *evidence.Store, reason string, policies *policy.Set, keys *auth.Keys) error {
	var source *signed.Source
	if keys != nil {
		source = &signed.Source{Name: keys.Name, SHA256: keys.SHA256}
	}
	return store.Configured(reason, policies.Files(), source)
}
