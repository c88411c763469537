package evidence

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/statelock/statelock/internal/evidence/signed"
	"github.com/statelock/statelock/internal/policy"
)

// Nested returns a list of numbers inside 190 others.
func Nested(numbers int) string {
	return strings.Repeat("[", 190) + strings.Repeat("1,", numbers) + "1" + strings.Repeat("]", 190)
}

func TestLargeParametersAreCut(t *testing.T) {
	long := `"` + strings.Repeat("a", 1<<20) + `"`
	for name, padding := range map[string]string{
		"nested":        `"a":` + Nested(100_000),
		"long":          `"text":` + long + `,"key":` + long + `,"url":` + long,
		"many":          strings.Repeat(`"a":1,`, 100_000) + `"b":1`,
		"one long name": long + `:1`,
	} {
		store, s := begin(t, Options{})
		i := click(1)
		i.Params = jsontext.Value(`{` + padding + `,"type":"mousePressed","x":7}`)
		must(t, errors.Join(s.Record(i, false), s.Close()))
		// The journal holds them once, and the record twice.
		if size := len(everything(t, store)); size > 3*maxJSONBytes {
			t.Errorf("%s: %d bytes are stored", name, size)
		}
		record, err := ReadRecord(s.Dir() + "/action-0001/context.json")
		must(t, errors.Join(err, record.Context.Params.Compact()))
		note := fmt.Sprintf(`"statelock_cut":{"bytes":%d,"sha256":"%s"}`, len(i.Params), signed.SumOf(i.Params))
		if p := ReadParams(record.Context.Params); p.Type != "mousePressed" || p.X != 7 || !strings.Contains(string(record.Context.Params), note) {
			t.Errorf("%s: %.300s", name, record.Context.Params)
		}
	}
}

func TestLongTextsAreCut(t *testing.T) {
	store, s := begin(t, Options{})
	long := strings.Repeat("é", 2<<20)
	s.Request(Request{URL: long})
	must(t, errors.Join(s.Record(Intent{
		Sequence: 1, Method: long, CDPSession: long, Verdict: policy.Verdict{Reason: long, Evidence: map[string]any{"a": long}},
		State: &State{Title: long, Target: &policy.Target{Names: strings.Split(long[:200_000], "")}},
	}, false), s.Close()))
	if size := len(everything(t, store)); size > 2<<20 {
		t.Errorf("%d bytes are stored", size)
	}
	wantRecord(t, s, 1, map[string]any{"context.method": fmt.Sprintf("%s[CUT: %d bytes, sha256 %s]", long[:maxTextBytes], len(long), signed.SumOf([]byte(long)))})
}

func TestASessionStoresNoMoreThanItsLimit(t *testing.T) {
	const limit = 100_000
	for name, store := range map[string]func(s *Session, n int){
		"records":     func(s *Session, n int) { _ = s.Record(click(n), false) },
		"requests":    func(s *Session, _ int) { s.Request(Request{URL: strings.Repeat("a", 5000)}) },
		"screenshots": func(s *Session, n int) { s.Screenshot(n, Before, make([]byte, 5000)); _ = s.Record(click(n), false) },
		"files": func(s *Session, n int) {
			_ = s.Keep(fmt.Sprint("files/", n), strings.NewReader(strings.Repeat("a", 5000)))
		},
	} {
		folder, s := begin(t, Options{MaxSessionBytes: limit})
		for n := 1; n < 100; n++ {
			store(s, n)
			_ = s.Flush()
		}
		err := s.Record(click(100), false)
		if size := len(everything(t, folder)); size < limit || size > limit*5/4 || !strings.Contains(fmt.Sprint(err), "STATELOCK_MAX_SESSION_EVIDENCE_BYTES") {
			t.Errorf("%s: %d bytes are stored, and then: %v", name, size, err)
		}
	}
}
