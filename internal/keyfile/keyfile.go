// Package keyfile writes the file of a new key.
package keyfile

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// Create makes a file, and its folder, that only the owner may read and that survives a power cut.
// It never shows half a key. It never replaces one, not even one that another process has just
// made: the error is then [io/fs.ErrExist].
func Create(path string, key []byte) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	pending, err := renameio.TempFile(dir, path)
	if err != nil {
		return err
	}
	defer pending.Cleanup() //nolint:errcheck // The key is in place, or its error is returned.
	_, err = pending.Write(key)
	if err := errors.Join(err, pending.Sync()); err != nil {
		return err
	}
	// Unlike a rename, a link never replaces a file.
	if err := os.Link(pending.Name(), path); err != nil {
		return err
	}
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
