package cli

import (
	"fmt"
	"os"

	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/internal/server/assembly"
)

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
	key, made, err := assembly.EnsureSigningKey(settings, c.Name)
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
