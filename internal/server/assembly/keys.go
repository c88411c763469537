package assembly

import (
	"errors"
	"fmt"
	"os"

	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/internal/server/auth"
)

// LoadKeys returns nil when authentication is off.
func LoadKeys(settings *config.Settings) (*auth.Keys, error) {
	if settings.AuthMode == config.AuthNone {
		return nil, nil
	}
	if settings.AuthKeysFile == "" {
		return nil, errors.New("STATELOCK_AUTH_KEYS_FILE is not set; make the file with `statelock keygen --agent-id NAME --append keys.yaml`")
	}
	data, err := os.ReadFile(settings.AuthKeysFile)
	if err != nil {
		return nil, fmt.Errorf("STATELOCK_AUTH_KEYS_FILE: %w", err)
	}
	return auth.ParseKeys(settings.AuthKeysFile, data)
}

// reloadKeys takes a file without keys for one that an editor or a copy has cut short.
func reloadKeys(settings *config.Settings) (*auth.Keys, error) {
	keys, err := LoadKeys(settings)
	if keys != nil && keys.Empty() {
		return nil, fmt.Errorf("%s has no keys; to revoke the last one, keep its entry and add `disabled: true`", keys.Name)
	}
	return keys, err
}
