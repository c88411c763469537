package server

import (
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/evidence/evidencetest"
	"github.com/statelock/statelock/internal/policy"
	"github.com/statelock/statelock/internal/server/auth"
)

func TestAnAuditorReadsOnlyTheirTenantsEvidence(t *testing.T) {
	h := start(t)
	const auditor = "slk_auditor"
	first, second := h.wantDial("acme/payer", "/statelock", "slk_payer"), h.wantDial("acme/reader", "/statelock", "slk_reader")
	foreign := h.wantDial("other/payer", "/statelock", "slk_payer_other")
	for query, want := range map[string]string{"": second + first, "?limit=1": second + "+", "?offset=1": first, "?agent=payer": first, "?search=" + foreign: ""} {
		page, got := h.want(200, "GET", "/audit/sessions"+query, "", auditor), ""
		for _, session := range page["sessions"].([]any) {
			got += session.(object)["session_id"].(string)
		}
		if page["more"] == true {
			got += "+"
		}
		if got != want {
			t.Errorf("%q listed %s, want %s", query, got, want)
		}
	}
	for _, query := range []string{"tenant=other", "limit=0", "limit=501", "offset=-1", "outcome=fine", "since=soon"} {
		h.want(422, "GET", "/audit/sessions?"+query, "", auditor)
	}

	dir := filepath.Join(h.evidence, "sessions", first)
	for _, err := range []error{
		os.Symlink("../"+foreign+"/journal.jsonl", dir+"/link"), os.Symlink("../"+foreign, dir+"/folder"),
		os.WriteFile(dir+"/page.html", []byte("<script>"), 0o600),
	} {
		must(0, err)
	}
	for rest, status := range map[string]int{
		"": 200, "/verification": 200, "/bundle": 409, "/files/policy-1.yaml": 403, "/files/link": 404, "/files/folder/journal.jsonl": 404,
		"/files/..%2f" + foreign + "%2fjournal.jsonl": 404, "/files/.%2fpolicy-1.yaml": 404, "/files/": 404,
	} {
		h.want(status, "GET", "/audit/sessions/"+first+rest, "", auditor)
		h.want(404, "GET", "/audit/sessions/"+foreign+rest, "", auditor)
		for _, key := range []string{"slk_payer", "slk_reviewer", "slk_unknown"} {
			h.want(401, "GET", "/audit/sessions/"+first+rest, "", key)
		}
	}
	h.want(404, "GET", "/audit/sessions/..%2fservers", "", auditor)
	h.want(401, "GET", "/audit/steps.csv", "")

	request := must(http.NewRequest("GET", h.url+"/audit/sessions/"+first+"/files/page.html", nil))
	request.Header = header([]string{auditor})
	response, err := http.DefaultClient.Do(request)
	must(0, err)
	defer response.Body.Close()
	if response.Header.Get("Content-Type") != "application/octet-stream" || !strings.HasPrefix(response.Header.Get("Content-Disposition"), "attachment") {
		t.Errorf("a kept page is served as %v", response.Header)
	}
}

func TestAPolicyCopyStaysWithheldOnceTheOtherTenantHasLeft(t *testing.T) {
	h := start(t)
	before := h.wantDial("acme/reader", "/statelock", "slk_reader")
	var keys []byte
	for _, key := range []string{"slk_reader", "slk_auditor"} {
		keys = must(auth.WithKey("keys.yaml", keys, testKeys[key], auth.HashKey(key)))
	}
	files := h.server.Files()
	files.Keys = must(auth.ParseKeys("keys.yaml", keys))
	h.server.Reload(files)
	after := h.wantDial("acme/reader", "/statelock", "slk_reader")
	for id, want := range map[string]int{before: 403, after: 200} {
		request := must(http.NewRequest("GET", h.url+"/audit/sessions/"+id+"/files/policy-1.yaml", nil))
		request.Header = header([]string{"slk_auditor"})
		response, err := http.DefaultClient.Do(request)
		must(0, err)
		if response.Body.Close(); response.StatusCode != want {
			t.Errorf("got %d, want %d", response.StatusCode, want)
		}
	}
}

