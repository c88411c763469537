// Package files holds the files that one session uploads and downloads. They
// stay on disk, in folders of the session's own, and pass through memory only in pieces.
package files

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/gabriel-vasile/mimetype"

	"github.com/statelock/statelock/internal/policy"
)

// A File is a whole file on the server's disk, as it was judged. It no longer changes.
type File struct {
	policy.Content
	Path, SHA256 string
}

// Limits bounds the bytes of one file, and of all of a session's.
type Limits struct{ File, Session int64 }

func inspect(path, name string) (File, error) {
	content, err := os.Open(path)
	if err != nil {
		return File{}, err
	}
	defer content.Close()
	digest := sha256.New()
	head, headErr := io.ReadAll(io.LimitReader(io.TeeReader(content, digest), headBytes))
	rest, err := io.Copy(digest, content)
	return File{
		Content: policy.Content{Name: name, Size: int64(len(head)) + rest, ContentType: contentType(head)},
		Path:    path, SHA256: hex.EncodeToString(digest.Sum(nil)),
	}, errors.Join(headErr, err)
}

// headBytes is how much of a file shows its type. The library's default is too little to tell an Office document from its container.
const headBytes = 256 << 10

var widenDetection = sync.OnceFunc(func() { mimetype.SetLimit(headBytes) })

func contentType(head []byte) string {
	widenDetection()
	// The library takes a PDF's mark anywhere in the first KiB, where a program or a script can carry it too.
	if mark := []byte("%PDF-"); !bytes.HasPrefix(bytes.TrimLeft(head, "\ufeff \t\r\n"), mark) {
		head = bytes.ReplaceAll(head, mark, []byte("%pdf-"))
	}
	name, _, _ := strings.Cut(mimetype.Detect(head).String(), ";")
	return name
}

// makeFolder makes a private folder in base, and returns its absolute path.
func makeFolder(base, kind string) (string, error) {
	base, err := filepath.Abs(base)
	if err == nil {
		err = os.MkdirAll(base, 0o700)
	}
	if err == nil {
		base, err = os.MkdirTemp(base, "statelock-"+kind+"s-")
	}
	if err != nil {
		return "", fmt.Errorf("making a folder for %ss (STATELOCK_%s_DIR): %w", kind, strings.ToUpper(kind), err)
	}
	return base, nil
}
