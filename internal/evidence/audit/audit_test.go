package audit

import (
	"archive/zip"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/statelock/statelock/internal/evidence"
	. "github.com/statelock/statelock/internal/evidence/evidencetest"
	"github.com/statelock/statelock/internal/evidence/signed"
	"github.com/statelock/statelock/internal/evidence/verify"
	"github.com/statelock/statelock/internal/policy"
)

func inputRecord(kind, params string, change ...func(*evidence.Intent)) evidence.Intent {
	i := Intent(0)
	i.Kind, i.Params = kind, jsontext.Value(params)
	if kind == evidence.KindKeyboard {
		i.Method = "Input.dispatchKeyEvent"
	}
	for _, apply := range change {
		apply(&i)
	}
	return i
}

func recordAll(t *testing.T, s *evidence.Session, intents ...evidence.Intent) {
	for n, i := range intents {
		i.Sequence = n + 1
		Must(t)(s.Record(i, false))
	}
}

func awaited(i *evidence.Intent) { i.AwaitsOutcome = true }

func timeline(t *testing.T, dir, id string) string {
	s, err := NewFolder(dir).Session("", id)
	Must(t)(err)
	lines := []string{s.Outcome}
	for _, step := range s.Timeline {
		lines = append(lines, fmt.Sprintf("%v %s: %s, %d", step.Sequences, step.Summary, step.Result, len(step.Requests)))
	}
	return strings.Join(lines, "\n")
}

func TestActionsBecomeSteps(t *testing.T) {
	must, store := Must(t), Open(t, t.TempDir(), nil)
	s := Begin(t, store, "a")
	const mouse, keys = evidence.KindMouse, evidence.KindKeyboard
	field := func(i *evidence.Intent) { i.State.Target = &policy.Target{TagName: "INPUT", ID: "note"} }
	recordAll(t, s,
		inputRecord(mouse, `{"type":"mouseMoved"}`), inputRecord(mouse, `{"type":"mousePressed"}`),
		inputRecord(evidence.KindSynthetic, `{"method":"POST","url":"https://erp.example/x"}`),
		inputRecord(mouse, `{"type":"mouseReleased"}`, awaited),
		inputRecord(keys, `{"type":"keyDown","key":"a","text":"a"}`, field), inputRecord(keys, `{"type":"keyUp","key":"a"}`, field),
		inputRecord(keys, `{"type":"keyDown","key":"Tab"}`, field),
		inputRecord(keys, `{"type":"keyDown","key":"Enter"}`, field, awaited), inputRecord(keys, `{"type":"keyUp","key":"Enter"}`),
		inputRecord(mouse, `{"type":"mousePressed"}`, func(i *evidence.Intent) { i.Verdict = policy.Block("deny", "No") }),
		inputRecord(mouse, `{"type":"mousePressed"}`), inputRecord(mouse, `{"type":"mouseReleased"}`, awaited),
		inputRecord(mouse, `{"type":"mousePressed"}`), inputRecord(mouse, `{"type":"mouseReleased"}`),
	)
	s.Request(evidence.Request{Sequence: 4})
	must(errors.Join(s.Finish(evidence.Outcome{Sequence: 4, Verdict: &policy.Verdict{Allowed: true}}), s.Finish(evidence.Outcome{Sequence: 9, Verdict: &policy.Verdict{}}), s.Flush()))
	const want = `%s
[1 2 4] Click “Pay”: confirmed, 1
[3] POST https://erp.example/x: allowed, 0
[5 6 7] Type into input#note: allowed, 0
[8 9] Press Enter in input#note: failed, 0
[10] Click “Pay”: blocked, 0
[11 12] Click “Pay”: %s, 0
[13 14] Click “Pay”: %s, 0`
	check := func(dir string, states ...any) {
		t.Helper()
		if got := timeline(t, dir, "a"); got != fmt.Sprintf(want, states...) {
			t.Errorf("got:\n%s\nwant %v", got, states)
		}
	}
	check(store.Dir(), Running, Pending, Allowed)
	crashed := t.TempDir()
	must(s.Close())
	check(store.Dir(), Blocked, Unknown, Allowed)

	// Without its last entry, the log is that of a session that was cut off.
	must(errors.Join(os.CopyFS(crashed, os.DirFS(store.Dir())), os.Truncate(crashed+"/sessions/a/log.jsonl", 400)))
	check(crashed, Interrupted, Unknown, Unknown)
}

