package auth

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"
)

// AppendKey adds an entry to the keys file at path, which it creates if need be. agents are a dispatcher's.
// Readers see the old file or the new one, and calls from several processes take turns.
func AppendKey(path string, who Identity, hash Hash, agents ...string) error {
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
	if data, err = WithKey(name, data, who, hash, agents...); err != nil {
		return err
	}
	if err := replace(path, data); err != nil {
		return fmt.Errorf("writing %s: %w", name, err)
	}
	return dir.Sync()
}

func replace(path string, data []byte) error {
	// A new file holds only hashes, and the server may run as another user.
	pending, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)),
		renameio.WithStaticPermissions(0o644), renameio.WithExistingPermissions())
	if err != nil {
		return err
	}
	defer pending.Cleanup() //nolint:errcheck // It has work only after an error, which is returned.
	if old, err := os.Stat(path); err == nil {
		if owner, ok := old.Sys().(*syscall.Stat_t); ok {
			_ = pending.Chown(int(owner.Uid), int(owner.Gid)) // Matters under sudo, where it works.
		}
	}
	if _, err := pending.Write(data); err != nil {
		return err
	}
	return pending.CloseAtomicallyReplace()
}
