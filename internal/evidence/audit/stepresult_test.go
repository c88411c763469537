package audit

import (
	"testing"
	"time"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/policy"
)

func TestAStepIsNotConfirmedBesideAWriteThatDidNotHappen(t *testing.T) {
	judged, passed := time.Now(), &Verdict{Decision: evidence.Allow}
	write := func(operation string, r Request) Request {
		r.Method, r.At, r.Operations = "POST", judged.Add(time.Second), []string{operation}
		if r.Decision == "" {
			r.Outcome, r.Status = Answered, 200
		}
		return r
	}
	var (
		noted    = write("note", Request{PostVerdict: passed})
		paid     = write("pay", Request{PostVerdict: passed})
		rejected = write("pay", Request{Rejected: true})
		inPart   = write("pay", Request{PostVerdict: passed, RejectedCalls: []int{2}})
		refused  = write("pay", Request{Decision: evidence.Block, Rule: "limit"})
		dropped  = write("telemetry", Request{Decision: evidence.Block, Rule: policy.RuleDropped})
		tooLate  = write("poll", Request{Decision: evidence.Block, Rule: "session_ended"})
	)
	for name, c := range map[string]struct {
		// page is the verdict of the click's own post-conditions, which came before the requests.
		page     *Verdict
		requests []Request
		want     string
	}{
		"an answer confirms":       {nil, []Request{paid, dropped}, Confirmed},
		"a refusal beside it":      {nil, []Request{refused, noted}, Unknown},
		"a rejection after it":     {nil, []Request{noted, rejected}, Unknown},
		"a second try":             {nil, []Request{rejected, paid}, Confirmed},
		"a late refusal":           {passed, []Request{refused}, Unknown},
		"a late rejection":         {passed, []Request{rejected}, Unknown},
		"a late batch, in part":    {passed, []Request{inPart}, Unknown},
		"telemetry, and a goodbye": {passed, []Request{dropped, tooLate}, Confirmed},
	} {
		s := &Step{PostVerdict: c.page, judged: judged}
		for _, r := range c.requests {
			line := &evidence.RequestLine{PolicyID: "payments"}
			if r.Rule == tooLate.Rule {
				line.PolicyID = ""
			}
			s.hear(line, r)
		}
		if got := s.result(false, false); got != c.want {
			t.Errorf("%s: %s, want %s", name, got, c.want)
		}
	}
}
