package audit

import (
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/evidence/signed"
)

// losses follows what a folder's logs say of losses, so that they are not read again for every session that a crash cut off.
type losses struct {
	mu sync.Mutex // guards the fields below
	// read holds how many entries of each log have been read.
	read map[string]int64
	lost map[string]bool
}

// has reports whether any of them says that a log has lost entries. Reporting a damaged one is left to verification.
func (l *losses) has(f *Folder, log string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.read == nil {
		l.read, l.lost = map[string]int64{}, map[string]bool{}
	}
	names, _ := evidence.ServerNames(signed.Dir(f.dir))
	for _, name := range names {
		note, _ := signed.ReadNote(f.serverDir(name), signed.CheckpointFile)
		_ = f.provers.Of(string(f.serverDir(name))).Read(l.read[name], entriesOf(note), func(index int64, line []byte) {
			var e signed.Entry
			if l.read[name] = index + 1; json.Unmarshal(line, &e) == nil && e.TellsOfLoss() {
				l.lost[e.Server] = true
			}
		})
	}
	return l.lost[log]
}
