package evidence

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/statelock/statelock/internal/evidence/signed"
)

// Keep copies a file into a folder within the session's, under a name such as
// "files/0003-invoice.pdf", and commits it to the signed log. It never replaces
// a file. Whatever else is put in the session's folder fails verification.
func (s *Session) Keep(name string, data io.Reader) error {
	if !fs.ValidPath(name) || path.Dir(name) == "." {
		return fmt.Errorf("%q cannot name a kept file", name)
	}
	return s.use(func() error {
		entry, err := copyNew(filepath.Join(s.dir, name), data)
		entry.File = name
		s.sealer.mu.Lock()
		defer s.sealer.mu.Unlock()
		return s.fail(s.sealer.note(entry, err))
	})
}

func copyNew(target string, data io.Reader) (signed.Entry, error) {
	if err := os.MkdirAll(filepath.Dir(target), dirMode); err != nil {
		return signed.Entry{}, err
	}
	file, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fileMode)
	if err != nil {
		return signed.Entry{}, err
	}
	entry, err := hashOf(io.TeeReader(data, file))
	if err = errors.Join(err, file.Close()); err != nil {
		os.Remove(target)
	}
	return entry, err
}

// hashOf returns the entry, still without a name, of a file with these contents.
func hashOf(data io.Reader) (signed.Entry, error) {
	hash := sha256.New()
	size, err := io.Copy(hash, data)
	return signed.Entry{Type: signed.TypeFile, Bytes: size, SHA256: signed.Sum(hash.Sum(nil))}, err
}
