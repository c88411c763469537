package evidence

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/tlog"
	"golang.org/x/sync/errgroup"

	"github.com/statelock/statelock/internal/evidence/signed"
)

// A Sink keeps a second copy of the evidence. The artifact folder is its spool,
// so a sink that is slow or down delays nothing and loses nothing.
type Sink interface {
	// Put stores size bytes under a slash-separated name, which is the file's place
	// in an artifact folder. It returns nil only once they are durable. It is called
	// concurrently, and again after a failure or a crash. The last Put of a name stands.
	Put(ctx context.Context, name string, data io.Reader, size int64) error
}

const concurrentPuts = 8

// A Spool feeds one sink, and remembers on disk how far it has come in each of the folder's logs.
type Spool struct {
	store *Store
	sink  Sink
	name  string
}

// Spool returns the spool of a sink. A new name gets all the evidence from the start.
func (s *Store) Spool(name string, sink Sink) *Spool { return &Spool{s, sink, name} }

func (p *Spool) cursorFile(head Head) string {
	return filepath.Join(p.store.dir, "spool", fmt.Sprintf("%s-%.16s.json", head.Name, signed.SumOf([]byte(p.name))))
}

// A cursor holds offsets in the server's log.
type cursor struct {
	Version int `json:"version"`
	// Sessions is how far the sessions are delivered, and Log how far the log itself is.
	Sessions int64 `json:"sessions"`
	Log      int64 `json:"log"`
}

// place starts again if the cursor is lost, which only repeats work.
func (p *Spool) place(head Head) (c cursor) {
	if data, err := os.ReadFile(p.cursorFile(head)); err != nil || json.Unmarshal(data, &c) != nil || c.Version != 1 {
		return cursor{Version: 1}
	}
	return c
}

func (p *Spool) save(head Head, c cursor) error {
	data, err := json.Marshal(c)
	if err = errors.Join(err, os.MkdirAll(filepath.Dir(p.cursorFile(head)), dirMode)); err != nil {
		return err
	}
	return signed.Replace(p.cursorFile(head), data)
}

// Deliver sends each session that has ended, and then the server's log up to
// head. Pass it to [Store.Follow].
func (p *Spool) Deliver(ctx context.Context, head Head) error {
	c := p.place(head)
	if c.Sessions > head.Length {
		return fmt.Errorf("the sink has more of the server's log than %s has: the log was rolled back", head.Dir)
	}
	running := map[string]bool{}
	err := head.entries(c.Log, func(e signed.Entry, next int64) error {
		switch e.Type {
		case signed.TypeStart:
			running[e.SessionID] = true
		case signed.TypeEnd:
			delete(running, e.SessionID)
		}
		if next <= c.Sessions || e.Type != signed.TypeEnd && e.Type != signed.TypeUnsigned || !ValidID(e.SessionID) {
			return nil
		}
		if err := p.putSession(ctx, e.SessionID); err != nil {
			return err
		}
		c.Sessions = next
		return p.save(head, c)
	})
	for id := range running {
		// An earlier key's session has no start that this one could sign.
		if err == nil && slices.Contains(head.Trust.Public, p.store.opts.Key.Public) {
			err = p.putStart(ctx, id)
		}
	}
	if err != nil || c.Log == head.Length {
		return err
	}
	if err := p.putLog(ctx, head, c.Log); err != nil {
		return err
	}
	return p.save(head, cursor{c.Version, head.Length, head.Length})
}

// entries visits the log's entries from an offset on, each with the offset of the next.
func (h Head) entries(offset int64, visit func(e signed.Entry, next int64) error) error {
	file, err := os.Open(filepath.Join(h.Dir, signed.LogFile))
	if err != nil {
		return err
	}
	defer file.Close()
	for lines := bufio.NewReader(io.NewSectionReader(file, offset, h.Length-offset)); offset < h.Length; {
		var e signed.Entry
		line, err := lines.ReadBytes('\n')
		if err == nil {
			err = json.Unmarshal(line, &e)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", file.Name(), err)
		}
		offset += int64(len(line))
		if err := visit(e, offset); err != nil {
			return err
		}
	}
	return nil
}

// putSession sends the log and the checkpoint last, so that they never name a file that the sink lacks.
func (p *Spool) putSession(ctx context.Context, id string) error {
	dir := path.Join(SessionsDir, id)
	last := []string{path.Join(dir, signed.LogFile), path.Join(dir, signed.CheckpointFile)}
	group, puts := errgroup.WithContext(ctx)
	group.SetLimit(concurrentPuts)
	err := fs.WalkDir(signed.Dir(p.store.dir), dir, func(name string, d fs.DirEntry, err error) error {
		if err == nil && d.Type().IsRegular() && name != last[0] && name != last[1] {
			group.Go(func() error { return p.putFile(puts, name) })
		}
		return errors.Join(ignoreMissing(err), puts.Err())
	})
	if failed := group.Wait(); failed != nil || err != nil {
		return cmp.Or(failed, err)
	}
	if err := p.putFile(ctx, last[0]); err != nil {
		return err
	}
	return p.putFile(ctx, last[1])
}

// ignoreMissing keeps a removed session from holding up those after it. The copy then fails verification.
func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (p *Spool) putFile(ctx context.Context, name string) error {
	file, err := os.Open(filepath.Join(p.store.dir, name))
	if err != nil {
		return ignoreMissing(err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return p.sink.Put(ctx, name, file, info.Size())
}

func (p *Spool) putBytes(ctx context.Context, name string, data []byte) error {
	return p.sink.Put(ctx, name, bytes.NewReader(data), int64(len(data)))
}

// putStart sends a running session's first entry, signed, so that the copy has every session that its server's log lists.
func (p *Spool) putStart(ctx context.Context, id string) error {
	file, err := os.Open(filepath.Join(p.store.sessionDir(id), signed.LogFile))
	if err != nil {
		return ignoreMissing(err)
	}
	defer file.Close()
	line, err := bufio.NewReader(file).ReadBytes('\n')
	if err != nil {
		return nil //nolint:nilerr // A damaged session must not hold up the others either.
	}
	key := p.store.opts.Key
	start, err := key.Sign(SessionOrigin(key.Name(), id), 1, tlog.RecordHash(line[:len(line)-1]))
	if err == nil {
		err = p.putBytes(ctx, path.Join(SessionsDir, id, signed.LogFile), line)
	}
	if err != nil {
		return err
	}
	return p.putBytes(ctx, path.Join(SessionsDir, id, signed.CheckpointFile), start.Note)
}

func (p *Spool) putLog(ctx context.Context, head Head, offset int64) error {
	dir := path.Join(ServersDir, head.Name)
	file, err := os.Open(filepath.Join(head.Dir, signed.LogFile))
	if err != nil {
		return err
	}
	defer file.Close()
	part := io.NewSectionReader(file, offset, head.Length-offset)
	if err := p.sink.Put(ctx, path.Join(dir, signed.PartName(offset)), part, part.Size()); err != nil {
		return err
	}
	if err := p.putBytes(ctx, path.Join(dir, signed.CheckpointFile), head.Note); err != nil {
		return err
	}
	cosigned, err := fs.Glob(signed.Dir(head.Dir), signed.CosignedPrefix+"*")
	for _, name := range cosigned {
		note, _ := signed.ReadNote(signed.Dir(head.Dir), name)
		// A witness may be ahead of what the sink has.
		if c, bad := head.Trust.Open(note); err == nil && bad == nil && c.Size <= head.Size && !strings.HasSuffix(name, signed.NextSuffix) {
			err = p.putBytes(ctx, path.Join(dir, name), note)
		}
	}
	return err
}
