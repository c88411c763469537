package page

import (
	"fmt"
	"maps"
	"strings"
)

// routines tells a document's polling from the requests that input leads to: a request is a routine once the same
// timer has made it several times with no input in between. A page that polls never goes quiet, so settling does not
// wait for routines. Those that write still hold up an outcome, as any write does.
type routines map[string]int

const (
	routineRepeats = 3
	maxRoutines    = 256
)

// note counts a request, and reports whether it is a routine.
func (r routines) note(method, url string, from *Stack) bool {
	if from == nil || from.Parent == nil || from.Parent.Description != "setInterval" && from.Parent.Description != "setTimeout" {
		return false
	}
	path, _, _ := strings.Cut(url, "?")
	key := fmt.Sprint(method, path, from.Calls, from.Parent.Calls)
	if r[key] > 0 || len(r) < maxRoutines {
		r[key]++
	}
	return r[key] > routineRepeats
}

// interrupt is called at each input.
func (r routines) interrupt() {
	maps.DeleteFunc(r, func(_ string, repeats int) bool { return repeats <= routineRepeats })
}
