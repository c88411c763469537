package audit

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/evidence/signed"
	"github.com/statelock/statelock/internal/store"
)

// summariesAtOnce is how many one transaction stores.
const summariesAtOnce = 100

// An indexer keeps the database's summaries in step with the logs in this replica's folder. It takes
// everything from the evidence, so a new session, an old folder and an empty database are one case.
type indexer struct {
	evidence *evidence.Store
	own      *Folder
	db       *store.Store
	log      *slog.Logger
	// place is this host and folder.
	place string

	// writing is held from reading a session until its summary is stored, so that no older one comes after. It guards sizes.
	writing sync.Mutex
	// sizes holds how much each running session had recorded at its last summary.
	sizes map[string]int64

	// stuck holds, by a log's folder, the state in which it could not be followed, so that it is not read again and again.
	stuck sync.Map
}

// A source reads the sessions of a folder or of the bucket.
type source struct {
	*Folder
	summarize func(context.Context, listing) (Summary, error)
}

func (x *indexer) local() source {
	return source{x.own, func(_ context.Context, l listing) (Summary, error) { return x.own.read(l).Summary, nil }}
}

// serve takes on the logs in the folder that no other replica has, and returns all that this one has, its own first.
func (x *indexer) serve(ctx context.Context) (served []store.Log, err error) {
	// The database is read before the folder, so that it cannot be ahead of a log that is whole.
	known, err := x.db.Logs(ctx)
	if err != nil {
		return nil, err
	}
	// The summaries go on, as on a full disk.
	if err := x.namePeers(ctx, known); err != nil && ctx.Err() == nil {
		x.log.Error("cannot sign which replicas there are; it will be tried again", "error", err)
	}
	names, err := evidence.ServerNames(signed.Dir(x.own.dir))
	for _, name := range names {
		l, writes := store.Log{Name: name}, name == x.evidence.LogName()
		if i := slices.IndexFunc(known, func(k store.Log) bool { return k.Name == name }); i >= 0 {
			l = known[i]
		}
		mine := l.Holder.ID == x.db.ID()
		if !mine && (writes || l.Holder.ID == "") {
			if mine, err = x.db.Serve(ctx, name, x.place, writes); err == nil && mine {
				err = x.db.Regained(ctx, name, store.ItsFolder)
			}
			if err != nil {
				return nil, err
			}
		}
		if mine && writes {
			served = slices.Insert(served, 0, l)
		} else if mine {
			served = append(served, l)
		}
	}
	return served, err
}

// namePeers signs which logs other folders have, so that evidence which lacks one shows that.
func (x *indexer) namePeers(ctx context.Context, known []store.Log) error {
	var peers []string
	for _, l := range known {
		if (l.Place != x.place || l.Holder.ID != "") && !x.evidence.HasNamed(l.Name) && !exists(x.own.serverDir(l.Name)) {
			peers = append(peers, l.Name)
		}
	}
	if peers == nil {
		return nil
	}
	losses, err := x.db.Losses(ctx)
	if err != nil {
		return err
	}
	return x.evidence.NameLogs(nil, slices.DeleteFunc(peers, func(name string) bool {
		return slices.ContainsFunc(losses, func(l store.Loss) bool { return l.Log == name && l.Signed && !l.IsRollback() })
	}))
}

// pass brings the summaries up to date, but for those of running sessions.
func (x *indexer) pass(ctx context.Context) error {
	logs, err := x.serve(ctx)
	followed := map[string]bool{}
	for i := 0; i < len(logs) && err == nil; i++ {
		followed[logs[i].Name], err = x.follow(ctx, x.local(), logs[i])
	}
	if err != nil {
		return err
	}
	rows, err := x.db.Unfinished(ctx, "")
	for i := 0; i < len(rows) && err == nil; i++ {
		row := rows[i]
		switch dir := x.own.sessionDir(row.ID); {
		case row.Outcome == Running && signed.InUse(dir):
		case row.Entry >= 0 || row.JSON != "" || exists(dir) || !followed[row.Log] && row.Outcome != Running:
			err = x.summarizeAgain(ctx, row.ID)
		case row.Outcome != Running || time.Since(row.StartedAt) > store.Lease:
			// Its server died between claiming the id and beginning the evidence, so nothing happened in it.
			err = x.db.ForgetSession(ctx, row.ID)
		}
	}
	return err
}

// check returns a log's checkpoint if the log is whole and has grown from what the database has seen. It notes a rollback.
func (x *indexer) check(ctx context.Context, f *Folder, l store.Log) (head signed.Checkpoint, ok bool, err error) {
	dir := f.serverDir(l.Name)
	note, _ := signed.ReadNote(dir, signed.CheckpointFile)
	state := string(note) + l.Checkpoint
	if was, _ := x.stuck.Load(dir); was == state {
		return head, false, nil
	}
	prover := f.provers.Of(string(dir))
	head, trust, err := signed.OwnCheckpoint(dir)
	if err == nil {
		ok, err = prover.Holds(head)
	}
	if !ok {
		x.log.Error("a server's log is damaged, so its sessions are not summarized; run `statelock verify`", "log", l.Name, "error", err)
		x.stuck.Store(dir, state)
		return head, false, nil
	}
	seen, unsigned := trust.Open([]byte(l.Checkpoint))
	if unsigned == nil && seen.Size > head.Size {
		ok = false
	} else if unsigned == nil {
		if ok, err = prover.Holds(seen); err != nil {
			return head, false, err
		}
	}
	if ok {
		x.stuck.Delete(dir)
		return head, true, nil
	}
	detail := fmt.Sprintf("it no longer has all of the %d entries that the database has seen", seen.Size)
	if f == x.own {
		err = x.evidence.NoteRollback(l.Name, detail)
	}
	if err = errors.Join(err, x.db.AddLoss(ctx, store.Loss{Log: l.Name, Source: store.TheDatabase, Detail: detail})); err == nil {
		err = x.findMissing(ctx, l.Name)
	}
	if err == nil {
		x.stuck.Store(dir, state)
	}
	return head, false, err
}

