package policy

import (
	"maps"
	"time"

	"github.com/statelock/statelock/internal/policy/scope"
)

const rememberedPrefix = "remembered."

// Memory holds a session's remembered values, by field name. It is never
// changed in place, so a record may keep it.
type Memory map[string]Remembered

// Remembered is the latest value of a remember: true field.
type Remembered struct {
	Value      string    `json:"value"`
	URL        string    `json:"url"`
	Source     string    `json:"source"`
	CapturedAt time.Time `json:"captured_at"`
	// Sequence is the action at which the value was read, if the caller notes it.
	Sequence *int `json:"sequence"`

	stale bool
}

// Remembers returns what to read from a document at url for Remember, and
// whether any field is remembered there.
func (a *Agent) Remembers(url string) (Reads, bool) {
	u := scope.ParseURL(url)
	var reads Reads
	some := false
	for _, f := range a.fields {
		if f.rememberedAt(u) {
			some = true
			if f.query != nil {
				reads.Queries = append(reads.Queries, *f.query)
			}
		}
	}
	return reads, some
}

// Remember returns mem with the remembered fields that doc shows. A field that
// doc lacks keeps its last value. Source says on what occasion doc was read.
func (a *Agent) Remember(mem Memory, doc Document, source string, at time.Time) Memory {
	u := scope.ParseURL(doc.URL)
	var next Memory
	for _, f := range a.fields {
		if !f.rememberedAt(u) {
			continue
		}
		v := f.read(&doc)
		if !v.Found {
			continue
		}
		if next == nil {
			next = make(Memory, len(mem)+1)
			maps.Copy(next, mem)
		}
		next[f.name] = Remembered{Value: v.Text, URL: doc.URL, Source: source, CapturedAt: at}
	}
	if next == nil {
		return mem
	}
	return next
}
