package evidence

import (
	"net/url"
	"slices"
	"strings"

	"github.com/statelock/statelock/internal/evidence/scrub"
	"github.com/statelock/statelock/internal/policy"
)

// maxSpared bounds the values that are kept from redaction. At the bound, those no longer in a field are forgotten.
const maxSpared = 4096

// Unredacted names the fields whose values are no personal data, whatever they
// look like. Such a value is kept wherever it appears, unless it is a secret.
func (s *Session) Unredacted(fields []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.encoder.unredacted = fields
}

// Spare tells of a page's fields before any record has them, for a screenshot of that page.
func (s *Session) Spare(fields map[string]string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.encoder.spare(&State{Fields: fields}, nil)
}

// isSpared reports whether a match is a spared value, which a URL may hold encoded.
func (r *redactor) isSpared(match string) bool {
	known := func() bool { return r.spared[match] || r.ofTask[match] }
	for len(r.spared)+len(r.ofTask) > 0 && !known() {
		decoded, err := url.PathUnescape(match)
		if decoded == match {
			decoded, err = url.QueryUnescape(match)
		}
		if err != nil || decoded == match {
			return false
		}
		match = decoded
	}
	return known()
}

// spare notes what the unredacted fields hold now.
func (e *encoder) spare(s *State, remembered policy.Memory) {
	if e.unredacted == nil {
		return
	}
	var values []string
	for _, name := range e.unredacted {
		if s != nil {
			values = append(values, s.Fields[name])
		}
	}
	for name, kept := range remembered {
		if field, _, _ := strings.Cut(name, "["); slices.Contains(e.unredacted, field) {
			values = append(values, kept.Value)
		}
	}
	if e.spared == nil || len(e.spared) >= maxSpared {
		e.spared = map[string]bool{}
	}
	for _, value := range values {
		for _, m := range scrub.Personal(nil, value) {
			if match := value[m.Start:m.End]; !e.spared[match] {
				e.spared[match] = true
				e.changes++
			}
		}
	}
}