// olderFolder has one session in the layout of statelock-ai, which keeps no journal.
func olderFolder(t *testing.T) string {
	dir := t.TempDir()
	Must(t)(errors.Join(os.CopyFS(dir+"/sessions/old", os.DirFS("../testdata/sample")), os.Remove(dir+"/sessions/old/journal.jsonl")))
	return dir
}

func TestEvidenceWithoutAJournalOpens(t *testing.T) {
	if got := timeline(t, olderFolder(t), "old"); got != "blocked\n[1] Click “Mark as Paid”: failed, 1\n[2] Click “Mark as Paid”: blocked, 0" {
		t.Error(got)
	}
}

func TestFilters(t *testing.T) {
	must, store := Must(t), Open(t, olderFolder(t), nil)
	folder := NewFolder(store.Dir())
	defer folder.Close()
	list := func(q Query) string {
		filter, err := q.Filter()
		must(err)
		sessions, err := folder.Sessions(t.Context(), filter)
		must(err)
		var ids []string
		for s := range sessions {
			ids = append(ids, s.ID)
		}
		return strings.Join(ids, " ")
	}
	WholeSession(t, store, "expired", 1)
	_, err := store.Expire(time.Now())
	must(err)
	WholeSession(t, store, "deleted", 1)
	WholeSession(t, store, "paid", 2)
	if got := list(Query{Outcome: Completed}); got != "paid deleted" {
		t.Error(got)
	}
	must(os.RemoveAll(store.Dir() + "/sessions/deleted"))
	live, err := store.Begin(evidence.Identity{SessionID: "live", AgentID: "buyer", TenantID: "globex"})
	must(err)
	defer live.Close()
	recordAll(t, live, inputRecord(evidence.KindMouse, `{}`, func(i *evidence.Intent) {
		i.Verdict = i.Verdict.WithShadow([]policy.Verdict{{Rule: "limit", Evidence: map[string]any{"fields": map[string]string{"request.form.ref": "Ref-77"}}}})
	}))

	for q, want := range map[Query]string{
		{}: "live paid deleted expired old", {Tenant: "globex"}: "live", {Agent: "ap_agent"}: "old",
		{Outcome: "Blocked"}: "old", {Outcome: "unconfirmed"}: "old", {Outcome: "shadow"}: "live", {Outcome: Running}: "live",
		{Outcome: Missing}: "deleted", {Outcome: Removed}: "expired", {Outcome: "reviewed"}: "",
		{Rule: "limit"}: "live", {Rule: "agent_code_request"}: "old", {Rule: "require_page_text"}: "old",
		{Search: " inv-2 "}: "paid", {Search: "ref-77"}: "live", {Search: "$4,900"}: "old", {Search: "4900"}: "old", {Search: "delet"}: "deleted", {Search: "ref-77", Tenant: "acme"}: "",
		{Until: "2001-02-03"}: "old", {Until: "2001-02-02"}: "", {Since: "2001-02-03T05:05:06+01:00", Until: "1h"}: "old", {Since: "1h", Tenant: "globex"}: "live",
	} {
		if got := list(q); got != want {
			t.Errorf("%+v chose %q, want %q", q, got, want)
		}
	}
	for _, q := range []Query{{Outcome: "fine"}, {Since: "03/04/2026"}} {
		if _, err := q.Filter(); err == nil {
			t.Errorf("%+v was accepted", q)
		}
	}
}

