package evidence

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

func copyOfSample(t *testing.T) string {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata/sample")))
	return dir
}

// listed names each value, and has "?" for an error.
func listed[T any](values iter.Seq2[*T, error], name func(*T) string) string {
	var names []string
	for value, err := range values {
		if err != nil {
			names = append(names, "?")
		} else {
			names = append(names, name(value))
		}
	}
	return strings.Join(names, " ")
}

func entryName(e *Entry) string { return fmt.Sprint(e.Type, e.Sequence) }

func TestWhatIsReadWritesTheSameBytes(t *testing.T) {
	const dir = "testdata/sample"
	var network []byte
	for r, err := range Requests(dir) {
		must(t, err)
		line, err := marshalLine(r)
		must(t, err)
		network = append(network, line...)
	}
	if !bytes.Equal(network, read(t, dir, NetworkFile)) {
		t.Errorf("the network log became %s", network)
	}
	for _, sequence := range []int{1, 2} {
		r, err := ReadRecord(filepath.Join(dir, ActionDir(sequence), RecordFile))
		must(t, err)
		data, err := json.Marshal(r, indented)
		if must(t, err); !bytes.Equal(append(data, '\n'), read(t, dir, ActionDir(sequence), RecordFile)) {
			t.Errorf("record %d became %s", sequence, data)
		}
	}
}

func TestRecordsGiveTheEntriesOfAMissingJournal(t *testing.T) {
	dir := copyOfSample(t)
	entries := func() map[string]string {
		byName := map[string]string{}
		for e, err := range Entries(dir) {
			must(t, err)
			delete(e.Verdict.Evidence, "context") // Only a record has this summary.
			if string(e.Verdict.Review) == "null" {
				e.Verdict.Review = nil
			}
			if string(e.State.Viewport) == "null" {
				e.State.Viewport = nil
			}
			line, err := marshalLine(e)
			must(t, err)
			byName[entryName(e)] = string(line)
		}
		return byName
	}
	journaled := entries()
	must(t, os.Remove(filepath.Join(dir, JournalFile)))
	recorded := entries()
	for _, name := range []string{"intent1", "outcome1", "intent2"} {
		// The journal holds this text once, and refers to it twice.
		if recorded[name] != journaled[name] || !strings.Contains(journaled[name], `"page_text":"Invoice for [REDACTED]"`) {
			t.Errorf("the journal has %s\nthe records have %s", journaled[name], recorded[name])
		}
	}
	header, err := ReadHeader(dir)
	if must(t, err); (Identity{header.SessionID, header.AgentID, header.TenantID}) != identity {
		t.Errorf("%+v", header)
	}
}

func TestReadersGoOnPastDamage(t *testing.T) {
	dir := copyOfSample(t)
	write := func(name, text string) {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), dirMode))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), fileMode))
	}
	check := func(got, want string) {
		t.Helper()
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	write(JournalFile, string(read(t, dir, JournalFile))+`no JSON
{"type":"intent","sequence":3}
{"type":"of a later version"}
{"type":"outcome","sequence":2}
{"type":"outcome","sequence":`)
	check(listed(Entries(dir), entryName), "intent1 intent2 outcome1 ? ? outcome2")

	write(NetworkFile, "[]\n"+string(read(t, dir, NetworkFile))+`{"method":"PUT"}`)
	check(listed(Requests(dir), func(r *RequestLine) string { return r.Method }), "? POST GET")

	write("action-0003/screenshot.jpg", "")
	write("action-9999/context.json", "{}")
	write("action-10000/context.json", `{"verdict":{},"context":{"sequence":10000}}`)
	check(listed(Records(dir), func(r *Record) string { return fmt.Sprint(r.Context.Sequence) }), "1 2 ? 10000")
	must(t, os.Remove(filepath.Join(dir, JournalFile)))
	check(listed(Entries(dir), entryName), "intent1 outcome1 intent2 ? ? intent10000")

	if _, err := ReadHeader(t.TempDir()); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("an empty folder: %v", err)
	}
}

func TestAMemberOfAnotherTypeHidesNoOther(t *testing.T) {
	if p := ReadParams(jsontext.Value(`{"size":"large","url":1,"type":"mouseReleased","x":3}`)); p.Type != "mouseReleased" || p.X != 3 {
		t.Errorf("%+v", p)
	}
}
