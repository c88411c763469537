package evidence

import (
	"bytes"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"

	"github.com/statelock/statelock/internal/evidence/signed"
	"github.com/statelock/statelock/internal/policy"
)

// MethodReload is that of the record from which reloaded policies judge a session.
const MethodReload = "Statelock.reload"

// reloadDir names the folder of their copies, after that record. IsPolicyCopy covers it.
const reloadDir = "policy-from-%04d"

// KeepPolicies stores a copy of the policy files that come into force with a record.
func (s *Session) KeepPolicies(sequence int, files []policy.File) error {
	for i, f := range files {
		if err := s.Keep(path.Join(fmt.Sprintf(reloadDir, sequence), policyCopy(i+1)), bytes.NewReader(f.Data)); err != nil {
			return err
		}
	}
	return nil
}

// PolicyDir returns the folder with the [PolicyCopies] that were in force at one of a session's records.
func PolicyDir(dir string, sequence int) string {
	found, latest := dir, 0
	names, _ := fs.Glob(signed.Dir(dir), "policy-from-*") // The pattern is well formed.
	for _, name := range names {
		var from int
		if _, err := fmt.Sscanf(name, "policy-from-%d", &from); err == nil && from > latest && from <= sequence {
			found, latest = filepath.Join(dir, name), from
		}
	}
	return found
}
