package policy

import (
	"maps"
	"time"
)

func (l *loader) maxAge(f *field, spec *fieldSpec) {
	if !spec.Pos.Has("max_age") {
		return
	}
	var ok bool
	if f.maxAge, ok = period(spec.MaxAge); !ok {
		l.fail(spec.Pos.Key("max_age"), `"max_age" must be %s`, periodForm)
	} else if !spec.Remember {
		l.fail(spec.Pos.Key("max_age"), `"max_age" needs remember: true`)
	}
}

// Aged returns mem as rules must see it at now: a value older than its field's max_age is missing.
func (a *Agent) Aged(mem Memory, now time.Time) Memory {
	for name, kept := range mem {
		if f := a.fieldNamed[name]; f != nil && f.maxAge > 0 && !kept.stale && now.Sub(kept.CapturedAt) > f.maxAge {
			mem, kept.stale = maps.Clone(mem), true
			mem[name] = kept
		}
	}
	return mem
}
