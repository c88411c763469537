package evidence

import "github.com/statelock/statelock/internal/policy"

// maxSpared bounds the values that are kept from redaction. At the bound, those no longer in a field are forgotten.
const maxSpared = 4096

// Unredacted names the fields whose values are no personal data, whatever they
// look like. Such a value is kept wherever it appears, unless it is a secret.
func (s *Session) Unredacted(fields []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.encoder.unredacted = fields
}

// spare notes what the unredacted fields hold now.
func (e *encoder) spare(s *State, remembered policy.Memory) {
	if e.unredacted == nil {
		return
	}
	var values []string
	for _, name := range e.unredacted {
		if values = append(values, remembered[name].Value); s != nil {
			values = append(values, s.Fields[name])
		}
	}
	if e.spared == nil || len(e.spared) >= maxSpared {
		e.spared = map[string]bool{}
	}
	for _, value := range values {
		for _, m := range findNumbers(findEmails(nil, value), value) {
			if match := value[m.start:m.end]; !e.spared[match] {
				e.spared[match], e.cleanText = true, nil
			}
		}
	}
}
