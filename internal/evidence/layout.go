package evidence

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/statelock/statelock/internal/evidence/signed"
)

// The names within an artifact folder, a session's folder and an action's.
const (
	SessionsDir = "sessions"
	ServersDir  = "servers"
	JournalFile = "journal.jsonl"
	NetworkFile = "network.jsonl"
	RecordFile  = "context.json"
)

// ActionDir names an action's folder.
func ActionDir(sequence int) string { return fmt.Sprintf("action-%04d", sequence) }

func policyCopy(n int) string { return fmt.Sprintf("policy-%d.yaml", n) }

// IsPolicyCopy reports whether a file in a session's folder is the copy of a policy file.
func IsPolicyCopy(name string) bool { return strings.HasPrefix(strings.ToLower(name), "policy-") }

// ValidID reports whether id can name a session.
func ValidID(id string) bool { return validID.MatchString(id) }

// SessionIDs lists the sessions of an artifact folder.
func SessionIDs(root fs.FS) ([]string, error) { return names(root, SessionsDir) }

// ServerNames lists the servers' logs in an artifact folder.
func ServerNames(root fs.FS) ([]string, error) { return names(root, ServersDir) }

func names(root fs.FS, dir string) (list []string, err error) {
	entries, err := fs.ReadDir(root, dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if !Litter(entry) {
			list = append(list, entry.Name())
		}
	}
	return list, err
}

// Litter reports whether a file is one that file managers leave in any folder that they show, copy or zip.
func Litter(entry fs.DirEntry) bool {
	name := strings.ToLower(entry.Name())
	return !entry.IsDir() && (strings.HasPrefix(name, "._") || slices.Contains([]string{".ds_store", "thumbs.db", "desktop.ini"}, name))
}

// Unsigned reports whether a session's folder was written without a signed log.
func Unsigned(session fs.FS) bool {
	for _, name := range []string{signed.LogFile, signed.CheckpointFile} {
		if _, err := fs.Stat(session, name); !errors.Is(err, fs.ErrNotExist) {
			return false
		}
	}
	header, err := journalHeader(session)
	return err != nil || !header.Signed
}
