package logins

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"github.com/google/renameio/v2"
)

// A Folder is a Storage on the disk. Several processes may share it.
type Folder string

const extension = ".login"

// unfinished matches renameio's temporary files, and the one that earlier releases wrote.
var unfinished = regexp.MustCompile(`^(\.[0-9a-f]+\.login\d+|draft)$`)

// of hashes the owner, whose names may be any text.
func (f Folder) of(owner Owner) string {
	return filepath.Join(string(f), fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%x %x", owner.Tenant, owner.Agent))))
}

// path spells the name in hex, since ".." is a valid one and some disks ignore letter case.
func (f Folder) path(owner Owner, name string) string {
	return filepath.Join(f.of(owner), hex.EncodeToString([]byte(name))+extension)
}

// Get implements Storage.
func (f Folder) Get(_ context.Context, owner Owner, name string) ([]byte, error) {
	sealed, err := os.ReadFile(f.path(owner, name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return sealed, err
}

// Update implements Storage.
func (f Folder) Update(ctx context.Context, owner Owner, name string, change func([]byte) ([]byte, error)) error {
	return f.locked(owner, func() error {
		sealed, err := f.Get(ctx, owner, name)
		if err == nil {
			sealed, err = change(sealed)
		}
		if err != nil {
			return err
		}
		if err := f.removeUnfinished(owner); err != nil {
			return err
		}
		return renameio.WriteFile(f.path(owner, name), sealed, 0o600, renameio.WithTempDir(f.of(owner)))
	})
}

// removeUnfinished clears away what a crash left of a write. The owner's folder must be locked.
func (f Folder) removeUnfinished(owner Owner) error {
	files, err := os.ReadDir(f.of(owner))
	for _, file := range files {
		if unfinished.MatchString(file.Name()) {
			err = errors.Join(err, os.Remove(filepath.Join(f.of(owner), file.Name())))
		}
	}
	return err
}

// Delete implements Storage.
func (f Folder) Delete(_ context.Context, owner Owner, name string) (bool, error) {
	err := f.locked(owner, func() error { return os.Remove(f.path(owner, name)) })
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// List implements Storage.
func (f Folder) List(_ context.Context, owner Owner) ([]string, error) {
	files, err := os.ReadDir(f.of(owner))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	names := []string{}
	for _, file := range files {
		stem, isLogin := strings.CutSuffix(file.Name(), extension)
		if name, err := hex.DecodeString(stem); isLogin && err == nil {
			names = append(names, string(name))
		}
	}
	return names, nil
}

// locked makes a change to an owner's folder, alone and durably.
func (f Folder) locked(owner Owner, change func() error) error {
	if err := os.MkdirAll(f.of(owner), 0o700); err != nil {
		return err
	}
	folder, err := os.Open(f.of(owner))
	if err != nil {
		return err
	}
	defer folder.Close()
	if err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX); err != nil {
		return fmt.Errorf("locking %s: %w", folder.Name(), err)
	}
	if err := change(); err != nil {
		return err
	}
	return folder.Sync()
}