func TestCSVCellsStayText(t *testing.T) {
	for text, want := range map[string]string{
		"=1+1": "'=1+1", " @SUM(A1)": "' @SUM(A1)", "\t-2": "'\t'-2", "＝1": "'＝1", "007": "'007", "1E5": "'1E5", "$5": "'$5",
		`a;=1`: `a;'=1`, "a\n\"+1": "a\n\"'+1", `say "a,b"`: `say "a,b"`,
	} {
		var out bytes.Buffer
		Must(t)(WriteSessionsCSV(&out, slices.Values([]Summary{{Header: Header{ID: "1a", AgentID: text}}}), func(Header) Check { return Check{} }))
		rows, err := csv.NewReader(&out).ReadAll()
		if Must(t)(err); len(rows) != 2 || rows[1][0] != "1a" || rows[1][2] != want {
			t.Errorf("%q gave %q", text, rows)
		}
	}
}

func TestEachSessionAnswersForItsOwnEvidence(t *testing.T) {
	must, store := Must(t), Open(t, olderFolder(t), nil)
	WholeSession(t, store, "expired", 1)
	_, err := store.Expire(time.Now())
	must(err)
	for _, id := range []string{"sound", "emptied", "gone"} {
		WholeSession(t, store, id, 1)
	}
	WholeSession(t, store, "idle", 0)
	damaged := Open(t, store.Dir(), store.Key())
	WholeSession(t, damaged, "unvouched", 1)
	must(errors.Join(store.NameLogs([]string{"0badf00d-1"}, nil), os.Truncate(store.Dir()+"/sessions/emptied/journal.jsonl", 0),
		os.RemoveAll(store.Dir()+"/sessions/gone"), os.Truncate(filepath.Join(damaged.Head().Dir, signed.LogFile), damaged.Head().Length-1)))

	folder := NewFolder(store.Dir())
	defer folder.Close()
	for id, want := range map[string]string{
		"sound": "allowed whole", "idle": "", "unvouched": "allowed session_altered",
		"emptied": "unavailable altered", "gone": "unavailable altered", "expired": "unavailable removed",
	} {
		report, err := folder.Verify("", id)
		var out bytes.Buffer
		must(errors.Join(err, WriteStepsCSV(&out, slices.Values([]Summary{{Header: Header{ID: id}}}),
			func(Header) (*Session, error) { return folder.Session("", id) }, func(Header) Check { return folder.Check(report, id) })))
		rows, err := csv.NewReader(&out).ReadAll()
		must(err)
		var got string
		for _, row := range rows[1:] {
			got += row[5] + " " + row[15]
		}
		result, err := folder.Result("", id)
		if must(err); got != want || (result.Problem == "") != (id == "sound" || id == "idle") {
			t.Errorf("%s: the CSV has %q, want %q; the result's problem is %q", id, got, want, result.Problem)
		}
	}
	if _, _, err := folder.Bundle("", "old"); err != nil {
		t.Errorf("an unsigned session that a whole log lists: %v", err)
	}
}

