package audit

import (
	"archive/zip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/evidence/signed"
	"github.com/statelock/statelock/internal/evidence/verify"
)

// ErrNotEnded reports a session that cannot go in a bundle, as it has no last checkpoint or no folder.
var ErrNotEnded = errors.New("only a session that has ended, and is still kept, can be exported")

// ErrUnvouched reports an unsigned session to which a bundle must not lend its signature.
var ErrUnvouched = errors.New("it is unsigned, and no whole server's log shows that it is from before signing began; run `statelock verify`")

// A Bundle is a zip archive of sessions, with a report and a signed list of both.
type Bundle struct {
	// Key signs the list.
	Key *signed.Key
	// WithoutPolicies leaves out the copies of the policy files, which may also be other tenants'.
	WithoutPolicies bool

	folder  *Folder
	ids     []string
	entries []signed.Entry
	checked *verify.Report
}

// Exportable reports whether a session can go in a bundle.
func (f *Folder) Exportable(id string) bool {
	l, err := f.find("", id)
	return err == nil && exists(f.sessionDir(id)) && (l.end != "" || evidence.Unsigned(f.sessionDir(id)))
}

// Bundle prepares the export of some of a tenant's sessions. It also returns their verification.
func (f *Folder) Bundle(tenant string, ids ...string) (*Bundle, *verify.Report, error) {
	b := &Bundle{folder: f, ids: ids, entries: make([]signed.Entry, len(ids))}
	byServer := map[string]map[int]listing{}
	for i, id := range ids {
		l, err := f.find(tenant, id)
		if err != nil {
			return nil, nil, err
		} else if !f.Exportable(id) {
			return nil, nil, fmt.Errorf("session %s: %w", id, ErrNotEnded)
		}
		b.entries[i] = signed.Entry{Type: signed.TypeUnsigned, SessionID: id}
		if l.end == "" {
			continue
		} else if err := json.Unmarshal([]byte(l.end), &b.entries[i]); err != nil {
			return nil, nil, err
		} else if byServer[l.server] == nil {
			byServer[l.server] = map[int]listing{}
		}
		byServer[l.server][i] = l
	}
	for name, sessions := range byServer {
		if err := b.prove(f.serverDir(name), sessions); err != nil {
			return nil, nil, fmt.Errorf("%s: %w", f.serverDir(name), err)
		}
	}
	var err error
	if b.checked, err = f.Verify(tenant, ids...); err != nil {
		return nil, nil, err
	}
	// A signed session's faults show in its bundle too. An unsigned one's would not.
	for _, e := range b.entries {
		if e.Type == signed.TypeUnsigned && f.Check(b.checked, e.SessionID).Status != string(verify.Unsigned) {
			return nil, nil, fmt.Errorf("session %s: %w", e.SessionID, ErrUnvouched)
		}
	}
	return b, b.checked, nil
}

// prove shows that a server's log holds each session's end, without showing the log, which lists every tenant's sessions.
func (b *Bundle) prove(dir signed.Dir, sessions map[int]listing) error {
	first, err := signed.First(dir)
	if err != nil {
		return err
	}
	trust, err := signed.NewTrust(first.Key)
	if err != nil {
		return err
	}
	notes, _ := fs.Glob(dir, signed.CosignedPrefix+"*") // The pattern is well formed.
	notes = slices.DeleteFunc(notes, func(name string) bool { return strings.HasSuffix(name, signed.NextSuffix) })
	for _, name := range append(notes, signed.CheckpointFile) {
		note, _ := signed.ReadNote(dir, name)
		c, err := trust.Open(note)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		var covered []int
		var indexes []int64
		for i, l := range sessions {
			if l.index < c.Size {
				covered, indexes = append(covered, i), append(indexes, l.index)
			}
		}
		paths, err := b.folder.provers.Of(string(dir)).Inclusion(indexes, c.Size)
		if err != nil {
			return err
		}
		for n, i := range covered {
			b.entries[i].Proofs = append(b.entries[i].Proofs, signed.Proof{Entry: sessions[i].end, Index: indexes[n], Path: paths[n], Checkpoint: string(note)})
		}
	}
	return nil
}

// Write writes the archive.
func (b *Bundle) Write(out io.Writer) error {
	archive, now := zip.NewWriter(out), time.Now().UTC().Truncate(time.Second)
	entries := []signed.Entry{{Type: signed.TypeBundle, At: now}}
	for _, s := range b.checked.Sessions {
		if s.Status == verify.RolledBack {
			entries = append(entries, signed.Entry{Type: signed.TypeRollback, Server: b.folder.logOf(s.ID)})
		}
	}
	add := func(name string, listed bool, write func(io.Writer) error) error {
		header := &zip.FileHeader{Name: name, Method: zip.Deflate, Modified: now}
		header.SetMode(0o600)
		w, err := archive.CreateHeader(header)
		if err != nil {
			return err
		}
		hash, size := sha256.New(), new(counter)
		if err = write(io.MultiWriter(w, hash, size)); listed {
			entries = append(entries, signed.Entry{Type: signed.TypeFile, File: name, Bytes: int64(*size), SHA256: signed.Sum(hash.Sum(nil))})
		}
		return err
	}
	if err := add("report.html", true, func(w io.Writer) error { return b.folder.WriteReport(w, b.ids, b.checked) }); err != nil {
		return err
	}
	for _, e := range b.entries {
		dir := b.folder.sessionDir(e.SessionID)
		err := fs.WalkDir(dir, ".", func(name string, d fs.DirEntry, err error) error {
			if err != nil || !d.Type().IsRegular() || evidence.Litter(d) {
				return err
			} else if b.WithoutPolicies && evidence.IsPolicyCopy(name) {
				e.Withheld = append(e.Withheld, name)
				return nil
			}
			return add(path.Join(evidence.SessionsDir, e.SessionID, name), e.Type == signed.TypeUnsigned, copyOf(dir, name))
		})
		if entries = append(entries, e); err != nil {
			return err
		}
	}

	scratch, err := os.MkdirTemp("", "statelock-bundle-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	log, err := signed.Create(scratch, b.Key.Name()+"/bundle", b.Key, entries...)
	if err != nil {
		return err
	}
	return errors.Join(log.Close(), add(signed.LogFile, false, copyOf(signed.Dir(scratch), signed.LogFile)),
		add(signed.CheckpointFile, false, copyOf(signed.Dir(scratch), signed.CheckpointFile)), archive.Close())
}

func copyOf(dir fs.FS, name string) func(io.Writer) error {
	return func(w io.Writer) error {
		file, err := dir.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		_, err = io.Copy(w, file)
		return err
	}
}

type counter int64

func (c *counter) Write(data []byte) (int, error) {
	*c += counter(len(data))
	return len(data), nil
}
