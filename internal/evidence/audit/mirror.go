package audit

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/singleflight"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/evidence/signed"
)

// A Bucket holds what the replicas' sinks have delivered, under the names that it has in an artifact folder.
type Bucket interface {
	// List returns the size of each object whose name starts with prefix. Unless deep
	// is set, all that is within a further folder is one name, which ends with a slash.
	List(ctx context.Context, prefix string, deep bool) (map[string]int64, error)
	// Get returns fs.ErrNotExist if there is no such object.
	Get(ctx context.Context, name string, w io.Writer) error
}

const (
	concurrentGets = 16
	// copyTime ends a download that hangs.
	copyTime = 10 * time.Minute
	// keepTime is how long a session's copy outlasts its last use.
	keepTime = 15 * time.Minute
)

// A mirror is a folder with a copy of those of the bucket's logs and sessions that have been asked for.
type mirror struct {
	*Folder
	bucket Bucket
	// flights lets the requests that need one download share it.
	flights singleflight.Group
	// copied holds a *logCopy, which says how far it has come, by each log's name. Only that log's flight uses it.
	copied sync.Map
	// kept holds the *time.Timer that removes each session's copy, by its id.
	kept sync.Map
}

type logCopy struct{ bytes, entries int64 }

// share runs a download, or joins it. It goes on when ctx ends, so a long one is done by a later request.
func (m *mirror) share(ctx context.Context, name string, download func(context.Context) error) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case result := <-m.flights.DoChan(name, func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), copyTime)
		defer cancel()
		return nil, download(ctx)
	}):
		return result.Err
	}
}

// update brings the copy of a log up to date.
func (m *mirror) update(ctx context.Context, log string) error {
	c, _ := m.copied.LoadOrStore(log, &logCopy{})
	return m.share(ctx, log, func(ctx context.Context) error { return m.copyLog(ctx, log, c.(*logCopy)) })
}

// checkpoint returns a log's, unchecked, and the number of its entries.
func (m *mirror) checkpoint(ctx context.Context, log string) (note []byte, size int64, err error) {
	var checkpoint bytes.Buffer
	err = m.bucket.Get(ctx, path.Join(evidence.ServersDir, log, signed.CheckpointFile), &checkpoint)
	return checkpoint.Bytes(), entriesOf(checkpoint.Bytes()), err
}

// entriesOf reads a checkpoint's second line.
func entriesOf(note []byte) (size int64) {
	_, rest, _ := strings.Cut(string(note), "\n")
	_, _ = fmt.Sscan(rest, &size)
	return size
}

// copyLog reads in the opposite order to the sink's, so that no note is ahead of what it covers.
// It writes in a server's order, since the copy is being read. Reporting a damaged log is left to verification.
func (m *mirror) copyLog(ctx context.Context, log string, c *logCopy) error {
	dir := path.Join(evidence.ServersDir, log) + "/"
	cosigned, err := m.bucket.List(ctx, dir+signed.CosignedPrefix, false)
	if err != nil {
		return err
	}
	names := slices.Collect(maps.Keys(cosigned))
	notes, err := m.getAll(ctx, names)
	if err != nil {
		return err
	}
	checkpoint, size, err := m.checkpoint(ctx, log)
	if err != nil {
		return ignoreMissing(err) // Its first delivery is under way.
	}
	local := filepath.Join(m.dir, dir)
	if !exists(signed.Dir(local)) {
		*c = logCopy{} // The folder is cleared when the log that it was made for is retired.
	}
	if size > c.entries {
		tail, err := m.tail(ctx, dir, c.bytes)
		if err != nil {
			return err
		} else if err := c.extend(local, tail, size, checkpoint); err != nil {
			return err
		}
	}
	for i, name := range names {
		if old, _ := signed.ReadNote(signed.Dir(m.dir), name); c.entries > 0 && !bytes.Equal(old, notes[i]) {
			err = errors.Join(err, signed.Replace(filepath.Join(local, path.Base(name)), notes[i]))
		}
	}
	return err
}

// tail joins a log's parts from an offset on. A part that was sent again may have grown.
func (m *mirror) tail(ctx context.Context, dir string, from int64) ([]byte, error) {
	sizes, err := m.bucket.List(ctx, dir+signed.LogFile, false)
	if err != nil {
		return nil, err
	}
	start := func(name string) int64 {
		offset, _ := strconv.ParseInt(strings.TrimPrefix(name, dir+signed.LogFile+"."), 10, 64) // The first has no number.
		return offset
	}
	maps.DeleteFunc(sizes, func(name string, size int64) bool {
		return name != dir+signed.PartName(start(name)) || start(name)+size <= from
	})
	names := slices.SortedFunc(maps.Keys(sizes), func(a, b string) int { return cmp.Compare(start(a), start(b)) })
	parts, err := m.getAll(ctx, names)
	var tail []byte
	for i, part := range parts {
		if have := from + int64(len(tail)) - start(names[i]); have >= 0 && have < int64(len(part)) {
			tail = append(tail, part[have:]...)
		}
	}
	return tail, err
}

