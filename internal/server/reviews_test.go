package server

import (
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/statelock/statelock/internal/callout/review"
	"github.com/statelock/statelock/internal/policy"
)

// hold returns the address of a new review.
func (h *harness) hold(approvals int) string {
	var holding sync.WaitGroup
	h.t.Cleanup(holding.Wait)
	holding.Go(func() {
		_, _ = h.desk.Hold(h.t.Context(), review.Review{TenantID: "acme", ApprovalsNeeded: approvals}, nil)
	})
	return "/reviews/" + <-h.requested
}

func (h *harness) count(address, member, key string) int {
	return len(h.want(200, "GET", address, "", key)[member].([]any))
}

const approve = `{"decision": "approve", "comment": null}`

func TestOnlyTheTenantsReviewersSeeAndDecide(t *testing.T) {
	h := start(t)
	one := h.hold(1)
	for key, status := range map[string]int{"slk_payer": 401, "slk_auditor": 401, "slk_wrong": 401, "slk_outsider": 404} {
		h.want(status, "GET", one, "", key)
		h.want(status, "GET", one+"/screenshot", "", key)
		h.want(status, "POST", one+"/decision", approve, key)
	}
	h.want(401, "GET", "/reviews", "")
	h.want(403, "POST", one+"/decision", approve, "slk_reviewer", "Origin: https://elsewhere.test")
	if h.count("/reviews?status=all", "reviews", "slk_outsider") != 0 || h.count("/reviews", "reviews", "slk_reviewer") != 1 {
		t.Error("a tenant's list is wrong")
	}
	if got := h.want(200, "POST", one+"/decision", approve, "slk_second", "x-statelock-reviewer-id: boss"); got["status"] != "approved" || got["reviewer_id"] != "second" {
		t.Error(got)
	}
	h.want(409, "POST", one+"/decision", `{"decision": "deny"}`, "slk_reviewer")
	if h.count("/reviews", "reviews", "slk_reviewer") != 0 || h.count("/reviews?status=approved", "reviews", "slk_reviewer") != 1 {
		t.Error("the decided review is in the wrong list")
	}
}

func TestBadReviewRequestsDecideNothing(t *testing.T) {
	h := start(t, authOff)
	one := h.hold(1)
	for _, body := range []string{
		"", "{}", `{"decision": "yes"}`, `{"decision": "deny", "decision": "approve"}`, `{"decision": "approve", "note": ""}`, approve + approve,
		fmt.Sprintf(`{"decision": "approve", "comment": %q}`, strings.Repeat("x", 2001)),
	} {
		h.want(422, "POST", one+"/decision", body)
	}
	h.want(413, "POST", one+"/decision", strings.Repeat(" ", 1<<17))
	for _, query := range []string{"status=done", "limit=0", "limit=x", "before=yesterday"} {
		h.want(422, "GET", "/reviews?"+query, "")
	}
	if got := h.want(200, "GET", "/sign-in/reviewer", "", "x-statelock-reviewer-id: sam"); got["id"] != "sam" {
		t.Error(got)
	}
	if r := must(h.desk.Get(t.Context(), "acme", strings.TrimPrefix(one, "/reviews/"))); r.Status != policy.Pending {
		t.Error(r.Status)
	}
}

func TestAReviewerEndsASessionOnAnotherReplica(t *testing.T) {
	database := "STATELOCK_DATABASE_URL=sqlite:" + filepath.Join(t.TempDir(), "state.db")
	a, b := start(t, database), start(t, database)
	end := "/running-sessions/" + a.wantDial("acme/reader", "/statelock", "slk_reader") + "/end"
	b.want(404, "POST", end, "{}", "slk_outsider")
	b.want(401, "POST", end, "{}", "slk_reader")
	if b.count("/running-sessions", "sessions", "slk_reviewer") != 1 || b.count("/running-sessions", "sessions", "slk_outsider") != 0 {
		t.Error("a tenant's list is wrong")
	}
	b.want(202, "POST", end, `{"comment": "stop"}`, "slk_reviewer")
	a.eventually("the session to end", func() bool { return a.running.Load() == 0 })
}

func TestStateSurvivesARestart(t *testing.T) {
	database := "STATELOCK_DATABASE_URL=sqlite:" + filepath.Join(t.TempDir(), "state.db")
	h := start(t, database)
	id, one := h.wantDial("acme/payer", "/statelock", "slk_payer"), h.hold(1)
	unused := strings.TrimPrefix(h.want(200, "POST", "/sessions", "", "slk_payer")["cdp_url"].(string), h.url) + "/devtools"
	h.stop()

	h = start(t, database)
	h.want(200, "GET", "/violations/"+id, "", "slk_payer")
	h.wantDial("close 4409", "/statelock", "slk_payer", "x-statelock-session-id: "+id)
	h.wantDial("acme/payer", unused)
	h.wantDial("close 4401", unused)
	if got := h.want(200, "GET", one, "", "slk_reviewer"); got["status"] != "cancelled" {
		t.Error(got)
	}
}

func TestNoSessionWithoutTheDatabase(t *testing.T) {
	h := start(t)
	h.want(200, "GET", "/healthz", "")
	_ = h.store.Close()
	h.wantDial("close 1011", "/statelock", "slk_payer")
	h.want(503, "POST", "/sessions", "", "slk_payer")
	h.want(503, "GET", "/reviews", "", "slk_reviewer")
}