func TestAnyReplicaShowsARunningSession(t *testing.T) {
	const auditor = "slk_auditor"
	database := "STATELOCK_DATABASE_URL=sqlite:" + filepath.Join(t.TempDir(), "state.db")
	far, near := start(t, database), start(t, database)
	id, foreign := far.wantDial("acme/reader", "/statelock", "slk_reader"), far.wantDial("other/payer", "/statelock", "slk_payer_other")
	session, dir := "/audit/sessions/"+id, filepath.Join(far.evidence, "sessions", id)
	if got := near.want(200, "GET", session, "", auditor); got["outcome"] != "running" || got["elsewhere"] != nil || len(got["policies"].([]any)) != 1 {
		t.Errorf("the session: %v", got)
	}
	if got := near.want(200, "GET", session+"/verification", "", auditor); got["ok"] != true {
		t.Errorf("its verification: %v", got)
	}
	must(0, os.WriteFile(dir+"/a b.json", []byte(`{"from": "far"}`), 0o600))
	must(0, os.WriteFile(dir+"/large", make([]byte, 20<<20), 0o600))
	if got := near.want(200, "GET", session+"/files/a%20b.json", "", auditor); got["from"] != "far" {
		t.Errorf("its file: %v", got)
	}
	for rest, status := range map[string]int{
		"/files/policy-1.yaml": 403, "/files/none": 404, "/files/..%2f" + foreign + "%2fjournal.jsonl": 404,
	} {
		near.want(status, "GET", session+rest, "", auditor)
		near.want(404, "GET", "/audit/sessions/"+foreign+rest, "", auditor)
	}

	request := must(http.NewRequest("GET", near.url+session+"/files/large", nil))
	request.Header = header([]string{auditor})
	response, err := http.DefaultClient.Do(request)
	must(0, err)
	defer response.Body.Close()
	if n := must(io.Copy(io.Discard, response.Body)); n != 20<<20 || len(response.Header["Cache-Control"]) != 1 {
		t.Errorf("a large file came as %d bytes, with %v", n, response.Header)
	}
	must(0, errors.Join(os.Remove(dir+"/large"), os.Remove(dir+"/a b.json")))

	far.stop()
	for _, rest := range []string{"", "/verification", "/bundle"} {
		near.want(503, "GET", session+rest, "", auditor)
	}
	// The session is found by its log, whichever process has that.
	startIn(t, far.evidence, database)
	if got := near.want(200, "GET", session+"/verification", "", auditor); got["ok"] != true {
		t.Errorf("after a restart: %v", got)
	}
}

func TestEveryReplicaListsTheSame(t *testing.T) {
	database := "STATELOCK_DATABASE_URL=sqlite:" + filepath.Join(t.TempDir(), "state.db")
	far, near := start(t, database), start(t, database)
	id := far.wantDial("acme/reader", "/statelock", "slk_reader")
	refused := evidencetest.Intent(1)
	refused.Verdict = policy.Block("deny", "No")
	record, _ := far.records.Load(id)
	must(0, record.(*evidence.Session).Record(refused, false))
	same := func(outcome string) {
		t.Helper()
		for _, query := range []string{"", "?outcome=blocked", "?rule=deny", "?search=nv-1"} {
			got := near.want(200, "GET", "/audit/sessions"+query, "", "slk_auditor")["sessions"].([]any)
			if there := far.want(200, "GET", "/audit/sessions"+query, "", "slk_auditor")["sessions"]; !reflect.DeepEqual(any(got), there) ||
				len(got) != 1 || got[0].(object)["outcome"] != outcome || got[0].(object)["blocked"] != 1.0 {
				t.Errorf("%q lists %v here and %v there", query, got, there)
			}
		}
	}
	same("running")
	far.stop()
	far = startIn(t, far.evidence, database)
	same("blocked")
}

func TestTheAuditRoutesSayWhenTheDatabaseIsDown(t *testing.T) {
	h := start(t, "STATELOCK_DATABASE_URL=sqlite:"+filepath.Join(t.TempDir(), "state.db"))
	h.want(200, "GET", "/audit/sessions", "", "slk_auditor")
	must(0, h.store.Close())
	for pattern := range (auditAPI{}).handlers() {
		h.want(503, "GET", strings.NewReplacer("{id}", "a", "{name...}", "b").Replace(pattern), "", "slk_auditor")
	}
}
