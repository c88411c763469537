package page

import (
	"strconv"
	"strings"
	"testing"
	"time"
)

func TestOnlyWhatWasUnderWayBeforeTheInputIsARoutine(t *testing.T) {
	// A number is a request at that millisecond, and a bar is input. The last request is the one in question.
	for story, want := range map[string]bool{
		"0 30 60 | 90":          true,
		"0 5000 10000 | 15000":  true,
		"0 30 60 | 90 | 120":    true,
		"0 5000 10000 | 10050":  false,
		"0 30 | 60":             false,
		"| 0 30 60 90 120":      false,
		"0 | 50 | 100 | 150":    false,
		"| 0 1 2 3 4 | 50":      false,
		"0 30 60 90 | 2000":     false,
		"0 30 60 | 2000 | 2030": false,
	} {
		r, got := routines{}, false
		for word := range strings.FieldsSeq(story) {
			if ms, err := strconv.Atoi(word); err != nil {
				r.interrupt()
			} else {
				got = r.note("GET", "https://site.example/news?"+word, &Stack{}, time.UnixMilli(int64(ms)))
			}
		}
		if got != want {
			t.Errorf("%s: %v", story, got)
		}
	}
}
