package evidence

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/statelock/statelock/internal/evidence/signed"
	"github.com/statelock/statelock/internal/policy"
)

// The readers take a session's folder, which may be a running session's, or one of
// statelock-ai, which keeps no journal. They check no signature. Where a line or a
// record cannot be read they yield an error, and go on if the caller does.

var errBadLine = errors.New("the line cannot be read")

// maxHeader bounds the first line of a journal.
const maxHeader = 1 << 16

// ReadHeader returns whose a session is, and when it began. If the journal does not
// say, the first record does. It fails with fs.ErrNotExist if there is neither.
func ReadHeader(dir string) (Header, error) {
	header, journalErr := journalHeader(signed.Dir(dir))
	if journalErr == nil {
		return header, nil
	}
	for r, err := range Records(dir) {
		if err != nil {
			return Header{}, err
		}
		c := &r.Context
		return Header{Type: typeHeader, At: c.CapturedAt, SessionID: c.SessionID, AgentID: c.AgentID, TenantID: string(c.TenantID)}, nil
	}
	return Header{}, journalErr
}

func journalHeader(dir fs.FS) (header Header, err error) {
	journal, err := dir.Open(JournalFile)
	if err != nil {
		return header, err
	}
	defer journal.Close()
	line, _ := bufio.NewReader(io.LimitReader(journal, maxHeader)).ReadBytes('\n') // A part of a line does not parse.
	err = json.Unmarshal(line, &header, lenient)
	return header, err
}

// Entries yields a session's task, intents, outcomes and answers in order. Without a journal, it takes them from the records.
func Entries(dir string) iter.Seq2[*Entry, error] {
	if _, err := os.Stat(filepath.Join(dir, JournalFile)); !errors.Is(err, fs.ErrNotExist) {
		return journalEntries(dir)
	}
	return func(yield func(*Entry, error) bool) {
		for _, folder := range inSequence(dir, "action-*") {
			r, err := ReadRecord(filepath.Join(dir, folder, RecordFile))
			if err != nil && !yield(nil, err) || err == nil && !r.yieldEntries(yield) {
				return
			}
		}
	}
}

func journalEntries(dir string) iter.Seq2[*Entry, error] {
	return func(yield func(*Entry, error) bool) {
		var text *string
		for e, err := range jsonLines[Entry](dir, JournalFile) {
			switch {
			case err != nil:
			case e.Type != TypeIntent && e.Type != TypeOutcome && e.Type != TypeAnswer && e.Type != TypeTask:
				continue
			case e.Type == TypeIntent && e.Command == nil:
				e, err = nil, fmt.Errorf("%w: intent %d has no command", errBadLine, e.Sequence)
			case e.State != nil && e.State.SameText:
				e.State.Text, e.State.SameText = text, false
			case e.State != nil && e.State.Text != nil:
				text = e.State.Text
			}
			if !yield(e, err) {
				return
			}
		}
	}
}

// Records yields a session's records in order, one at a time, since each may hold a page's text.
func Records(dir string) iter.Seq2[*Record, error] {
	return func(yield func(*Record, error) bool) {
		for _, name := range inSequence(dir, "action-*/"+RecordFile) {
			if !yield(ReadRecord(filepath.Join(dir, name))) {
				return
			}
		}
	}
}

// inSequence puts action-9999 before action-10000.
func inSequence(dir, pattern string) []string {
	names, _ := fs.Glob(signed.Dir(dir), pattern) // The patterns are well formed.
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) })
	return names
}

// ReadRecord reads one context.json. A record that it returns has a Verdict.
func ReadRecord(file string) (*Record, error) {
	data, err := fs.ReadFile(signed.Dir(filepath.Dir(file)), filepath.Base(file))
	if err != nil {
		return nil, err
	}
	return parseRecord(file, data)
}

func parseRecord(file string, data []byte) (*Record, error) {
	r := new(Record)
	if err := json.Unmarshal(data, r, lenient); err != nil || r.Verdict == nil {
		return nil, fmt.Errorf("%s is not an action's record: %w", file, cmp.Or(err, errors.New("it has no verdict")))
	}
	return r, nil
}

// Requests yields the lines of a session's network log, if it has one.
func Requests(dir string) iter.Seq2[*RequestLine, error] {
	return jsonLines[RequestLine](dir, NetworkFile)
}

// PolicyCopies returns the copies of the policy files that were in force in a session.
func PolicyCopies(dir string) (files []policy.File, err error) {
	for n := 1; ; n++ {
		data, err := fs.ReadFile(signed.Dir(dir), policyCopy(n))
		if errors.Is(err, fs.ErrNotExist) {
			return files, nil
		} else if err != nil {
			return nil, err
		}
		files = append(files, policy.File{Name: filepath.Join(dir, policyCopy(n)), Data: data, Recorded: true})
	}
}

// jsonLines yields nothing of a missing file. It leaves out a last line without
// its newline, which is still being written or was cut off.
func jsonLines[T any](dir, name string) iter.Seq2[*T, error] {
	return func(yield func(*T, error) bool) {
		file, err := signed.Dir(dir).Open(name)
		if err != nil {
			if !errors.Is(err, fs.ErrNotExist) {
				yield(nil, err)
			}
			return
		}
		defer file.Close()
		reader := bufio.NewReaderSize(file, 64<<10)
		for number := 1; ; number++ {
			line, err := reader.ReadBytes('\n')
			if err != nil {
				if !errors.Is(err, io.EOF) {
					yield(nil, err)
				}
				return
			}
			value := new(T)
			if err = json.Unmarshal(line, value, lenient); err != nil {
				value, err = nil, fmt.Errorf("%s:%d: %w: %w", filepath.Join(dir, name), number, errBadLine, err)
			}
			if !yield(value, err) {
				return
			}
		}
	}
}
