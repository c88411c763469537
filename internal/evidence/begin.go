package evidence

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/statelock/statelock/internal/evidence/signed"
	"github.com/statelock/statelock/internal/policy"
)

// SessionOrigin returns the origin of a session's checkpoints.
func SessionOrigin(keyName, sessionID string) string { return keyName + "/session/" + sessionID }

// claim makes a session's folder, whole and signed, and only then gives it its
// name: a crash leaves no half-made session. It fails with fs.ErrExist if the
// name is taken.
func (s *Store) claim(id Identity, policies []policy.File) (*signed.Log, error) {
	dir, err := s.Scratch()
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	now := stamp(time.Now())
	header, err := marshalLine(newHeader(id, now))
	if err != nil {
		return nil, err
	}
	entries := []signed.Entry{
		{Type: signed.TypeSession, At: now, SessionID: id.SessionID, AgentID: id.AgentID, TenantID: id.TenantID, Server: s.log().name, Policies: sources(policies)},
		signed.FileEntry(signed.TypeLine, JournalFile, header),
		signed.FileEntry(signed.TypeLine, NetworkFile, nil),
	}
	err = errors.Join(signed.WriteSynced(filepath.Join(dir, JournalFile), header), signed.WriteSynced(filepath.Join(dir, NetworkFile), nil))
	for i, p := range policies {
		name := policyCopy(i + 1)
		entries[0].Policies[i].File = name
		entries = append(entries, signed.FileEntry(signed.TypeFile, name, p.Data))
		err = errors.Join(err, signed.WriteSynced(filepath.Join(dir, name), p.Data))
	}
	if err != nil {
		return nil, err
	}
	log, err := signed.Create(dir, SessionOrigin(s.opts.Key.Name(), id.SessionID), s.opts.Key, entries...)
	if err != nil {
		return nil, err
	}
	if err := log.Move(s.sessionDir(id.SessionID)); err != nil {
		return nil, errors.Join(err, log.Close())
	}
	return log, nil
}

func sources(policies []policy.File) (list []signed.Source) {
	for _, p := range policies {
		list = append(list, signed.Source{Name: p.Name, SHA256: signed.SumOf(p.Data)})
	}
	return list
}
