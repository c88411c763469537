package verify

import (
	"bufio"
	"crypto/sha256"
	"errors"
	"hash"
	"hash/maphash"
	"io"
	"io/fs"
	"maps"
	"path"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/statelock/statelock/internal/evidence"
	"github.com/statelock/statelock/internal/evidence/signed"
)

const (
	// window is how many entries are held at a time.
	window = 512
	// maxWrong bounds the memory that a folder with every file changed can take.
	maxWrong = 10_000
)

// contents compares a folder with the entries of its log, as they stream by.
type contents struct {
	dir    fs.FS
	counts *Progress

	// waiting holds files that are yet to be read.
	waiting []signed.Entry
	// wrong holds the files that differ from their entries, until a newer version is signed.
	wrong    map[string]*signed.Fault
	overflow bool
	// known holds a hash of each signed file's name: all that grows with a session.
	known    map[uint64]struct{}
	seed     maphash.Seed
	journals map[string]*journal
	hasher   *hasher
	// skip holds the folders that have logs of their own.
	skip map[string]bool
}

// A journal is a file that is signed line by line.
type journal struct {
	file   fs.File
	reader *bufio.Reader
	lines  int64
	fault  *signed.Fault
}

func newContents(dir fs.FS, counts *Progress) *contents {
	return &contents{
		dir: dir, counts: counts, wrong: map[string]*signed.Fault{}, known: map[uint64]struct{}{},
		seed: maphash.MakeSeed(), journals: map[string]*journal{}, hasher: newHasher(),
	}
}

func (c *contents) close() {
	for _, j := range c.journals {
		if j.file != nil {
			j.file.Close()
		}
	}
}

func (c *contents) know(name string) { c.known[maphash.String(c.seed, name)] = struct{}{} }

func (c *contents) line(e signed.Entry) {
	j := c.journals[e.File]
	if j == nil {
		if len(c.journals) == maxFaults {
			c.overflow = true
			return
		}
		j = &journal{}
		c.journals[e.File] = j
		c.know(e.File)
		c.counts.Files.Add(1)
		var err error
		if j.file, err = c.dir.Open(e.File); err != nil {
			j.fault = signed.Unreadable(e.File, err)
		}
		j.reader = bufio.NewReaderSize(j.file, 64<<10)
	}
	if j.fault != nil || e.Bytes == 0 {
		return
	}
	j.lines++
	switch sum, size, err := c.hasher.sum(j.reader, e.Bytes); {
	case err != nil:
		j.fault = signed.Unreadable(e.File, err)
	case size == 0:
		j.fault = &signed.Fault{File: e.File, Line: j.lines, Problem: "the file ends here, but more was signed"}
	case sum != e.SHA256:
		j.fault = &signed.Fault{File: e.File, Line: j.lines, Problem: "it is not the line that was signed"}
	}
	c.counts.Bytes.Add(e.Bytes)
}

func (c *contents) file(e signed.Entry) {
	c.know(e.File)
	if c.waiting = append(c.waiting, e); len(c.waiting) == window {
		c.flush()
	}
}

// flush reads the files that wait.
func (c *contents) flush() {
	found := make([]*signed.Fault, len(c.waiting))
	spread(len(c.waiting), func(next func() (int, bool)) {
		h := newHasher()
		for i, ok := next(); ok; i, ok = next() {
			found[i] = c.compare(h, c.waiting[i])
		}
	})
	for i, e := range c.waiting {
		if e.Replaces == (signed.Sum{}) {
			c.counts.Files.Add(1)
		}
		c.counts.Bytes.Add(e.Bytes)
		if delete(c.wrong, e.File); found[i] != nil && len(c.wrong) < maxWrong {
			c.wrong[e.File] = found[i]
		} else if found[i] != nil {
			c.overflow = true
		}
	}
	c.waiting = c.waiting[:0]
}

func (c *contents) compare(h *hasher, e signed.Entry) *signed.Fault {
	sum, err := c.hashFile(h, e.File, e.Bytes+1)
	if err != nil {
		return signed.Unreadable(e.File, err)
	} else if sum != e.SHA256 {
		return &signed.Fault{File: e.File, Problem: "it is not the file that was signed"}
	}
	return nil
}

func (c *contents) hashFile(h *hasher, name string, limit int64) (signed.Sum, error) {
	file, err := c.dir.Open(name)
	if err != nil {
		return signed.Sum{}, err
	}
	defer file.Close()
	sum, _, err := h.sum(file, limit)
	return sum, err
}

// excuse accepts a file whose new version is signed but has not yet taken its place.
func (c *contents) excuse(e signed.Entry) {
	if c.wrong[e.File] == nil || e.Replaces == (signed.Sum{}) {
		return
	}
	// The new one may have come since the file was read.
	if sum, err := c.hashFile(c.hasher, e.File, 1<<30); err == nil && (sum == e.Replaces || sum == e.SHA256) {
		delete(c.wrong, e.File)
	}
}

func (c *contents) report(f *faults) {
	for _, name := range slices.Sorted(maps.Keys(c.journals)) {
		if fault := c.journals[name].fault; fault != nil {
			f.addError(fault)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.wrong)) {
		f.addError(c.wrong[name])
	}
	if c.overflow {
		f.add("", 0, "it has too many files that are not as signed")
	}
}

// extras tells of each line and file that the log does not cover, one call at a time.
func (c *contents) extras(found func(file string, line int64)) {
	for _, name := range slices.Sorted(maps.Keys(c.journals)) {
		if j := c.journals[name]; j.fault == nil {
			if _, err := j.reader.Peek(1); err == nil {
				found(name, j.lines+1)
			}
		}
	}
	var mu sync.Mutex
	c.walk(".", func(name string) {
		mu.Lock()
		defer mu.Unlock()
		found(name, 0)
	})
}

// walk lists a folder piece by piece, as a session's can hold very many.
func (c *contents) walk(dir string, extra func(name string)) {
	if c.skip[dir] {
		return
	}
	file, err := c.dir.Open(dir)
	if err != nil {
		extra(dir)
		return
	}
	defer file.Close()
	lister, ok := file.(fs.ReadDirFile)
	for empty := true; ok; empty = false {
		entries, err := lister.ReadDir(window)
		if err != nil && (empty || !errors.Is(err, io.EOF)) {
			extra(dir)
		}
		spread(len(entries), func(next func() (int, bool)) {
			for i, ok := next(); ok; i, ok = next() {
				name := path.Join(dir, entries[i].Name())
				if entries[i].IsDir() {
					c.walk(name, extra)
				} else if _, known := c.known[maphash.String(c.seed, name)]; !known && !evidence.Litter(entries[i]) {
					extra(name)
				}
			}
		})
		ok = err == nil
	}
}

// spread shares n items among the cores, if they are enough to be worth it.
func spread(n int, work func(next func() (int, bool))) {
	var taken atomic.Int64
	next := func() (int, bool) {
		i := int(taken.Add(1)) - 1
		return i, i < n
	}
	var wg sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0)-1, n/16) {
		wg.Go(func() { work(next) })
	}
	work(next)
	wg.Wait()
}

type hasher struct {
	hash   hash.Hash
	buffer []byte
}

func newHasher() *hasher { return &hasher{sha256.New(), make([]byte, 32<<10)} }

// sum hashes up to limit bytes.
func (h *hasher) sum(r io.Reader, limit int64) (sum signed.Sum, size int64, err error) {
	h.hash.Reset()
	size, err = io.CopyBuffer(h.hash, io.LimitReader(r, limit), h.buffer)
	h.hash.Sum(sum[:0])
	return sum, size, err
}
