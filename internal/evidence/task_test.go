package evidence

import (
	"errors"
	"strings"
	"testing"

	"github.com/statelock/statelock/internal/policy"
)

func TestATaskStaysReadableButForItsCredentials(t *testing.T) {
	task, err := policy.ParseTask([]byte(`{"invoices": {"123456789": {"sum": 160.00}}, "supplier": {"code": "S-100234"}, "ticket": "SUPPORT-2026-000123",
		"needs_otp": true, "password": "sesame", "pin": 73914, "cvc": "739"}`))
	must(t, err)
	store, s := begin(t, Options{})
	must(t, s.KeepTask(task, "payables"))
	read := map[string]any{"request.path.invoice": "123456789", "request.form.code": "S-100234", "request.form.urgent": "true", "task.pin": "73914", "task.cvc": "739"}
	s.Request(Request{}.With(policy.Verdict{Allowed: true, Parameters: read}))
	must(t, errors.Join(s.Record(click(1), false), s.Close()))

	all := everything(t, store)
	for part, want := range map[string]bool{
		`{"123456789":{"sum":160.00}}`: true, `{"code":"S-100234"}`: true, "SUPPORT-2026-000123": true, `"needs_otp":true`: true,
		`invoice":"123456789"`: true, `form.code":"S-100234"`: true, `urgent":"true"`: true,
		"sesame": false, `:73914`: false, `"73914"`: false, `"739"`: false,
	} {
		if strings.Contains(all, part) != want {
			t.Errorf("%s stored: %v", part, !want)
		}
	}
}

func TestTheLargestTaskIsStoredWhole(t *testing.T) {
	given := `{"invoices":[` + strings.Repeat(`{"n":1042,"a":160},`, policy.MaxTaskBytes/20) + `{"n":7}]}`
	task, err := policy.ParseTask([]byte(given))
	must(t, err)
	_, s := begin(t, Options{})
	must(t, errors.Join(s.KeepTask(task, "payables"), s.Close()))
	if !strings.Contains(string(read(t, s.Dir(), JournalFile)), given) {
		t.Error("it was cut")
	}
}
