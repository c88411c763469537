package evidence

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime/debug"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A writer makes the files that no action waits for: the action folders and
// latest.json. One goroutine uses it.
type writer struct {
	store  *Store
	id     Identity
	dir    string
	sealer *sealer
	// early holds screenshots until their intent comes, so that no action
	// folder is without a record.
	early      map[int][]job
	earlyBytes int
	newest     int
	// panicked is set once it is unknown which lines the sealer was told of. The rest is left to Recover.
	panicked error
}

var errPanic = errors.New("cannot write evidence: panic")

// caught runs work of a session's own goroutines, where a panic would end the server.
func caught(work func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("%w: %v\n%s", errPanic, value, debug.Stack())
		}
	}()
	return work()
}

// write does a batch of jobs.
func (w *writer) write(batch []job) error {
	if w.panicked != nil {
		return w.panicked
	}
	err := caught(func() error { return w.writeFiles(batch) })
	if errors.Is(err, errPanic) {
		w.panicked = err
	}
	return err
}

// writeFiles writes each record that the jobs touch once.
func (w *writer) writeFiles(batch []job) error {
	var requests []byte
	var order []int
	byAction := map[int][]job{}
	for _, j := range batch {
		if j.request != nil {
			requests = append(requests, j.request...)
			continue
		}
		w.sealer.appended(JournalFile, j.line)
		if j.entry != nil && j.entry.Type != TypeIntent && j.entry.Type != TypeOutcome {
			continue
		}
		if byAction[j.sequence] == nil {
			order = append(order, j.sequence)
		}
		byAction[j.sequence] = append(byAction[j.sequence], j)
	}
	if requests != nil {
		w.sealer.appended(NetworkFile, requests)
		w.announceRequests(requests)
	}
	var err error
	for _, sequence := range order {
		if failed := w.update(sequence, byAction[sequence]); err == nil {
			err = failed
		}
	}
	return err
}

// update applies jobs to one action's folder.
func (w *writer) update(sequence int, jobs []job) error {
	dir := ActionDir(sequence)
	file := path.Join(dir, RecordFile)
	var rec *Record
	var outcome *Entry
	for _, j := range jobs {
		switch {
		case j.entry == nil:
			w.early[sequence] = append(w.early[sequence], j)
			w.earlyBytes += len(j.jpeg)
		case j.entry.Type == TypeIntent:
			rec = newRecord(w.id, j.entry)
		default:
			outcome = j.entry
		}
	}

	var err error
	if rec != nil {
		err = os.Mkdir(filepath.Join(w.dir, dir), dirMode)
	} else {
		// Reading it back keeps a long session's records out of memory.
		rec, err = w.readRecord(file)
		if errors.Is(err, fs.ErrNotExist) && outcome == nil {
			return nil
		}
	}
	if err != nil {
		return err
	}

	if outcome != nil {
		rec.finish(outcome)
	}
	shots := w.early[sequence]
	delete(w.early, sequence)
	for _, j := range shots {
		w.earlyBytes -= len(j.jpeg)
		// A picture may already have been looked at, so the first one stands.
		if rec.attach(j.shot) {
			err = errors.Join(err, w.sealer.put(path.Join(dir, j.shot.file()), j.jpeg))
		}
	}
	if err != nil {
		return err
	}
	if err := rec.summarize(); err != nil {
		return err
	}
	data, err := json.Marshal(rec, indented)
	if err != nil {
		return err
	}
	if err := w.sealer.put(file, append(data, '\n')); err != nil {
		return err
	}
	w.announceAction(jobs, data)
	if !w.store.opts.Debug || sequence < w.newest {
		return nil
	}
	w.newest = sequence
	return w.writeLatest(rec)
}

func (w *writer) writeLatest(rec *Record) error {
	w.store.latestMu.Lock()
	defer w.store.latestMu.Unlock()
	return writeJSON(filepath.Join(w.store.dir, "latest.json"), struct {
		SessionID     string     `json:"session_id"`
		Sequence      int        `json:"sequence"`
		ActionDir     string     `json:"action_dir"`
		Screenshots   []string   `json:"screenshots"`
		Violation     *Violation `json:"policy_violation"`
		PostViolation *Violation `json:"post_policy_violation"`
	}{
		w.id.SessionID, rec.Context.Sequence, path.Join("sessions", w.id.SessionID, ActionDir(rec.Context.Sequence)),
		rec.screenshots(), rec.Violation, rec.PostViolation,
	})
}

var indented = json.JoinOptions(lenient, jsontext.WithIndent("  "))

func writeJSON(file string, v any) error {
	data, err := json.Marshal(v, indented)
	if err != nil {
		return err
	}
	return replaceFile(file, append(data, '\n'))
}

func (w *writer) readRecord(file string) (*Record, error) {
	data, err := w.sealer.read(file)
	if err != nil {
		return nil, err
	}
	return parseRecord(file, data)
}