func TestABundleVerifiesAndEveryChangeToItShows(t *testing.T) {
	must, store := Must(t), Open(t, olderFolder(t), nil)
	witness, err := signed.NewKey("witness.example")
	must(err)
	WholeSession(t, store, "early", 1)
	head := store.Head()
	must(os.WriteFile(filepath.Join(head.Dir, witness.Witness().File()), head.With(witness.Cosign(head.Checkpoint, time.Now())).Note, 0o600))
	WholeSession(t, store, "private", 1)
	WholeSession(t, store, "late", 1)
	Begin(t, store, "running")
	folder := NewFolder(store.Dir())
	defer folder.Close()
	if _, _, err := folder.Bundle("acme", "running"); !errors.Is(err, ErrNotEnded) {
		t.Errorf("a running session: %v", err)
	}
	if _, _, err := folder.Bundle("globex", "late"); !errors.Is(err, ErrNotFound) {
		t.Errorf("another tenant's session: %v", err)
	}

	bundle, _, err := folder.Bundle("acme", "early", "late", "old")
	must(err)
	bundle.Key, bundle.WithoutPolicies = store.Key(), true
	var out bytes.Buffer
	file, dir := filepath.Join(t.TempDir(), "b.zip"), t.TempDir()
	must(bundle.Write(&out))
	archive, err := zip.NewReader(bytes.NewReader(out.Bytes()), int64(out.Len()))
	must(errors.Join(err, os.WriteFile(file, out.Bytes(), 0o600), os.CopyFS(dir, archive)))
	check := func(path string, witnesses ...*signed.Witness) *verify.Report {
		r, err := verify.Path(path, verify.Options{Keys: []string{store.Key().Public}, Witnesses: witnesses})
		must(err)
		return r
	}
	for _, path := range []string{file, dir} {
		if r := check(path); !r.OK || r.Kind+" "+Statuses(r) != "bundle early:whole late:whole old:unsigned" {
			t.Fatalf("%+v", r)
		}
	}
	// As Finder, zip, tar and PowerShell pack it again.
	for _, c := range []struct {
		top, slash string
		more       []string
		ok         bool
	}{
		{"b/", "/", []string{"b/", "__MACOSX/", "__MACOSX/._b", "__MACOSX/b/._report.html", "b/.DS_Store"}, true},
		{"", "/", []string{"__MACOSX/._report.html", "sessions/._late"}, true},
		{"./", "/", []string{"./", "./sessions/"}, true},
		{`b\`, `\`, []string{`b\sessions\`}, true},
		{"b/", "/", []string{"report.html"}, false},
		{"b/", "/", []string{`b\report.html`}, false},
		{"", "/", []string{"__MACOSX/report.html"}, false},
	} {
		var packed bytes.Buffer
		again, repacked := zip.NewWriter(&packed), filepath.Join(t.TempDir(), "again.zip")
		for _, name := range c.more {
			_, err := again.Create(name)
			must(err)
		}
		for _, entry := range archive.File {
			renamed := *entry
			renamed.Name = c.top + strings.ReplaceAll(entry.Name, "/", c.slash)
			must(again.Copy(&renamed))
		}
		must(errors.Join(again.Close(), os.WriteFile(repacked, packed.Bytes(), 0o600)))
		if r, err := verify.Path(repacked, verify.Options{}); (err == nil && r.OK) != c.ok {
			t.Errorf("%+v: %+v, %v", c, r, err)
		}
	}
	if r := check(file, witness.Witness()); Statuses(r) != "early:whole late:unwitnessed old:unsigned" {
		t.Errorf("with a witness that saw only the first: %+v", r)
	}

	for _, entry := range archive.File {
		name := filepath.Join(dir, entry.Name)
		data, err := os.ReadFile(name)
		if must(err); bytes.Contains(data, []byte("private")) || evidence.IsPolicyCopy(filepath.Base(name)) {
			t.Errorf("%s holds what was not to be exported", entry.Name)
		}
		for how, change := range map[string]func() error{
			"changed": func() error { return os.WriteFile(name, append([]byte(" "), data...), 0o600) },
			"removed": func() error { return os.Remove(name) },
			"copied":  func() error { return os.WriteFile(name+"2", data, 0o600) },
		} {
			if must(change()); check(dir).OK {
				t.Errorf("%s was %s, unnoticed", entry.Name, how)
			}
			must(errors.Join(os.RemoveAll(name+"2"), os.WriteFile(name, data, 0o600)))
		}
	}
	if must(os.RemoveAll(dir + "/sessions/late")); check(dir).OK {
		t.Error("a session was removed, unnoticed")
	}
}

func TestAReviewedStepNamesItsReviewersAndWhatTheySaw(t *testing.T) {
	must, store := Must(t), Open(t, t.TempDir(), nil)
	s := Begin(t, store, "a")
	recordAll(t, s, inputRecord(evidence.KindMouse, `{"type":"mousePressed"}`, func(i *evidence.Intent) {
		i.Verdict.Review = &policy.Review{
			Status: "approved", ReviewerID: new("treasury"), Failures: []policy.Objection{{Rule: "assert_compare", Reason: "Too much"}},
			Votes: []policy.Vote{{ReviewerID: "controller", Decision: "approve", Comment: "Order 7 covers it"}, {ReviewerID: "treasury", Decision: "approve"}},
		}
	}), inputRecord(evidence.KindMouse, `{"type":"mouseReleased"}`))
	s.Screenshot(1, evidence.Reviewed, []byte("picture"))
	must(s.Close())
	folder := NewFolder(store.Dir())
	defer folder.Close()
	session, err := folder.Session("acme", "a")
	must(err)
	session.Page(0, 1)
	step := session.Timeline[0]
	if got := fmt.Sprint(session.Reviewed, session.Rules, step.Reviewers(), step.Screenshots); got != "1 [assert_compare] [controller treasury] map[review:action-0001/review-screenshot.jpg]" {
		t.Error(got)
	}
	checked, err := folder.Verify("acme", "a")
	var page strings.Builder
	if must(errors.Join(err, folder.WriteReport(&page, []string{"a"}, checked))); !checked.OK || !strings.Contains(page.String(), "Order 7 covers it") {
		t.Errorf("%v\n%s", checked.Faults, &page)
	}
}

func TestATargetInAnIframeIsOutlinedAtThePointer(t *testing.T) {
	store := Open(t, t.TempDir(), nil)
	const release = `{"type":"mouseReleased","x":100,"y":200}`
	recordAll(t, Begin(t, store, "a"), inputRecord(evidence.KindMouse, release),
		inputRecord(evidence.KindMouse, release, func(i *evidence.Intent) { i.State.FrameURL = "https://pay.example/" }))
	s, err := NewFolder(store.Dir()).Session("", "a")
	if Must(t)(err); fmt.Sprint(*s.Timeline[0].Outline, *s.Timeline[1].Outline) != "{5 15 30 10} {88 188 24 24}" {
		t.Error(s.Timeline[0].Outline, s.Timeline[1].Outline)
	}
}

func TestAPlantedUnsignedSessionIsNotExported(t *testing.T) {
	store := Open(t, t.TempDir(), nil)
	Must(t)(os.CopyFS(store.Dir(), os.DirFS(olderFolder(t))))
	folder := NewFolder(store.Dir())
	defer folder.Close()
	if _, _, err := folder.Bundle("", "old"); !errors.Is(err, ErrUnvouched) {
		t.Error(err)
	}
}

func TestTheOutcomeAndTheLastStepSayWhatEndedTheSession(t *testing.T) {
	store := Open(t, t.TempDir(), nil)
	for i, c := range []struct {
		method  string
		verdict policy.Verdict
		want    string
	}{
		{"Statelock.endSession", policy.Block("key_revoked", "Ended"), "stopped\n[1] A revoked key ends"},
		{"Statelock.endSession", policy.Block("ended_by_reviewer", "Ended"), "stopped\n[1] A reviewer ends"},
		{"Statelock.cutOff", policy.Verdict{Allowed: true}, "cut_off\n[1] A limit or a fault ends"},
		// An agent's own commands of those names.
		{"Statelock.endSession", policy.Block("protocol", "Refused"), "blocked\n[1] Statelock.endSession"},
		{"Statelock.cutOff", policy.Block("protocol", "Refused"), "blocked\n[1] Statelock.cutOff"},
	} {
		s := Begin(t, store, fmt.Sprint(i))
		recordAll(t, s, evidence.Intent{Method: c.method, Kind: evidence.KindProtocol, Verdict: c.verdict})
		Must(t)(s.Close())
		if got := timeline(t, store.Dir(), fmt.Sprint(i)); !strings.HasPrefix(got, c.want) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
