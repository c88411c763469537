package connect

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/statelock/statelock/internal/browser/cdp"
)

// save puts a whole download in folder, or nothing. It replaces no file.
func (r *relay) save(d download, folder string) (path string, err error) {
	root, within, err := r.writable.open(folder)
	if err != nil {
		return "", err
	}
	defer root.Close()
	if err := root.MkdirAll(within, 0o777); err != nil {
		return "", err
	}
	// Clients that watch a folder know Chromium's ending for an unfinished file.
	partial := filepath.Join(within, rand.Text()+".crdownload")
	file, err := root.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return "", err
	}
	defer func() { _ = root.Remove(partial) }()
	if err := errors.Join(r.readDownload(d, file), file.Close()); err != nil {
		return "", err
	}

	r.naming.Lock()
	defer r.naming.Unlock()
	name, err := freeName(root, within, filepath.Base(d.Name))
	if err != nil {
		return "", err
	}
	return filepath.Join(folder, name), root.Rename(partial, filepath.Join(within, name))
}

func (r *relay) readDownload(d download, into io.Writer) error {
	digest := sha256.New()
	var part struct {
		Data []byte `json:"data"`
		Last bool   `json:"eof"`
	}
	for offset := 0; !part.Last; offset += len(part.Data) {
		if err := r.call("Statelock.downloadRead", cdp.Object{"guid": d.GUID, "offset": offset, "length": chunkBytes}, &part); err != nil {
			return err
		}
		if _, err := io.MultiWriter(into, digest).Write(part.Data); err != nil {
			return err
		}
	}
	if hex.EncodeToString(digest.Sum(nil)) != d.SHA256 {
		return fmt.Errorf("%s changed on its way from the server", d.Name)
	}
	return nil
}

// freeName numbers a name that is taken, as a browser does.
func freeName(root *os.Root, folder, wanted string) (string, error) {
	name, ending := wanted, filepath.Ext(wanted)
	for n := 1; ; n++ {
		if _, err := root.Lstat(filepath.Join(folder, name)); errors.Is(err, fs.ErrNotExist) {
			return name, nil
		} else if err != nil {
			return "", err
		}
		name = fmt.Sprintf("%s (%d)%s", strings.TrimSuffix(wanted, ending), n, ending)
	}
}
