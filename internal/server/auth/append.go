package auth

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// AppendKey adds an entry to the keys file at path, which it creates if need be.
// Readers see the old file or the new one, and calls from several processes take turns.
func AppendKey(path string, who Identity, hash Hash) error {
	name := path
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	// The lock is on the folder because the file is replaced, and its lock with it.
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := syscall.Flock(int(dir.Fd()), syscall.LOCK_EX); err != nil {
		return fmt.Errorf("locking %s: %w", dir.Name(), err)
	}

	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if data, err = WithKey(name, data, who, hash); err != nil {
		return err
	}
	if err := replace(path, data); err != nil {
		return fmt.Errorf("writing %s: %w", name, err)
	}
	return dir.Sync()
}

func replace(path string, data []byte) error {
	temp, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+"-*")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())

	// A new file holds only hashes, and the server may run as another user.
	mode := fs.FileMode(0o644)
	if old, err := os.Stat(path); err == nil {
		mode = old.Mode().Perm()
		if owner, ok := old.Sys().(*syscall.Stat_t); ok {
			_ = temp.Chown(int(owner.Uid), int(owner.Gid)) // Matters under sudo, where it works.
		}
	}
	_, err = temp.Write(data)
	if err := errors.Join(err, temp.Chmod(mode), temp.Sync(), temp.Close()); err != nil {
		return err
	}
	return os.Rename(temp.Name(), path)
}
