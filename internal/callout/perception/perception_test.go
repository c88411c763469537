package perception

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/statelock/statelock/internal/callout/model"
	"github.com/statelock/statelock/internal/config"
	"github.com/statelock/statelock/internal/policy"
)

const yes = `{"passed":true,"reason":"r","extracted":{}}`

func TestOnlyTheExactFormIsAccepted(t *testing.T) {
	for _, text := range []string{
		"", "null", "[]", "Yes. " + yes, yes + yes, "```json\n" + yes + "\n```\nHope that helps",
		`{"passed":"true","reason":"r","extracted":{}}`, `{"passed":1,"reason":"r","extracted":{}}`, `{"Passed":true,"reason":"r","extracted":{}}`,
		`{"passed":true,"extracted":{}}`, `{"passed":true,"reason":"r","extracted":null}`, `{"passed":true,"reason":"r","extracted":{"x":1}}`,
		`{"passed":false,"passed":true,"reason":"r","extracted":{}}`, `{"passed":true,"reason":"r","extracted":{},"more":1}`,
	} {
		if r, err := parse(text, nil); err == nil || r.Passed {
			t.Errorf("%s was accepted", text)
		}
	}
	if r, err := parse(" ```json\n"+yes+"\n```\n", nil); err != nil || !r.Passed {
		t.Errorf("a code block: %v", err)
	}
	for _, c := range [][3]string{
		{"string", `"\u00245"`, "$5"}, {"string", "5", ""}, {"string", "null", ""}, {"number", `"5"`, ""}, {"number", "-5e3", "-5000"},
		{"number", "12345678901234567890.12", "12345678901234567890.12"}, {"integer", "5", "5"}, {"integer", "5.5", ""},
		{"boolean", "false", "false"}, {"boolean", "0", ""},
	} {
		r, err := parse(`{"passed":true,"reason":"r","extracted":{"x":`+c[1]+`}}`, map[string]string{"x": c[0]})
		if got := r.texts()["x"]; got != c[2] || (err == nil) != (got != "") {
			t.Errorf("%s as %s is %q, %v", c[1], c[0], got, err)
		}
	}
}

func TestRetriesAndTheCache(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		script := make(chan string, 10)
		judge := New("m", func(ctx context.Context, _ *policy.Visual, _ []byte) (string, error) {
			switch next := <-script; next {
			case "hang":
				<-ctx.Done()
				return yes, ctx.Err()
			case "error":
				return "", errors.New("refused")
			default:
				return next, nil
			}
		}, 20*time.Second, 1)
		for _, c := range []struct {
			instruction, picture string
			replies              []string
			fault                string
		}{
			{"a", "1", []string{"error", "prose"}, "not one JSON object"},
			{"a", "1", []string{"prose", "hang"}, "within 20s"},
			{"a", "1", []string{"hang", yes}, ""},
			{"a", "1", nil, ""},
			{"a", "2", []string{yes}, ""},
			{"b", "1", []string{yes}, ""},
		} {
			for _, reply := range c.replies {
				script <- reply
			}
			a := judge.Ask(t.Context(), &policy.Visual{Instruction: c.instruction}, []byte(c.picture))
			if a.Passed != (c.fault == "") || !strings.Contains(a.Fault, c.fault) || a.Evidence["attempts"] != len(c.replies) || a.Evidence["cached"] != (c.replies == nil) {
				t.Errorf("%+v: %+v", c, a)
			}
		}
	})
}

func TestACheckThatReadsNothingAsksForNoEmptyObject(t *testing.T) {
	const answer = `{"passed":true,"reason":"r"}`
	if r, err := parse(answer, nil); err != nil || !r.Passed || !Schema(nil).IsValid() || strings.Contains(string(Schema(nil)), "{}") {
		t.Errorf("%v with %s", err, Schema(nil))
	}
	if _, err := parse(answer, map[string]string{"x": "string"}); err == nil {
		t.Error("an answer without the value was accepted")
	}
}

func TestARetryWaitsAsLongAsTheServerAsks(t *testing.T) {
	for wait, want := range map[time.Duration]time.Duration{0: retryPause, 7 * time.Second: 7 * time.Second, time.Hour: 0} {
		synctest.Test(t, func(t *testing.T) {
			start, refusal := time.Now(), error(&model.Refusal{Status: http.StatusTooManyRequests, Wait: wait})
			a := New("m", func(context.Context, *policy.Visual, []byte) (string, error) {
				defer func() { refusal = nil }()
				return yes, refusal
			}, 20*time.Second, 1).Ask(t.Context(), &policy.Visual{}, nil)
			if time.Since(start) != want || a.Passed != (want > 0) || !a.Passed && !strings.Contains(a.Fault, "a wait of 1h") {
				t.Errorf("asked for %v: after %v, %+v", wait, time.Since(start), a)
			}
		})
	}
}

func TestTheTemperatureIsZeroUnlessTheModelRefusesIt(t *testing.T) {
	var bodies []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if bodies = append(bodies, string(body)); strings.Contains(string(body), `"temperature":0`) {
			http.Error(w, `{"error":{"message":"m","type":"invalid_request_error","param":"temperature","code":"unsupported_value"}}`, http.StatusBadRequest)
			return
		}
		fmt.Fprintf(w, `{"choices":[{"message":{"content":%q}}]}`, yes)
	}))
	defer server.Close()
	judge, err := FromSettings(t.Context(), &config.Settings{PerceptionModel: "openai/o", PerceptionAPIBase: server.URL, PerceptionTimeout: time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	for _, picture := range []string{"1", "2"} {
		if a := judge.Ask(t.Context(), &policy.Visual{}, []byte(picture)); !a.Passed {
			t.Errorf("%+v", a)
		}
	}
	if len(bodies) != 3 || !strings.Contains(bodies[0], `"schema":`+string(Schema(nil))+`,"strict":true`) {
		t.Errorf("%q", bodies)
	}
}
