package assembly

import (
	"fmt"
	"os"

	"github.com/statelock/statelock/internal/browser/secrets"
	"github.com/statelock/statelock/internal/config"
)

// LoadSecrets returns nil when there is no secrets file.
func LoadSecrets(settings *config.Settings) (*secrets.Set, error) {
	if settings.SecretsFile == "" {
		return nil, nil
	}
	data, err := os.ReadFile(settings.SecretsFile)
	if err != nil {
		return nil, fmt.Errorf("STATELOCK_SECRETS_FILE: %w", err)
	}
	return secrets.Load(settings.SecretsFile, data, os.Getenv)
}
