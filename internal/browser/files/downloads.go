package files

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// Downloads is the folder to which the browser saves, each file under its download's id.
type Downloads struct{ dir string }

// NewDownloads makes a folder in base, which Close removes.
func NewDownloads(base string) (Downloads, error) {
	dir, err := makeFolder(base, "download")
	return Downloads{dir}, err
}

// Dir returns the folder's absolute path.
func (d Downloads) Dir() string { return d.dir }

// Close deletes every file.
func (d Downloads) Close() error { return os.RemoveAll(d.dir) }

// Inspect reads a finished download. The id is the browser's, never the agent's.
func (d Downloads) Inspect(id, name string) (File, error) {
	return inspect(filepath.Join(d.dir, id), name)
}

// Delete removes a download's file, if it has one yet.
func (d Downloads) Delete(id string) { _ = os.Remove(filepath.Join(d.dir, id)) }

// CheckDownload says which limit a download of that size breaks, when the session's others have taken used bytes.
func (l Limits) CheckDownload(size, used int64) error {
	switch {
	case size > l.File:
		return fmt.Errorf("a file may have at most %d bytes (STATELOCK_DOWNLOAD_MAX_FILE_BYTES)", l.File)
	case used+size > l.Session:
		return fmt.Errorf("a session may download at most %d bytes (STATELOCK_DOWNLOAD_MAX_SESSION_BYTES)", l.Session)
	}
	return nil
}

// maxRead bounds one answer, which is held in memory several times on its way out.
const maxRead = 1 << 20

// Read returns up to length bytes from offset on, and whether they are the file's last.
func (f File) Read(offset, length int64) (data []byte, last bool, err error) {
	if offset < 0 || length <= 0 {
		return nil, false, errors.New("offset must be 0 or more, and length more than 0")
	}
	content, err := os.Open(f.Path)
	if err != nil {
		return nil, false, err
	}
	defer content.Close()
	data = make([]byte, max(0, min(length, maxRead, f.Size-offset)))
	_, err = io.ReadFull(io.NewSectionReader(content, offset, int64(len(data))), data)
	return data, offset+int64(len(data)) >= f.Size, err
}