// follow summarizes the sessions that a log has news of, and reports whether it could.
func (x *indexer) follow(ctx context.Context, from source, l store.Log) (bool, error) {
	dir := from.serverDir(l.Name)
	if note, _ := signed.ReadNote(dir, signed.CheckpointFile); l.Summarized > 0 && bytes.Equal(note, []byte(l.Checkpoint)) {
		return true, nil
	}
	head, ok, err := x.check(ctx, from.Folder, l)
	if !ok {
		return false, err
	}
	news := map[string]*listing{}
	err = from.provers.Of(string(dir)).Read(l.Summarized, head.Size, func(index int64, line []byte) {
		var e signed.Entry
		if json.Unmarshal(line, &e) == nil && evidence.ValidID(e.SessionID) {
			news[e.SessionID] = cmp.Or(news[e.SessionID], &listing{})
			news[e.SessionID].note(l.Name, index, e, nil)
		}
	})
	if err != nil {
		return false, err
	}
	again := l.Summarized == 0 && l.Revision > 0
	// People look for the latest first.
	latest := slices.SortedFunc(maps.Values(news), func(a, b *listing) int { return cmp.Compare(b.index, a.index) })
	for batch := range slices.Chunk(latest, summariesAtOnce) {
		if err := x.put(ctx, from, batch, again); err != nil {
			return false, err
		}
	}
	if again && from.Folder == x.own {
		if err := x.findMissing(ctx, l.Name); err != nil {
			return false, err
		}
	}
	return true, x.db.Advance(ctx, l, head.Size, head.Note)
}

// put leaves a summary that is already of the session's last entry, unless all are to be made again.
func (x *indexer) put(ctx context.Context, from source, news []*listing, again bool) error {
	// A download must not hold up the end of a session here.
	if from.Folder == x.own {
		x.writing.Lock()
		defer x.writing.Unlock()
	}
	var rows []store.Summary
	for _, l := range news {
		row, err := x.db.Summary(ctx, l.ID)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		} else if !again && row.Final && row.Log == l.server && row.Entry == l.index {
			continue // A run that was stopped got this far.
		}
		if l.StartedAt.IsZero() && exists(from.sessionDir(l.ID)) && row.JSON == "" {
			l.Header = readHeader(from.sessionDir(l.ID), l.ID)
		} else if l.StartedAt.IsZero() {
			l.Header = Header{l.ID, row.AgentID, row.TenantID, row.StartedAt}
		}
		// The removal of an earlier key's session is in another log, which may have been read first.
		if row.Outcome == Removed && row.Log != l.server && !exists(from.sessionDir(l.ID)) {
			l.removed, l.server, l.index = true, row.Log, row.Entry
		}
		s := Summary{Header: l.Header, Outcome: Removed}
		if !l.removed {
			if s, err = from.summarize(ctx, *l); err != nil {
				return err
			}
		}
		rows = append(rows, s.row(l.server, l.index))
	}
	return x.db.PutSummaries(ctx, rows...)
}

// summarizeAgain makes the summary of a session in the folder anew, unless it still runs and has recorded nothing since.
func (x *indexer) summarizeAgain(ctx context.Context, id string) error {
	x.writing.Lock()
	defer x.writing.Unlock()
	row, err := x.db.Summary(ctx, id)
	if err != nil {
		return err
	}
	var size int64
	for _, name := range []string{evidence.JournalFile, evidence.NetworkFile} {
		if info, err := os.Stat(filepath.Join(string(x.own.sessionDir(id)), name)); err == nil {
			size += info.Size()
		}
	}
	if row.Outcome == Running && x.sizes[id] == size && signed.InUse(x.own.sessionDir(id)) {
		return nil
	}
	s := x.own.read(listingOf(row)).Summary
	if err := x.db.PutSummaries(ctx, s.row(row.Log, row.Entry)); err != nil {
		return err
	}
	x.sizes[id] = size
	return nil
}

// refresh brings the summaries of running sessions up to date. It reads their whole journals, so it is done only when someone asks.
func (x *indexer) refresh(ctx context.Context) error {
	rows, err := x.db.Unfinished(ctx, Running)
	running := map[string]bool{}
	for i := 0; i < len(rows) && err == nil; i++ {
		if running[rows[i].ID] = true; exists(x.own.sessionDir(rows[i].ID)) {
			err = x.summarizeAgain(ctx, rows[i].ID)
		}
	}
	x.writing.Lock()
	defer x.writing.Unlock()
	maps.DeleteFunc(x.sizes, func(id string, _ int64) bool { return !running[id] })
	return err
}

// checkPresence corrects the summary of a session whose folder has gone, or is back.
func (x *indexer) checkPresence(ctx context.Context, row store.Summary) error {
	if row.Outcome == Removed || row.Outcome == Running || exists(x.own.sessionDir(row.ID)) != (row.Outcome == Missing) {
		return nil
	}
	return x.summarizeAgain(ctx, row.ID)
}

// findMissing is checkPresence for all of a log's sessions.
func (x *indexer) findMissing(ctx context.Context, log string) error {
	for after := ""; ; {
		rows, err := x.db.SummariesOfLog(ctx, log, after)
		for i := 0; i < len(rows) && err == nil; i++ {
			after, err = rows[i].ID, x.checkPresence(ctx, rows[i])
		}
		if err != nil || len(rows) == 0 {
			return err
		}
	}
}
