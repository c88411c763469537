package gate

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/statelock/statelock/internal/input"
	"github.com/statelock/statelock/internal/policy"
)

// everyStep makes a gesture, a request and a download each meet all the collaborators that they can.
var everyStep = map[string]struct {
	policy string
	act    func(*fixture) Result
	want   string
}{
	"gesture": {`
pre_conditions:
  - http_assert: {url: "https://rules.example/"}
  - assert_compare: {left: amount, op: "<=", value: 500, on_fail: review}
  - {trigger: {click_text: [Pay]}, unique: {field: invoice}}`,
		func(f *fixture) Result { return f.input(mouse("mousePressed")) },
		"observe, ask, try, subject, review, observe, ask, subject, reserve, record, release"},
	"request": {`
pre_conditions:
  - {trigger: {request: {method: POST}}, http_assert: {url: "https://rules.example/"}}
  - {trigger: {request: {method: POST}}, assert_compare: {left: request.query.amount, op: "<=", value: 500, on_fail: review}}
  - {trigger: {request: {method: POST}}, unique: {field: request.query.invoice}}`,
		func(f *fixture) Result {
			_, result := f.request("POST", site+"/pay?amount=900&invoice=7")
			return result
		},
		"ask, try, review, ask, reserve, record, sync, release"},
	"download": {`pre_conditions: [{http_assert: {url: "https://rules.example/"}}]`,
		(*fixture).download,
		"observe, ask, record, release"},
}

func TestNothingIsReleasedIfAnyStepFails(t *testing.T) {
	failures := map[string]func(*fixture, context.Context) error{
		"error": func(*fixture, context.Context) error { return errors.New("it broke") },
		"timeout": func(_ *fixture, ctx context.Context) error {
			ctx, cancel := context.WithTimeout(ctx, time.Hour)
			defer cancel()
			<-ctx.Done()
			return ctx.Err()
		},
		"cancellation": func(f *fixture, ctx context.Context) error {
			f.Tasks.Cancel()
			<-ctx.Done()
			return ctx.Err()
		},
		// The call itself works.
		"the session ends meanwhile": func(f *fixture, _ context.Context) error {
			f.Session.Freeze()
			return nil
		},
	}
	for kind, c := range everyStep {
		gated(t, kind, c.policy, func(t *testing.T, f *fixture) {
			if result := c.act(f); result != Released || !strings.HasPrefix(f.noted(), c.want) {
				t.Errorf("got %d after %s", result, f.noted())
			}
		})
		calls := strings.Split(strings.TrimSuffix(c.want, ", release"), ", ")
		for _, onViolation := range []string{"end_session", "refuse"} {
			for i, call := range calls {
				for how, fail := range failures {
					gated(t, fmt.Sprintf("%s/%s/%d %s/%s", kind, onViolation, i, call, how), c.policy+"\non_violation: "+onViolation, func(t *testing.T, f *fixture) {
						f.failing, f.skip = call, strings.Count(strings.Join(calls[:i], " "), call)
						f.fail = func(ctx context.Context) error { return fail(f, ctx) }
						if result := c.act(f); result == Released || f.skip >= 0 {
							t.Errorf("got %d after %s", result, f.noted())
						}
						f.expect(t, "", "release")
					})
				}
			}
		}
	}
}

const (
	once     = "on_violation: refuse\npre_conditions: [{trigger: {click_text: [Pay]}, unique: {field: invoice}}]"
	reviewed = `on_violation: refuse
pre_conditions: [{assert_compare: {left: amount, op: "<=", value: 500, on_fail: review}}]`
)

