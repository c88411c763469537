// Package verify checks evidence against its signatures, offline. It reads an
// artifact folder, one session or a bundle, which a server may be writing to.
// Start at [Path].
package verify

import (
	"archive/zip"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/evidence/signed"
)

// Options say what to trust and what to require.
type Options struct {
	// Keys are the public keys to trust. With none, those that the evidence names are trusted.
	Keys []string
	// Checkpoints, by where they are from, were kept elsewhere. The logs must have grown from them.
	Checkpoints map[string][]byte
	// Witnesses must all have countersigned every session.
	Witnesses []*signed.Witness
	// Strict fails a session that is interrupted, running or unsigned, and an acknowledged loss.
	Strict bool
	// AllReplicas requires the logs of the other replicas too, as a download of their bucket has them.
	AllReplicas bool
	// Only, unless nil, limits the check of an artifact folder to some of its sessions.
	Only []string
	// Proof, with one session in Only, is of the last entry about it. If that settles the matter, the servers' logs are not read.
	Proof *signed.Proof
	// Progress, if set, may be read during the check.
	Progress *Progress
}

// Progress counts what has been checked so far.
type Progress struct {
	Sessions, Total, Files, Bytes atomic.Int64
}

// Evidence is something to verify.
type Evidence struct {
	root    fs.FS
	kind    string
	session string
	zip     *zip.ReadCloser
}

// Path verifies the evidence at a path. An error means that it could not be checked.
func Path(name string, opts Options) (*Report, error) {
	e, err := Open(name)
	if err != nil {
		return nil, err
	}
	defer e.Close()
	return e.Verify(opts)
}

// Open finds out what kind of evidence is at a path.
func Open(name string) (*Evidence, error) {
	abs, err := filepath.Abs(name)
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(abs)
	if err != nil {
		return nil, err
	}
	e := &Evidence{root: signed.Dir(abs)}
	if !info.IsDir() {
		if e.zip, err = openZip(name); err != nil {
			return nil, err
		}
		e.root = e.zip
	}
	e.root = unwrapped(e.root)
	above := signed.Dir(filepath.Dir(filepath.Dir(abs)))
	switch {
	case isBundle(e.root):
		e.kind = KindBundle
	case has(e.root, signed.LogFile, signed.CheckpointFile, evidence.JournalFile, evidence.NetworkFile, evidence.ActionDir(1)) && !has(e.root, evidence.ServersDir, evidence.SessionsDir):
		e.kind = KindSession
		if filepath.Base(filepath.Dir(abs)) == evidence.SessionsDir && has(above, evidence.ServersDir) {
			e.root, e.session = above, filepath.Base(abs)
		}
	case has(e.root, evidence.SessionsDir, evidence.ServersDir):
		e.kind = KindFolder
	default:
		return nil, errors.Join(fmt.Errorf("%s is not an artifact folder, a session or a bundle", name), e.Close())
	}
	return e, nil
}

