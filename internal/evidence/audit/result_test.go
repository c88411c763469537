package audit

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/evidence/signed"
	"github.com/statelock/statelock/internal/policy"
)

// The sample is frozen: a journal with a task and a judged answer, and its network log.
func TestAStoredTaskAndItsResultStillRead(t *testing.T) {
	s := readSession("testdata/tasks", Header{ID: "s"})
	result := s.result
	if len(result.Sent) != 1 || result.Blocked != nil || result.Unknown != nil || s.Dispatcher != "demo" || !strings.Contains(string(s.Task), `"invoice":"2041"`) {
		t.Fatalf("%+v", result)
	}
	if w := result.Sent[0]; *w.Operation != "pay" || w.Result != Confirmed || w.Status != 303 || w.Values["remembered.due[2041]"] != "160.00" {
		t.Errorf("%+v", w)
	}
	// No rule read the supplier.
	if search, _ := (Query{Search: "northwind"}).Filter(); !search.matches(&s.Summary) {
		t.Error("a search does not find the task's values")
	}
}

func TestAListedBeaconThatARuleBlockedIsInTheResult(t *testing.T) {
	var res Result
	for _, rule := range []string{"limit", policy.RuleUnlisted} {
		res.add(&evidence.RequestLine{ResourceType: "Ping", PolicyID: "payments"}, Request{Method: "POST", Decision: evidence.Block, Rule: rule})
	}
	if len(res.Blocked) != 1 || res.Blocked[0].Rule != "limit" {
		t.Errorf("%+v", res)
	}
}

func TestASearchFindsTheKeysOfATask(t *testing.T) {
	dir := t.TempDir()
	journal, err := os.ReadFile("testdata/tasks/journal.jsonl")
	if err == nil {
		journal = bytes.Replace(journal, []byte(`"invoice":"2041"`), []byte(`"invoices":{"INV-77":{"sum":5}}`), 1)
		err = os.WriteFile(filepath.Join(dir, "journal.jsonl"), journal, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	s := readSession(signed.Dir(dir), Header{ID: "s"})
	if search, _ := (Query{Search: "inv-77"}).Filter(); !search.matches(&s.Summary) || s.Matches[0] != "task.invoices: INV-77" {
		t.Errorf("found %q", s.Matches)
	}
}
