package audit

import (
	"strings"
	"testing"
	"time"

	"github.com/statelock/statelock/internal/evidence"
)

func TestEachOperationThatNoInputCausedIsOneStep(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	reviewed := &Step{At: at(5), Method: "Statelock.request", Summary: "POST /pay", Verdict: &Verdict{Decision: evidence.Allow}}
	n := numbering{rest: []*Step{{At: at(1), Summary: "Click"}, reviewed, {At: at(9), Summary: "Type"}}, numbers: map[*Step]int{}}
	for _, second := range []int64{2, 3, 6, 7} {
		r := Request{At: at(second), Method: "POST", URL: "/pay", Operations: []string{"pay"}, Outcome: Answered}
		n.stepOf(r, nil).addRequest(r)
	}
	if n.stepOf(Request{At: at(8), Method: "POST", URL: "/poll", Outcome: Answered}, nil) != nil {
		t.Error("a write that no policy names is a step")
	}
	n.advance(func(*Step) bool { return true })
	var got []string
	for _, step := range n.steps {
		got = append(got, step.Summary)
	}
	if want := "Click, " + strings.Repeat("POST /pay, ", 4) + "Type"; strings.Join(got, ", ") != want || n.numbers[reviewed] != 4 || len(reviewed.Requests) != 1 {
		t.Errorf("got %q, and the review as step %d", got, n.numbers[reviewed])
	}
}
