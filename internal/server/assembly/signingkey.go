package assembly

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/internal/evidence/signed"
)

// SigningKeyFile returns where the key is, which must be outside the evidence.
func SigningKeyFile(settings *config.Settings) (string, error) {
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

// EnsureSigningKey reads the key, or makes one with this name. made is the file of a new key.
func EnsureSigningKey(settings *config.Settings, name string) (key *signed.Key, made string, err error) {
	file, err := SigningKeyFile(settings)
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
