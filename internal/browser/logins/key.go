package logins

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/statelock/statelock/internal/keyfile"
)

// A Key encrypts the logins of a vault.
type Key [32]byte

// ReadKey returns the key in a file, which it makes if there is none.
func ReadKey(path string) (Key, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		var key Key
		rand.Read(key[:])
		// Another process may have been first, and its key is then the one.
		if err = keyfile.Create(path, key[:]); err == nil || errors.Is(err, fs.ErrExist) {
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
