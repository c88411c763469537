package signed

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

const fileMode = 0o600

// WriteSynced writes a file whose contents survive a power cut.
func WriteSynced(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, fileMode)
	if err != nil {
		return err
	}
	if _, err = file.Write(data); err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// Replace gives a file new contents, all or nothing, that survive a power cut. What a crash
// leaves has NextSuffix, which is the only stray file that a verifier of any release excuses.
func Replace(path string, data []byte) error {
	if err := WriteSynced(path+NextSuffix, data); err != nil {
		return err
	}
	return Promote(path)
}

// Promote puts a file's next version in its place.
func Promote(path string) error {
	if err := os.Rename(path+NextSuffix, path); err != nil {
		return err
	}
	return Sync(filepath.Dir(path))
}

// Sync makes a file's contents, or the names in a folder, survive a power cut.
func Sync(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return file.Sync()
}

// A Dir is a folder that may be hostile: a named pipe in it does not stall a reader.
type Dir string

// Open opens a file for reading.
func (d Dir) Open(name string) (fs.File, error) {
	if !fs.ValidPath(name) {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrInvalid}
	}
	file, err := os.OpenFile(string(d)+"/"+name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	return file, nil
}

// Sub returns a folder within d.
func (d Dir) Sub(name string) (fs.FS, error) { return Dir(filepath.Join(string(d), name)), nil }

// ReadNote reads a file that holds a checkpoint.
func ReadNote(dir fs.FS, name string) ([]byte, error) {
	file, err := dir.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, MaxNote))
}

// InUse reports whether a live process has the log in dir open for writing.
func InUse(dir fs.FS) bool {
	file, err := dir.Open(LogFile)
	if err != nil {
		return false
	}
	defer file.Close()
	onDisk, ok := file.(*os.File)
	return ok && errors.Is(syscall.Flock(int(onDisk.Fd()), syscall.LOCK_SH|syscall.LOCK_NB), syscall.EWOULDBLOCK)
}
