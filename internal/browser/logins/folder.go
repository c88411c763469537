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
	"strings"
	"syscall"
)

// A Folder is a Storage on the disk. Several processes may share it.
type Folder string

const extension = ".login"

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
		// Under the lock one name will do, and the next write clears away what a crash left.
		draft := filepath.Join(f.of(owner), "draft")
		file, err := os.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
		if err == nil {
			err = fill(file, sealed)
		}
		if err != nil {
			return err
		}
		return os.Rename(draft, f.path(owner, name))
	})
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

// fill writes a new file to the disk, and closes it.
func fill(file *os.File, data []byte) error {
	_, err := file.Write(data)
	return errors.Join(err, file.Sync(), file.Close())
}