// extend adds the entries of tail that a checkpoint of a size covers.
func (c *logCopy) extend(dir string, tail []byte, size int64, checkpoint []byte) error {
	next := *c
	for line := range bytes.Lines(tail) {
		if next.entries < size {
			next = logCopy{next.bytes + int64(len(line)), next.entries + 1}
		}
	}
	note := filepath.Join(dir, signed.CheckpointFile)
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(note+signed.NextSuffix, checkpoint, 0o600)); err != nil {
		return err
	}
	file, err := os.OpenFile(filepath.Join(dir, signed.LogFile), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(tail[:next.bytes-c.bytes], c.bytes)
	if err = errors.Join(err, file.Close()); err == nil {
		err = signed.Promote(note)
	}
	if err == nil {
		*c = next
	}
	return err
}

func (m *mirror) getAll(ctx context.Context, names []string) ([][]byte, error) {
	contents := make([][]byte, len(names))
	return contents, each(ctx, names, func(ctx context.Context, i int) error {
		var content bytes.Buffer
		err := m.bucket.Get(ctx, names[i], &content)
		contents[i] = content.Bytes()
		return err
	})
}

func each(ctx context.Context, names []string, get func(context.Context, int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrentGets)
	for i := range names {
		group.Go(func() error { return get(ctx, i) })
	}
	return group.Wait()
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// download gives use a folder with those of a session's files that the bucket has, and then removes it.
func (m *mirror) download(ctx context.Context, id string, names []string, use func(dir string) error) error {
	if err := os.MkdirAll(m.dir, 0o700); err != nil {
		return err
	}
	dir, err := os.MkdirTemp(m.dir, "download-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	err = each(ctx, names, func(ctx context.Context, i int) error {
		if !fs.ValidPath(names[i]) {
			return nil
		}
		local := filepath.Join(dir, names[i])
		if err := os.MkdirAll(filepath.Dir(local), 0o700); err != nil {
			return err
		}
		file, err := os.Create(local)
		if err != nil {
			return err
		}
		if err = errors.Join(m.bucket.Get(ctx, path.Join(evidence.SessionsDir, id, names[i]), file), file.Close()); errors.Is(err, fs.ErrNotExist) {
			return os.Remove(local)
		}
		return err
	})
	if err != nil {
		return err
	}
	return use(dir)
}

// summarize reads a session without its screenshots.
func (m *mirror) summarize(ctx context.Context, l listing) (Summary, error) {
	s := Summary{Header: l.Header, Outcome: Missing}
	err := m.download(ctx, l.ID, []string{signed.LogFile, evidence.JournalFile, evidence.NetworkFile}, func(dir string) error {
		if !evidence.Unsigned(signed.Dir(dir)) {
			s = readSession(signed.Dir(dir), l.Header).Summary
			// The bucket has only the start of a session that has not ended.
			_, err := os.Stat(filepath.Join(dir, evidence.JournalFile))
			s.Elsewhere = err != nil
		}
		return nil
	})
	return s, err
}

// keep has all of a session in the folder for a while, unless retention has removed it.
func (m *mirror) keep(ctx context.Context, l listing) error {
	local, prefix := string(m.sessionDir(l.ID)), path.Join(evidence.SessionsDir, l.ID)+"/"
	return m.share(ctx, prefix, func(ctx context.Context) error {
		if l.removed {
			return os.RemoveAll(local)
		} else if timer, ok := m.kept.LoadAndDelete(l.ID); !ok || !timer.(*time.Timer).Stop() || !exists(signed.Dir(local)) {
			sizes, err := m.bucket.List(ctx, prefix, true)
			if err != nil || len(sizes) == 0 {
				return err
			}
			var names []string
			for name := range sizes {
				names = append(names, strings.TrimPrefix(name, prefix))
			}
			err = m.download(ctx, l.ID, names, func(dir string) error {
				return errors.Join(os.MkdirAll(filepath.Dir(local), 0o700), os.RemoveAll(local), os.Rename(dir, local))
			})
			if err != nil {
				return err
			}
		}
		m.kept.Store(l.ID, time.AfterFunc(keepTime, func() {
			m.kept.Delete(l.ID)
			_ = os.RemoveAll(local) // The next start removes what stays.
		}))
		return nil
	})
}
