package backtest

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
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/policy"
)

// A Record is what judging needs of an action's context.json.
type Record struct {
	Verdict     *Verdict       `json:"verdict"`
	PostVerdict *Verdict       `json:"post_verdict"`
	Review      jsontext.Value `json:"review"`
	Context     struct {
		AgentID    string         `json:"agent_id"`
		Sequence   int            `json:"sequence"`
		Method     string         `json:"method"`
		Kind       string         `json:"action_kind"`
		Params     jsontext.Value `json:"params"`
		At         time.Time      `json:"captured_at"`
		Remembered policy.Memory  `json:"remembered"`
		State      *State         `json:"browser_state"`
		PostState  *State         `json:"post_browser_state"`
	} `json:"context"`
}

// A Verdict is a stored decision.
type Verdict struct {
	Decision string `json:"decision"`
	Reason   string `json:"reason"`
	Rule     string `json:"rule"`
	PolicyID string `json:"policy_id"`
}

// A State is a stored page.
type State struct {
	URL    string `json:"url"`
	Target *struct {
		policy.Target
		FrameURL string `json:"frame_url"`
	} `json:"target_element"`
	Fields       map[string]string `json:"extracted_fields"`
	Text         *string           `json:"page_text"`
	Truncated    bool              `json:"page_text_truncated"`
	Unread       []string          `json:"page_text_unread"`
	CaptureError string            `json:"capture_error"`
}

// A Request is one line of network.jsonl.
type Request struct {
	Verdict
	At       time.Time `json:"recorded_at"`
	Method   string    `json:"method"`
	URL      string    `json:"url"`
	Sequence int       `json:"sequence"`
	// Fields holds what request rules read, with nil for what was missing.
	Fields map[string]*string `json:"fields"`
}

// Redaction can make two names equal.
var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// Records yields a session's actions in order, one at a time, since each may hold a page's text.
func Records(dir string) iter.Seq2[*Record, error] {
	return func(yield func(*Record, error) bool) {
		files, _ := fs.Glob(os.DirFS(dir), "action-*/"+evidence.RecordFile) // The pattern is well formed.
		slices.SortFunc(files, func(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) })
		for _, name := range files {
			if !yield(ReadRecord(filepath.Join(dir, name))) {
				return
			}
		}
	}
}

// ReadRecord reads one context.json.
func ReadRecord(file string) (*Record, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	r := &Record{}
	if err := json.Unmarshal(data, r, lenient); err != nil || r.Verdict == nil {
		return nil, fmt.Errorf("%s is not an action's record: %w", file, cmp.Or(err, errors.New("it has no verdict")))
	}
	return r, nil
}

// Requests reads a session's network log.
func Requests(dir string) (all []Request, err error) {
	name := filepath.Join(dir, evidence.NetworkFile)
	file, err := os.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	for lines := bufio.NewReader(file); ; {
		// A last line without its newline is still being written, or was cut off by a crash.
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return all, nil
		}
		var r Request
		if err := cmp.Or(err, json.Unmarshal(line, &r, lenient)); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", name, len(all)+1, err)
		}
		all = append(all, r)
	}
}

// PolicyFiles returns the copies of the policy files that were in force in a session.
func PolicyFiles(dir string) (files []policy.File, err error) {
	for n := 1; ; n++ {
		name := filepath.Join(dir, fmt.Sprintf("policy-%d.yaml", n))
		data, err := os.ReadFile(name)
		if errors.Is(err, fs.ErrNotExist) {
			return files, nil
		} else if err != nil {
			return nil, err
		}
		files = append(files, policy.File{Name: name, Data: data})
	}
}

func (r *Record) reviewed() bool { return r.Review.Kind() == '{' }

// AgentOf returns the agent of a session, or "" if the session never began its records.
func AgentOf(dir string) (string, error) {
	var header struct {
		AgentID string `json:"agent_id"`
	}
	if journal, err := os.Open(filepath.Join(dir, evidence.JournalFile)); err == nil {
		defer journal.Close()
		err := json.UnmarshalDecode(jsontext.NewDecoder(journal), &header)
		return header.AgentID, err
	}
	// statelock-ai keeps no journal.
	for record, err := range Records(dir) {
		if err != nil {
			return "", err
		}
		return record.Context.AgentID, nil
	}
	return "", nil
}
