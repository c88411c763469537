package gate

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/statelock/statelock/internal/policy"
)

const judgesAnswers = `
on_violation: refuse
operations:
  - {name: pay, request: {method: POST, url: "https://erp.example/pay/{id:int}"}, rejected_when: response.status == 422}
pre_conditions:
  - {trigger: {operation: pay}, unique: {field: request.path.id}}
post_conditions:
  - {trigger: {operation: pay}, assert: {expr: "response.status in [200, 307]"}}`

func TestWhatAnAnswerGivesBack(t *testing.T) {
	for name, c := range map[string]struct {
		status  int
		failing string
		again   Result
	}{
		"a confirmation":                 {200, "", Refused},
		"a rejection":                    {422, "", Released},
		"a rejection that is not stored": {422, "answer", Ended},
		"a database that fails":          {422, "give back", Refused},
		"an error":                       {500, "", Ended},
		"no answer":                      {0, "", Ended},
	} {
		gated(t, name, judgesAnswers, func(t *testing.T, f *fixture) {
			f.failing, f.fail = c.failing, func(context.Context) error { return errors.New("it is down") }
			a, _ := f.request("POST", site+"/pay/7")
			a.Request.Write.Answer(policy.Response{Status: c.status})
			if _, again := f.request("POST", site+"/pay/7"); again != c.again {
				t.Errorf("the same payment again: %d, want %d; calls: %s", again, c.again, f.noted())
			}
		})
	}
}

func TestARedirectKeepsItsReservationForTheSameValueOnly(t *testing.T) {
	gated(t, "307", judgesAnswers, func(t *testing.T, f *fixture) {
		f.request("POST", site+"/pay/8")
		first, _ := f.request("POST", site+"/pay/7")
		first.Request.Write.Answer(policy.Response{Status: 307})
		for path, want := range map[string]Result{"/pay/7": Released, "/pay/8": Refused} {
			hop := NewRequest(nil, Request{Request: policy.Request{Method: "POST", URL: site + path}, Previous: first.Request.Write})
			if got := f.Request(t.Context(), hop); got != want {
				t.Errorf("%s: %d, want %d", path, got, want)
			}
		}
	})
}

func TestARedirectThatSendsAgainIsNoRejection(t *testing.T) {
	gated(t, "307", strings.Replace(judgesAnswers, "== 422", "!= 200", 1), func(t *testing.T, f *fixture) {
		first, _ := f.request("POST", site+"/pay/7")
		first.Request.Write.Answer(policy.Response{Status: 307})
		hop := NewRequest(nil, Request{Request: policy.Request{Method: "POST", URL: site + "/pay/7"}, Previous: first.Request.Write})
		f.Request(t.Context(), hop)
		hop.Request.Write.Answer(policy.Response{Status: 200})
		if _, again := f.request("POST", site+"/pay/7"); again != Refused {
			t.Errorf("the same payment again: %d", again)
		}
	})
}
