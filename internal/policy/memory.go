package policy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/statelock/statelock/internal/policy/scope"
)

const rememberedPrefix = "remembered."

// Memory holds a session's remembered values, by field name or, for a field with "by", as
// name[key]. It is never changed in place, so a record may keep it.
type Memory map[string]Remembered

// maxRemembered bounds a Memory. The values that were read longest ago give way.
const maxRemembered = 20_000

// Remembered is the latest value of a remembered field.
type Remembered struct {
	Value      string    `json:"value"`
	URL        string    `json:"url"`
	Source     string    `json:"source"`
	CapturedAt time.Time `json:"captured_at"`
	// Sequence is the action at which the value was read, if the caller notes it.
	Sequence *int `json:"sequence"`

	// These are for a value from a response. Number is set if it was JSON's, to which no
	// locale applies, and Problem stands in place of one that could not be read.
	BodySHA256 string `json:"body_sha256,omitzero"`
	Number     bool   `json:"number,omitzero"`
	Problem    string `json:"problem,omitzero"`
	// requests holds those of the Sources that have given it.
	requests []uint64
}

// KeyedName returns the name in a Memory of a field's value for one key.
func KeyedName(field, key string) string { return field + "[" + key + "]" }

func isKeyed(name string) bool { return strings.HasSuffix(name, "]") }

// ForRecord returns what the record of a verdict keeps: of the values under keys, which may be thousands, only those that it read.
func (m Memory) ForRecord(v Verdict) Memory {
	kept := Memory{}
	for name, r := range m {
		if !isKeyed(name) {
			kept[name] = r
		}
	}
	maps.Copy(kept, v.Remembered)
	return kept
}

// With returns m with more values.
func (m Memory) With(more Memory) Memory {
	if len(more) == 0 {
		return m
	}
	next := make(Memory, len(m)+len(more))
	maps.Copy(next, m)
	if maps.Copy(next, more); len(next) > maxRemembered {
		names := slices.DeleteFunc(slices.Collect(maps.Keys(next)), func(name string) bool { return !isKeyed(name) })
		slices.SortFunc(names, func(a, b string) int {
			return cmp.Or(next[a].CapturedAt.Compare(next[b].CapturedAt), strings.Compare(a, b))
		})
		for _, name := range names[:len(next)-maxRemembered] {
			delete(next, name)
		}
	}
	return next
}

// Remembers returns what to read from a document at url for Remember, and
// whether any field is remembered there.
func (a *Agent) Remembers(url string) (reads Reads, some bool) {
	u := scope.ParseURL(url)
	if some = slices.ContainsFunc(a.fields, func(f *field) bool { return f.rememberedAt(u) }); some {
		// Any of the page's fields may be a key.
		reads.Queries = a.queries(u)
	}
	return reads, some
}

// Remember returns mem with the remembered fields that doc shows. A field that doc lacks, or
// that holds what the agent entered, keeps its last value. Source says on what occasion doc was read.
func (a *Agent) Remember(mem Memory, doc Document, source string, at time.Time) Memory {
	u, found := scope.ParseURL(doc.URL), Memory{}
	fromSite := func(f *field) Value {
		if v := f.read(&doc); f.readableAt(u) && !v.entered {
			return v
		}
		return Value{}
	}
	for _, f := range a.fields {
		if !f.rememberedAt(u) {
			continue
		}
		for name, v := range f.entries(fromSite) {
			if v.Found {
				found[name] = Remembered{Value: v.Text, URL: doc.URL, Source: source, CapturedAt: at}
			}
		}
	}
	return mem.With(found)
}

// recall returns what is remembered of a field, under its name in the Memory.
func (s *scene) recall(f *field, name string) Value {
	kept, found := s.memory[name]
	v := Value{Text: kept.Value, Found: found, Problem: kept.Problem, locale: f.locale, list: f.isList()}
	switch {
	case !found:
		// An answer whose keys could not be read has its problem under the field's own name.
		return Value{Problem: s.memory[f.name].Problem}
	case kept.Problem != "":
		v.Found = false
	case s.stale(f, kept):
		v.Found, v.Problem = false, "it was last seen longer ago than its max_age; visit its page again"
	case kept.Number:
		v.locale, v.plain = nil, true
	}
	v.kept = name
	return v
}

func (s *scene) stale(f *field, kept Remembered) bool {
	return f.maxAge > 0 && s.agent.occasion.Now.Sub(kept.CapturedAt) > f.maxAge
}

func (l *loader) maxAge(f *field, spec *fieldSpec) {
	if !spec.Pos.Has("max_age") {
		return
	}
	var ok bool
	if f.maxAge, ok = period(spec.MaxAge); !ok {
		l.fail(spec.Pos.Key("max_age"), `"max_age" must be %s`, periodForm)
	} else if !f.remember {
		l.fail(spec.Pos.Key("max_age"), `"max_age" needs remember: true`)
	}
}

// recalled returns the field with a name such as deposit, or deposit[task.invoice].
func (in *Input) recalled(name string) Value {
	name, keyField, keyed := strings.Cut(strings.TrimSuffix(name, "]"), "[")
	f := in.scene.agent.fieldNamed[name]
	if f == nil {
		return Value{}
	} else if !keyed {
		return in.scene.recall(f, name)
	}
	key := in.Field(keyField)
	if !key.Found {
		return Value{Problem: fmt.Sprintf("its key %s is missing", keyField)}
	}
	return in.scene.recall(f, KeyedName(name, key.Text))
}
