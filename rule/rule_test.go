package rule_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/statelock/statelock/internal/callout/custom"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/rule"
)

type moody struct {
	Mood  string `yaml:"mood,required"`
	Field string `yaml:"field"`
}

func (moody) Timeout() time.Duration { return 2 * time.Second }

func (m moody) Validate() error {
	if m.Mood == "invalid" {
		return errors.New("no such mood")
	}
	return nil
}

func (m moody) Check(_ context.Context, a *rule.Action) error {
	switch m.Mood {
	case "block":
		value, found := a.Field(m.Field)
		return fmt.Errorf("wrapped: %w", rule.Block("%s=%s %v on %s in %s", m.Field, value, found, a.Target, a.Text))
	case "error":
		return errors.New("hunter2")
	case "panic":
		panic("hunter2")
	case "late":
		time.Sleep(time.Minute)
	}
	return nil
}

func init() { rule.Register("moody", moody{Field: "id"}) }

type direct struct{}

func (direct) Answer(c *policy.Call) (policy.Answer, bool) {
	return custom.Ask(context.Background(), c, policy.Actor{}, slog.New(slog.DiscardHandler)), true
}

func reason(options string) string {
	set, err := policy.Load(policy.File{Name: "p", Data: []byte("policies: [{agent_id: a, pre_conditions: [moody: {" + options + "}]}]")})
	if err != nil {
		return err.Error()
	}
	a, _ := set.Agent("a")
	return a.With(direct{}).Before(policy.Action{Activation: true}, policy.Observation{
		Target: &policy.Target{Text: "Pay"},
		Documents: []policy.Document{{
			URL: "https://erp.test/", Text: &policy.Text{Value: "Invoice"}, Markup: []policy.Marked{{Key: "id", Value: "7"}, {Key: "request.form.id", Value: "8"}},
		}},
	}, nil).Reason
}

func TestAGoRule(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for options, want := range map[string]string{
			"mood: fine":                          "No policy rule blocked",
			"mood: block":                         "id=7 true on Pay in Invoice",
			"mood: block, field: request.form.id": "request.form.id= false",
			"mood: error":                         "could not be checked: it failed",
			"mood: panic":                         "could not be checked: it failed",
			"mood: late":                          "did not answer within 2s",
			"mood: invalid":                       "p:1:43: no such mood",
			"field: id":                           `missing key "mood"`,
			"mood: fine, feild: id":               `did you mean "field"`,
		} {
			if got := reason(options); !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
				t.Errorf("%s: %s", options, got)
			}
		}
		time.Sleep(time.Minute) // For the late one to return.
	})
}

func TestRegisterRefusesATakenNameAndAPointer(t *testing.T) {
	for want, register := range map[string]func(){
		`"moody" is taken`: func() { rule.Register("moody", moody{}) },
		`"deny" is taken`:  func() { rule.Register("deny", moody{}) },
		"not a pointer":    func() { rule.Register("other", &moody{}) },
	} {
		func() {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, want) {
					t.Errorf("%s, want %s", got, want)
				}
			}()
			register()
		}()
	}
}
