package page

import (
	"fmt"
	"maps"
	"strings"
	"time"
)

// routines tells a document's polling from the requests that input leads to. A routine is a request that the same
// code was already making, at a steady pace, when the input came. A page that polls never goes quiet, so settling
// does not wait for routines. Those that write still hold up an outcome, as any write does.
type routines map[string]beat

// A beat is a run of one request.
type beat struct {
	count int
	last  time.Time
	gap   time.Duration
	// steady is set once input has found it under way.
	steady bool
}

const (
	routineRepeats = 3
	maxRoutines    = 256
	// Requests that are closer than burst come of one loop. A beat may come late by jitter beyond its pace.
	burst  = 10 * time.Millisecond
	jitter = 100 * time.Millisecond
)

// note counts a request, and reports whether it is a routine.
func (r routines) note(method, url string, from *Stack, now time.Time) bool {
	if from == nil {
		return false
	}
	path, _, _ := strings.Cut(url, "?")
	key := fmt.Sprint(method, path, from.Calls)
	b, known := r[key]
	gap := now.Sub(b.last)
	early := gap < b.gap/3
	switch {
	case !known && len(r) >= maxRoutines:
		return false
	case !known, b.count > 1 && gap > 3*b.gap+jitter:
		b = beat{count: 1, last: now}
	case gap >= burst:
		b.count, b.last, b.gap = b.count+1, now, gap
	}
	r[key] = b
	return b.steady && !early
}

// interrupt is called at each input.
func (r routines) interrupt() {
	maps.DeleteFunc(r, func(_ string, b beat) bool { return b.count < routineRepeats })
	for key, b := range r {
		b.steady = true
		r[key] = b
	}
}
