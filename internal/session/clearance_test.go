package session

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/statelock/statelock/internal/browser/page"
	"github.com/statelock/statelock/internal/callout/review"
	"github.com/statelock/statelock/internal/policy"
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

func TestInputThatIsJudgedAgainSharesOnlyTheClearanceOfItsOwnClick(t *testing.T) {
	s, press := &session{}, newAction(methodMouse, inputParams{Type: "mousePressed"})
	c := s.clearanceOf(press)
	c.claims = []string{"reserved"}
	s.approve(c, &approval{})
	asked := func(method string) *clearance {
		return s.clearanceOf(&action{method: method, aim: page.Aim{Asked: true}})
	}
	if got := asked(methodJudgeAgain); got.approval != nil || got.claims != nil {
		t.Errorf("with no action under way: %+v", got)
	}
	s.acting = press
	if got := asked(methodJudgeAgain); got.approval == nil || got.claims == nil || got.edited {
		t.Errorf("during the press: %+v", got)
	}
	if asked("Statelock.formChange").approval != nil || !asked(methodJudgeAgain).edited {
		t.Error("a change by agent code went unnoticed")
	}
}

func TestAClaimGoesWithTheApprovalThatGrantedIt(t *testing.T) {
	set, err := policy.Load(policy.File{Name: "policy.yaml", Data: []byte(`policies: [{agent_id: a, pre_conditions: [
  {trigger: {request: {method: GET}}, unique: {field: request.query.used, on_fail: review}},
  {trigger: {request: {method: GET}}, unique: {field: request.query.fresh}}]}]`)})
	if err != nil {
		t.Fatal(err)
	}
	agent, _ := set.Agent("a")
	v, _ := agent.Request(policy.Request{Method: "GET", URL: "https://erp.example/?used=1&fresh=2"}, nil, nil, policy.Usage{})
	c := &clearance{claims: []string{v.Claims[0].ID(), v.Claims[1].ID()}, approval: &approval{objections: v.Refusing(v.Claims[0], nil).Objections}}
	new(session).withdraw(c)
	if left := c.unreserved(v); c.approval != nil || len(left) != 1 || left[0].Key != "1" {
		t.Errorf("to be put to the store again: %+v", left)
	}
}