// openZip refuses an archive that would unpack to other files than it is read as.
func openZip(name string) (*zip.ReadCloser, error) {
	archive, err := zip.OpenReader(name)
	if err != nil {
		return nil, fmt.Errorf("%s is neither a folder nor a bundle: %w", name, err)
	}
	archive.File = slices.DeleteFunc(archive.File, func(file *zip.File) bool { return file.Name == "./" })
	seen := map[string]bool{}
	for _, file := range archive.File {
		// PowerShell writes backslashes, and tar starts each name with a dot.
		file.Name = strings.TrimPrefix(strings.ReplaceAll(file.Name, `\`, "/"), "./")
		clean := strings.TrimSuffix(file.Name, "/")
		if seen[clean] || !fs.ValidPath(clean) {
			return nil, errors.Join(fmt.Errorf("%s holds a repeated or unsafe name, %.200q", name, file.Name), archive.Close())
		}
		seen[clean] = true
	}
	return archive, nil
}

func has(dir fs.FS, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { _, err := fs.Stat(dir, name); return err == nil })
}

// Kind returns one of the Kind constants.
func (e *Evidence) Kind() string { return e.kind }

// Close frees the evidence.
func (e *Evidence) Close() error {
	if e.zip == nil {
		return nil
	}
	return e.zip.Close()
}

// Keys returns the public keys that the evidence names. They prove nothing of who signed it.
func (e *Evidence) Keys() (keys []string) {
	dirs := []string{"."}
	servers, _ := evidence.ServerNames(e.root)
	for _, name := range servers {
		dirs = append(dirs, path.Join(evidence.ServersDir, name))
	}
	if len(servers) == 0 {
		ids, _ := evidence.SessionIDs(e.root)
		for _, id := range ids {
			dirs = append(dirs, path.Join(evidence.SessionsDir, id))
		}
	}
	for _, dir := range dirs {
		folder, _ := fs.Sub(e.root, dir)
		first, _ := signed.First(folder)
		if _, err := signed.NewTrust(first.Key); err == nil && !slices.Contains(keys, first.Key) {
			keys = append(keys, first.Key)
		}
	}
	return keys
}

type verifier struct {
	Options
	root   fs.FS
	trust  *signed.Trust
	report *Report
	// kept holds the checkpoints from elsewhere, and met those whose log was found.
	kept map[string]signed.Checkpoint
	met  map[string]bool
	// shortened holds the servers' logs that the evidence says have lost entries.
	shortened map[string]bool
}

// Verify checks the evidence.
func (e *Evidence) Verify(opts Options) (*Report, error) {
	v := &verifier{Options: opts, root: e.root, kept: map[string]signed.Checkpoint{}, met: map[string]bool{}, shortened: map[string]bool{}}
	v.report = &Report{Kind: e.kind, Keys: opts.Keys, Pinned: len(opts.Keys) > 0}
	if !v.report.Pinned {
		v.report.Keys = e.Keys()
	}
	if v.Progress == nil {
		v.Progress = &Progress{}
	}
	var err error
	if v.trust, err = signed.NewTrust(v.report.Keys...); err != nil {
		return nil, err
	}
	for _, from := range slices.Sorted(maps.Keys(opts.Checkpoints)) {
		if c, err := v.trust.Open(opts.Checkpoints[from]); err != nil {
			v.report.Faults = append(v.report.Faults, Fault{Path: from, Problem: err.Error()})
		} else {
			v.kept[from] = c
		}
	}
	switch {
	case e.kind == KindBundle:
		err = v.bundle()
	case e.kind == KindFolder:
		err = v.folder()
	case e.session != "":
		v.Only = []string{e.session}
		err = v.folder()
	default:
		v.loneSession()
	}
	for _, from := range slices.Sorted(maps.Keys(v.kept)) {
		if !v.met[from] {
			v.report.Faults = append(v.report.Faults, Fault{Path: from, Problem: "it is a checkpoint of " + v.kept[from].Origin + ", and that log is not here"})
		}
	}
	v.report.OK, v.report.Files, v.report.Bytes = len(v.report.Faults) == 0, v.Progress.Files.Load(), v.Progress.Bytes.Load()
	return v.report, err
}

func (v *verifier) loneSession() {
	s := v.session(".", "")
	if s.Status == Unsigned && v.report.Pinned {
		s.add("", 0, "nothing in this folder is signed")
	}
	if len(v.Witnesses) > 0 {
		s.add("", 0, "a session alone holds no countersignature; verify its artifact folder or a bundle")
	}
	v.conclude(s)
}

// reader opens a log, and holds it to the kept checkpoints that are about it.
func (v *verifier) reader(folder fs.FS) (*signed.Reader, error) {
	r, err := signed.NewReader(folder, v.trust)
	if err != nil {
		return nil, err
	}
	for from, c := range v.kept {
		if c.Origin == r.Checkpoint.Origin && c.Signer == r.Checkpoint.Signer {
			r.Expect[from], v.met[from] = c, true
		}
	}
	return r, nil
}

// conclude adds a session to the report.
func (v *verifier) conclude(s *session) {
	if s.Status == Interrupted && v.shortened[s.server] {
		s.Status = RolledBack
	}
	if len(s.list) > 0 || s.Status == "" {
		s.Status = Altered
	} else if s.unwitnessed != "" {
		s.Status = Unwitnessed
		s.add("", 0, s.unwitnessed)
	} else if v.Strict && s.Status != Whole && s.Status != Removed {
		s.add("", 0, "the session is "+string(s.Status))
	}
	v.report.Sessions, v.report.Faults = append(v.report.Sessions, s.Session), append(v.report.Faults, s.list...)
}
