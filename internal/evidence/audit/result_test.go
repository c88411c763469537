package audit

import (
	"strings"
	"testing"
)

// The sample is frozen: a journal with a task and a judged answer, and its network log.
func TestAStoredTaskAndItsResultStillRead(t *testing.T) {
	s := readSession("testdata/tasks", Header{ID: "s"})
	result := s.Result()
	if len(result.Sent) != 1 || result.Blocked != nil || result.Unknown != nil || s.Dispatcher != "demo" || !strings.Contains(string(result.Task), `"invoice":"2041"`) {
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
