package files

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

const (
	maxNameBytes = 255
	// maxUploads bounds the files that weigh nothing against the limit on bytes.
	maxUploads = 10_000
)

// Uploads holds the files that an agent has sent. It is safe for concurrent use.
type Uploads struct {
	dir    string
	limits Limits

	mu    sync.Mutex // guards the fields below
	begun int
	total int64
	// open holds the unfinished uploads by id, and done the others by path.
	open map[string]*upload
	done map[string]Upload
	// withBoundaries holds the paths of the few that hold something like a form's boundary, as a saved HAR file does.
	withBoundaries []string
}

// An Upload is a file that an agent has sent.
type Upload struct {
	File
	// Declared is the content type that the agent gave, if any. No rule reads it.
	Declared string
}

type upload struct {
	path, declared string
	size           int64
}

// NewUploads makes a folder in base, which Close removes.
func NewUploads(base string, limits Limits) (*Uploads, error) {
	dir, err := makeFolder(base, "upload")
	return &Uploads{dir: dir, limits: limits, open: map[string]*upload{}, done: map[string]Upload{}}, err
}

// Close deletes every file.
func (u *Uploads) Close() error {
	u.mu.Lock()
	defer u.mu.Unlock()
	return os.RemoveAll(u.dir)
}

// Begin starts an empty file. Of a name that holds a path, only the last part counts.
func (u *Uploads) Begin(name, declared string) (id string, err error) {
	base := name[strings.LastIndexAny(name, `/\`)+1:]
	switch {
	case base == "", base == ".", base == "..", !utf8.ValidString(base), strings.ContainsFunc(base, unicode.IsControl):
		return "", fmt.Errorf("invalid file name %.100q", name)
	case len(base) > maxNameBytes, len(declared) > maxNameBytes:
		return "", fmt.Errorf("a file's name and its type may each have at most %d bytes", maxNameBytes)
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.begun++; u.begun > maxUploads {
		return "", fmt.Errorf("a session may upload at most %d files", maxUploads)
	}
	// The page takes the name from the path, so each file has a folder to itself.
	id = rand.Text()
	path := filepath.Join(u.dir, id, base)
	if err := errors.Join(os.Mkdir(filepath.Dir(path), 0o700), os.WriteFile(path, nil, 0o600)); err != nil {
		return "", err
	}
	u.open[id] = &upload{path: path, declared: declared}
	return id, nil
}

// Append adds to an unfinished file. After an error the file is gone, so that it cannot be finished with a gap in it.
func (u *Uploads) Append(id string, data []byte) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	file := u.open[id]
	if file == nil {
		return unknownUpload(id)
	}
	size := int64(len(data))
	var err error
	switch {
	case file.size+size > u.limits.File:
		err = fmt.Errorf("a file may have at most %d bytes (STATELOCK_UPLOAD_MAX_FILE_BYTES)", u.limits.File)
	case u.total+size > u.limits.Session:
		err = fmt.Errorf("a session may upload at most %d bytes (STATELOCK_UPLOAD_MAX_SESSION_BYTES)", u.limits.Session)
	default:
		file.size, u.total = file.size+size, u.total+size
		err = appendTo(file.path, data)
	}
	if err != nil {
		u.discard(id)
	}
	return err
}

func appendTo(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}

// Discard deletes an unfinished file, if there is one with that id.
func (u *Uploads) Discard(id string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.discard(id)
}

func (u *Uploads) discard(id string) {
	if file := u.open[id]; file != nil {
		delete(u.open, id)
		u.total -= file.size
		_ = os.RemoveAll(filepath.Dir(file.path)) // Close tries again.
	}
}

// End finishes a file, which can then be given to a page.
func (u *Uploads) End(id string) (Upload, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	file := u.open[id]
	if file == nil {
		return Upload{}, unknownUpload(id)
	}
	whole, err := inspect(file.path, filepath.Base(file.path))
	if err != nil {
		return Upload{}, err
	}
	delete(u.open, id)
	if mayHold(whole.Path, formBoundary) {
		u.withBoundaries = append(u.withBoundaries, whole.Path)
	}
	u.done[whole.Path] = Upload{whole, file.declared}
	return u.done[whole.Path], nil
}

// Find returns the finished file that has exactly this path.
func (u *Uploads) Find(path string) (Upload, bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	file, ok := u.done[path]
	return file, ok
}

func unknownUpload(id string) error {
	return fmt.Errorf("no upload with the id %.40q is in progress", id)
}
