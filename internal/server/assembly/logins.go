package assembly

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/statelock/statelock/internal/browser/logins"
	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/internal/store"
)

// openLogins returns nil when saved sessions are off.
func openLogins(settings *config.Settings, state *store.Store) (*logins.Vault, error) {
	if settings.SavedSessionsKeyFile == "" {
		return nil, nil
	}
	if err := CheckLoginPlaces(settings); err != nil {
		return nil, err
	}
	storage, err := loginStorage(settings, state)
	if err != nil {
		return nil, err
	}
	key, err := logins.ReadKey(settings.SavedSessionsKeyFile)
	if err != nil {
		return nil, fmt.Errorf("STATELOCK_SAVED_SESSIONS_KEY_FILE: %w", err)
	}
	return logins.NewVault(storage, key), nil
}

// CheckLoginPlaces refuses settings that put saved sessions, or their key, in the wrong place.
func CheckLoginPlaces(settings *config.Settings) error {
	for _, dir := range []string{settings.ArtifactDir, settings.SavedSessionsDir} {
		if dir != "" && isWithin(dir, settings.SavedSessionsKeyFile) {
			return fmt.Errorf("STATELOCK_SAVED_SESSIONS_KEY_FILE must be outside %s, or whoever gets a copy of that folder gets the key", dir)
		}
	}
	if settings.DatabaseURL != "" && settings.SavedSessionsDir != "" {
		return errors.New("with STATELOCK_DATABASE_URL, saved sessions are kept in the database; unset STATELOCK_SAVED_SESSIONS_DIR")
	}
	return nil
}

func loginStorage(settings *config.Settings, state *store.Store) (logins.Storage, error) {
	if settings.DatabaseURL != "" {
		return logins.Database{Store: state}, nil
	}
	folder, err := filepath.Abs(cmp.Or(settings.SavedSessionsDir, filepath.Join(settings.ArtifactDir, "saved-sessions")))
	if err == nil {
		err = os.MkdirAll(folder, 0o700)
	}
	if err != nil {
		return nil, fmt.Errorf("STATELOCK_SAVED_SESSIONS_DIR: %w", err)
	}
	return logins.Folder(folder), nil
}
