package evidence

import (
	"bytes"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/statelock/statelock/internal/policy"
)

var update = flag.Bool("update", false, "rewrite testdata/sample; members may be added, but any other change needs a new version")

// writeSample records a click whose post-condition fails, then a blocked one.
func writeSample(t *testing.T) *Store {
	store, s := begin(t, Options{Debug: true})
	at := time.Date(2001, 2, 3, 4, 5, 6, 7000, time.UTC)
	remembered := policy.Memory{"deposit": {Value: "$4,900.00", URL: "https://bank.example/?u=ann@example.com", Source: "action", CapturedAt: at, Sequence: new(1)}}
	state := &State{
		URL: "https://erp.example/pay", Title: "Pay", TargetID: "T1",
		Target:        &policy.Target{TagName: "BUTTON", ID: "pay", Text: "Mark as Paid", X: 1, Y: 2.5, Width: 30, Height: 40, Names: []string{"Pay"}},
		Text:          &policy.Text{Value: "Invoice for ann@example.com", Unread: true},
		Fields:        map[string]string{"invoice": "$5,000.00"},
		Accessibility: jsontext.Value(`{"nodes":[]}`),
	}
	first, second := click(1), click(2)
	first.At, first.State, first.Remembered, first.MessageID, first.CDPSession = at, state, remembered, 36, "S1"
	second.At, second.State = at, state
	second.Verdict = policy.Verdict{
		Phase: policy.Pre, Rule: "assert_field_equal", PolicyID: "pay", Reason: "The amounts differ",
		Evidence: map[string]any{"fields": state.Fields},
	}
	s.Screenshot(1, Before, []byte("before"))
	must(t, s.Record(first, true))
	s.Request(Request{
		At: at, Method: "POST", URL: "https://erp.example/api", ResourceType: "XHR", PageURL: state.URL, TargetID: "T1",
		Governed: true, InitiatedBy: BySite, InitiatorType: "script", Frames: []Frame{{"pay", 3, "https://erp.example/app.js"}}, Sequence: 1,
	})
	s.Request(Request{At: at, Method: "GET", URL: "https://erp.example/x", InitiatedBy: ByAgentCode, Blocked: true, Rule: "agent_code_request", Reason: "Sent by agent code"})
	must(t, s.Record(second, true))
	must(t, s.Finish(Outcome{Sequence: 1, State: state, Verdict: &policy.Verdict{Rule: "require_page_text", PolicyID: "pay", Reason: "No confirmation"}}))
	must(t, s.Close())
	return store
}

func TestFormatsMatchTheFrozenSample(t *testing.T) {
	store := writeSample(t)
	now := regexp.MustCompile(`"2[1-9]\d\d-[^"]+Z"|"20[1-9]\d-[^"]+Z"`)
	for _, name := range []string{"journal.jsonl", "network.jsonl", "action-0001/context.json", "action-0002/context.json", "../../latest.json"} {
		got := now.ReplaceAll(read(t, store.dir, "sessions", identity.SessionID, name), []byte(`"2001-02-03T04:05:07Z"`))
		frozen := filepath.Join("testdata/sample", strings.TrimPrefix(name, "../../"))
		if *update {
			must(t, os.MkdirAll(filepath.Dir(frozen), 0o755))
			must(t, os.WriteFile(frozen, got, 0o644))
		}
		if !bytes.Equal(got, read(t, frozen)) {
			t.Errorf("%s differs from %s:\n%s", name, frozen, got)
		}
	}
}

// The list holds the names of the members that statelock-ai 0.1 writes.
func TestEveryMemberOfSchema4IsWritten(t *testing.T) {
	store := writeSample(t)
	dir := filepath.Join(store.dir, "sessions", identity.SessionID)
	request, _, _ := bytes.Cut(read(t, dir, "network.jsonl"), []byte("\n"))
	documents := map[string][][]byte{
		"context.json":  {read(t, dir, "action-0001/context.json"), read(t, dir, "action-0002/context.json")},
		"network.jsonl": {request},
		"latest.json":   {read(t, store.dir, "latest.json")},
	}
	for line := range strings.Lines(string(read(t, "testdata/schema-4-members.txt"))) {
		file, path, _ := strings.Cut(strings.TrimSpace(line), " ")
		written := false
		for _, document := range documents[file] {
			_, found := member(t, document, path)
			written = written || found
		}
		if !written {
			t.Errorf("%s has no %s", file, path)
		}
	}
}
