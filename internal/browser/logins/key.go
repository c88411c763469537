package logins

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// A Key encrypts the logins of a vault.
type Key [32]byte

// ReadKey returns the key in a file, which it makes if there is none.
func ReadKey(path string) (Key, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err = makeKey(path); err == nil {
			data, err = os.ReadFile(path)
		}
	}
	switch {
	case err != nil:
		return Key{}, err
	case len(data) != len(Key{}):
		return Key{}, fmt.Errorf("%s holds %d bytes, but a key is 32 random bytes with no encoding or line break; "+
			"name a file that does not exist to have one made", path, len(data))
	}
	return Key(data), nil
}

// makeKey never shows half a key, and never replaces one that another process has just made.
func makeKey(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".key-")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	var key Key
	rand.Read(key[:])
	if err := fill(draft, key[:]); err != nil {
		return err
	}
	if err := os.Link(draft.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
