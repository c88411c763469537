package assembly

import (
	"fmt"
	"os"

	"github.com/statelock/statelock/internal/browser/secrets"
	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/internal/server/auth"
)

// LoadSecrets returns nil when there is no secrets file. keys is nil if authentication is off.
func LoadSecrets(settings *config.Settings, keys *auth.Keys) (*secrets.Set, error) {
	if settings.SecretsFile == "" {
		return nil, nil
	}
	data, err := os.ReadFile(settings.SecretsFile)
	if err != nil {
		return nil, fmt.Errorf("STATELOCK_SECRETS_FILE: %w", err)
	}
	return secrets.Load(settings.SecretsFile, data, os.Getenv, func(agentID string) []string {
		if tenants := tenantsOf(keys, agentID, openers...); len(tenants) > 0 {
			return tenants
		}
		return []string{auth.DefaultTenant}
	})
}
