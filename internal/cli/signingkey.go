package cli

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/internal/evidence/signed"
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
