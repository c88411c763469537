package session

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/review"
)

func TestOneClearanceCoversOneClickOrKeyPress(t *testing.T) {
	for events, want := range map[string]int{
		"mousePressed mouseReleased":                            1,
		"mousePressed mouseReleased mouseReleased":              2,
		"mousePressed mousePressed mouseReleased":               2,
		"mousePressed touchEnd":                                 2,
		"touchStart touchEnd":                                   1,
		"tap touchEnd":                                          2,
		"keyDown keyUp":                                         1,
		"rawKeyDown char keyUp":                                 1,
		"rawKeyDown rawKeyDown":                                 2,
		"rawKeyDown char char":                                  2,
		"keyDown char":                                          2,
		"keyDown keyUp keyUp":                                   2,
		"mousePressed mouseReleased mousePressed mouseReleased": 2,
	} {
		s, seen := &session{}, map[*clearance]bool{}
		for event := range strings.FieldsSeq(events) {
			method := map[string]string{"mou": methodMouse, "tou": "Input.dispatchTouchEvent", "tap": "Input.synthesizeTapGesture"}[event[:3]]
			if method == "" {
				method = "Input.dispatchKeyEvent"
			}
			seen[s.clearanceOf(newAction(method, inputParams{Type: event, Key: "Enter", Text: "\r"}))] = true
		}
		if len(seen) != want {
			t.Errorf("%s: %d clearances, want %d", events, len(seen), want)
		}
	}
}

func TestAClientMustStopRetryingBeforeItsNextReview(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		waiting, about := policy.Verdict{Objections: []policy.Objection{{Reason: "too large"}}}, subject{urls: []string{"/1"}}
		h := &holds{retried: true}
		h.settle(policy.Verdict{Allowed: true, Review: &policy.Review{Status: review.Approved}}, waiting.Objections, about)
		if _, repeat := h.repeats(waiting, subject{urls: []string{"/2"}}); repeat {
			t.Error("another invoice was taken for a retry")
		}
		for _, pause := range []int{20, 20, 20, 31} {
			time.Sleep(time.Duration(pause) * time.Second)
			if _, repeat := h.repeats(waiting, about); repeat != (pause < 30) {
				t.Errorf("after a pause of %d s, repeat is %v", pause, repeat)
			}
		}
	})
}