func TestAGestureIsCountedOnce(t *testing.T) {
	gated(t, "a click", once, func(t *testing.T, f *fixture) {
		f.click()
		f.click()
		f.expect(t, "reserve, release, release, reserve, refused unique", "reserve", "release", "refused")
	})
	gated(t, "Enter", once, func(t *testing.T, f *fixture) {
		for _, kind := range []string{"rawKeyDown", "char", "keyUp"} {
			f.input(key(kind, "Enter"))
		}
		f.expect(t, "reserve, release, release, release", "reserve", "release", "refused")
	})
	gated(t, "a click that the lock judges again", once, func(t *testing.T, f *fixture) {
		f.click(func() {
			f.show(func() { f.fields["amount"] = "901" })
			if f.judgeAgain() != Released {
				t.Error("it collided with itself")
			}
		})
		f.expect(t, "reserve", "reserve", "refused")
	})
	gated(t, "another value under the pointer", once, func(t *testing.T, f *fixture) {
		f.click()
		f.fields["invoice"] = "INV-8"
		f.click(func() {
			f.show(func() { f.fields["invoice"] = "INV-7" })
			if f.judgeAgain() == Released {
				t.Error("a used value went")
			}
		})
	})
	gated(t, "later input gets nothing of it", once, func(t *testing.T, f *fixture) {
		f.click()
		a := &Action{Page: ports{f}}
		if a.Activation = true; f.JudgeAgain(a, false, true) == Released {
			t.Error("it went under the click's reservation")
		}
	})
}

func TestRequestsAtOnceShareWhatIsLeft(t *testing.T) {
	gated(t, "", `on_violation: refuse
pre_conditions:
  - {trigger: {request: {method: POST}}, limit: {max: 3, per: session}}
  - {trigger: {request: {method: POST}}, unique: {field: request.query.invoice}}`, func(t *testing.T, f *fixture) {
		var all sync.WaitGroup
		for i := range 20 {
			all.Go(func() { f.request("POST", fmt.Sprint(site, "/pay?invoice=", i%10)) })
		}
		all.Wait()
		f.expect(t, "release, release, release", "release")
	})
}

func TestReviews(t *testing.T) {
	gated(t, "a click has one", reviewed, func(t *testing.T, f *fixture) {
		f.click()
		f.expect(t, "review, release, release", "review", "release")
	})
	gated(t, "an approval is for what was shown", reviewed, func(t *testing.T, f *fixture) {
		f.decide = func() string {
			f.show(func() { f.fields["invoice"] = "INV-8" })
			return policy.Approved
		}
		f.click()
		f.expect(t, "review", "review", "release")
	})
	gated(t, "a change after the press needs another", reviewed, func(t *testing.T, f *fixture) {
		f.input(mouse("mousePressed"))
		f.fields["amount"] = "9000"
		f.input(mouse("mouseReleased"))
		f.expect(t, "review, release, review, release", "review", "release")
	})
	gated(t, "a denial lasts, and gives its comment", reviewed, func(t *testing.T, f *fixture) {
		f.decide = func() string { return policy.Denied }
		f.click()
		time.Sleep(time.Hour)
		a := f.releases(&Action{Event: mouse("mousePressed"), Page: ports{f}})
		if f.Arrive(a); f.Input(a) != Refused || !strings.Contains(a.Verdict.Reason, "as discussed") {
			t.Errorf("got %+v", a.Verdict)
		}
		f.expect(t, "review", "review", "release")
	})
	gated(t, "a client's late retry is no new action", reviewed, func(t *testing.T, f *fixture) {
		f.decide = func() string {
			if f.Arrive(&Action{Event: key("keyDown", "Enter")}) == input.Taken {
				t.Error("input was taken during the review")
			}
			return policy.Approved
		}
		f.click()
		f.noted()
		f.click()
		f.expect(t, "review, release, release, refused review_repeat", "review", "release", "refused")
		time.Sleep(lateRetries)
		f.click()
		f.expect(t, "review, review", "review")
	})
}

func TestTheRestOfAnEnterThatLedElsewhereIsLeftOut(t *testing.T) {
	gated(t, "", "pre_conditions: [{prohibit_click_text: {values: [Delete]}}]", func(t *testing.T, f *fixture) {
		f.input(key("rawKeyDown", "Enter"))
		f.target = "Delete"
		if char, up := f.input(key("char", "Enter")), f.input(key("keyUp", "Enter")); char != LeftOut || up != LeftOut {
			t.Errorf("got %d and %d", char, up)
		}
		f.input(key("rawKeyDown", "Enter"))
		f.expect(t, "release, violated prohibit_click_text", "release", "violated")
	})
}
