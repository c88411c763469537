package evidence

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"
)

// The events that Options.Announce hears of.
const (
	EventAction  = "action_written"
	EventRequest = "request_recorded"
)

// announceAction tells of a record when it is first written, and again when post-conditions have judged it.
func (w *writer) announceAction(jobs []job, record jsontext.Value) {
	for _, j := range jobs {
		if announce := w.store.opts.Announce; announce != nil && j.entry != nil && j.entry.Verdict != nil {
			announce(EventAction, w.id, record)
			return
		}
	}
}

func (w *writer) announceRequests(lines []byte) {
	if announce := w.store.opts.Announce; announce != nil {
		for line := range bytes.Lines(lines) {
			announce(EventRequest, w.id, jsontext.Value(line))
		}
	}
}
