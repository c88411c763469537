package connect

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// folders are the parts of the disk that clients may name. Each is absolute, with its links resolved.
type folders []string

func newFolders(paths ...string) (folders, error) {
	var all folders
	for _, path := range paths {
		if info, err := os.Stat(path); err != nil || !info.IsDir() {
			return nil, fmt.Errorf("%s is not a folder", path)
		}
		all = append(all, resolve(path))
	}
	return all, nil
}

var errOutside = errors.New("it is outside the allowed folders")

// open returns the folder that holds path, and the path within it. Through a Root, a link that is made later cannot lead out.
func (all folders) open(path string) (root *os.Root, within string, err error) {
	path = resolve(path)
	for _, folder := range all {
		if within, err := filepath.Rel(folder, path); err == nil && filepath.IsLocal(within) {
			root, err := os.OpenRoot(folder)
			return root, within, err
		}
	}
	return nil, "", errOutside
}

// resolve follows the links in as much of a path as exists.
func resolve(path string) string {
	path, _ = filepath.Abs(path)
	resolved, err := filepath.EvalSymlinks(path)
	if parent := filepath.Dir(path); errors.Is(err, fs.ErrNotExist) && parent != path {
		return filepath.Join(resolve(parent), filepath.Base(path))
	}
	return resolved
}
