package audit

import (
	"fmt"
	"testing"

	. "github.com/statelock/statelock/internal/evidence/evidencetest"
)

// The samples have no signed log, so each reads as interrupted, with its last click unknown unless it has an outcome.
func TestTheFrozenSampleOfWrites(t *testing.T) {
	for id, want := range map[string]string{
		"answers": "[unknown 201 402 no answer no answer] 0",
		"dropped": "[unknown no answer] 0",
		"refused": "[blocked deny blocked] 1",
		"killed":  "[outcome unknown] 0",
	} {
		s, err := NewFolder("testdata/writes").Session("", id)
		Must(t)(err)
		var got []string
		note := func(requests []Request) {
			for _, r := range requests {
				if r.Method == "POST" {
					got = append(got, r.Note())
				}
			}
		}
		for _, step := range s.Timeline {
			got = append(got, step.Result)
			note(step.Requests)
		}
		if note(s.Requests); fmt.Sprint(got, s.StoppedWrites) != want {
			t.Errorf("%s: got %q and %d, want %s", id, got, s.StoppedWrites, want)
		}
	}
}
