package verify

import (
	"strings"

	"github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/statelock/statelock/internal/evidence/signed"
)

// prove returns the entry that a proof shows to be in a server's log, and that log's checkpoint.
func (v *verifier) prove(p signed.Proof) (e signed.Entry, c signed.Checkpoint, ok bool) {
	c, err := v.trust.Open([]byte(p.Checkpoint))
	ok = err == nil && !strings.HasSuffix(c.Origin, "/bundle") && json.Unmarshal([]byte(p.Entry), &e) == nil &&
		tlog.CheckRecord(p.Path, c.Size, c.Root, p.Index, tlog.RecordHash([]byte(p.Entry))) == nil
	return e, c, ok
}

// concludeByProof settles a session by v.Proof, if that is its server's last word on it. Any doubt is left to the whole logs.
func (v *verifier) concludeByProof(s *session) bool {
	e, c, ok := v.prove(*v.Proof)
	switch {
	case !ok || e.SessionID != s.ID:
		return false
	case e.Type == signed.TypeRemoved && s.missing:
		s.Status = Removed
	case len(s.list) > 0, e.Type == signed.TypeEnd && s.ends(e.Size, e.Root), e.Type == signed.TypeStart && s.Status == Running:
	default:
		return false
	}
	v.report.Servers = append(v.report.Servers, Server{Origin: c.Origin, Size: c.Size, Checkpoint: string(c.Note)})
	v.conclude(s)
	return true
}
