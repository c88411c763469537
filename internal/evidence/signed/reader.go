package signed

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"

	"github.com/go-json-experiment/json"
)

// maxEntry bounds a line of a log.
const maxEntry = 64 << 10

// A Fault is a place where a log is not what was signed.
type Fault struct {
	File string
	// Line counts from 1. It is 0 for a fault of the whole file.
	Line    int64
	Problem string
}

func (f *Fault) Error() string {
	if f.Line > 0 {
		return fmt.Sprintf("%s, line %d: %s", f.File, f.Line, f.Problem)
	}
	return f.File + ": " + f.Problem
}

// AsFault returns an error of this package's readers as the fault that it is.
func AsFault(err error) *Fault {
	if fault, ok := errors.AsType[*Fault](err); ok {
		return fault
	}
	return &Fault{File: LogFile, Problem: err.Error()}
}

// Unreadable describes an error from opening or reading a file.
func Unreadable(file string, err error) *Fault {
	if errors.Is(err, fs.ErrNotExist) {
		return &Fault{File: file, Problem: "it is missing"}
	}
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	return &Fault{File: file, Problem: "it cannot be read: " + err.Error()}
}

// A Reader checks a log against its checkpoint while it reads. A writer may be
// at work on the log.
type Reader struct {
	Checkpoint Checkpoint
	// Expect holds other checkpoints that the log must agree with, by where they are from.
	Expect map[string]Checkpoint

	dir   fs.FS
	trust *Trust
	lines
	tree tree
	line []byte
	err  *Fault
}

// NewReader opens the log in dir. Its error is a *Fault.
func NewReader(dir fs.FS, trust *Trust) (*Reader, error) {
	r := &Reader{dir: dir, trust: trust, Expect: map[string]Checkpoint{}}
	var fault *Fault
	if r.Checkpoint, fault = r.checkpoint(CheckpointFile); fault != nil {
		return nil, fault
	}
	if err := r.open(dir, LogFile); err != nil {
		return nil, Unreadable(LogFile, err)
	}
	return r, nil
}

func (r *Reader) checkpoint(name string) (Checkpoint, *Fault) {
	data, err := ReadNote(r.dir, name)
	if err != nil {
		return Checkpoint{}, Unreadable(name, err)
	}
	c, err := r.trust.Open(data)
	if err == nil && (c.Size == 0 || bytes.Count(data, []byte("\n")) != 5) {
		err = errors.New("it has lines that Statelock does not write")
	}
	if err != nil {
		return c, &Fault{File: name, Problem: err.Error()}
	}
	return c, nil
}

// Entries yields, with their indexes, the signed entries not yet read. They
// can be believed only once it has ended and Err is nil.
func (r *Reader) Entries() iter.Seq2[int64, Entry] {
	return func(yield func(int64, Entry) bool) {
		for r.err == nil && r.tree.size < r.Checkpoint.Size {
			var e Entry
			if r.err = r.read(&e); r.err != nil || !yield(r.tree.size-1, e) {
				return
			}
		}
		if r.err == nil {
			r.err = r.finish()
		}
	}
}

func (r *Reader) read(e *Entry) *Fault {
	number := r.tree.size + 1
	var err error
	switch r.line, err = r.next(r.dir); {
	case errors.Is(err, io.EOF):
		return &Fault{LogFile, number, fmt.Sprintf("the log ends here, but %d entries were signed", r.Checkpoint.Size)}
	case err != nil && !errors.Is(err, bufio.ErrBufferFull):
		return Unreadable(LogFile, err)
	case err != nil || json.Unmarshal(r.line, e) != nil:
		return &Fault{LogFile, number, "it is not an entry"}
	case number == 1 && e.Version != Version:
		return &Fault{LogFile, number, fmt.Sprintf("it has format version %d, and this Statelock reads version %d", e.Version, Version)}
	}
	r.tree.add(r.line)
	for from, c := range r.Expect {
		if c.Size == r.tree.size && c.Root != r.tree.root() {
			return &Fault{File: LogFile, Problem: fmt.Sprintf("its first %d entries are not those that %s has signed", c.Size, from)}
		}
	}
	return nil
}

func (r *Reader) finish() *Fault {
	if r.tree.root() != r.Checkpoint.Root {
		return &Fault{File: LogFile, Problem: "its entries are not those that were signed"}
	}
	for from, c := range r.Expect {
		if c.Size > r.tree.size {
			return &Fault{File: LogFile, Problem: fmt.Sprintf("it was rolled back: it has %d entries, and %s has %d", r.tree.size, from, c.Size)}
		}
	}
	if _, err := r.buffer.Peek(1); err != nil {
		return nil
	}
	// In this order, so that a writer's rename between the two is seen.
	for _, name := range []string{CheckpointFile + NextSuffix, CheckpointFile} {
		if _, ok := r.later(name); ok {
			return nil
		}
	}
	return &Fault{LogFile, r.tree.size + 1, "it was added after the last signature"}
}

func (r *Reader) later(name string) (Checkpoint, bool) {
	c, fault := r.checkpoint(name)
	return c, fault == nil && c.Origin == r.Checkpoint.Origin && c.Size > r.Checkpoint.Size
}

// Advance takes up a checkpoint that a writer has signed since, if there is one.
func (r *Reader) Advance() bool {
	c, ok := r.later(CheckpointFile)
	if ok {
		r.Checkpoint = c
	}
	return ok
}

// Line returns the bytes of the last entry, which hold until the next is read.
func (r *Reader) Line() []byte { return r.line }

// Err returns the *Fault that ended Entries, if any.
func (r *Reader) Err() error {
	if r.err == nil {
		return nil
	}
	return r.err
}

// First returns a log's first entry, unchecked. It names the log's key.
func First(dir fs.FS) (Entry, error) {
	var l lines
	var e Entry
	if err := l.open(dir, LogFile); err != nil {
		return e, Unreadable(LogFile, err)
	}
	defer l.Close()
	line, err := l.next(dir)
	if err != nil || json.Unmarshal(line, &e) != nil {
		return e, &Fault{LogFile, 1, "it is not an entry"}
	}
	return e, nil
}

// PartName names the part of a log that starts at an offset. A store that cannot
// append to a file keeps a log in parts.
func PartName(offset int64) string {
	if offset == 0 {
		return LogFile
	}
	return fmt.Sprintf("%s.%d", LogFile, offset)
}

// lines reads a log's lines, from part to part.
type lines struct {
	file   fs.File
	buffer *bufio.Reader
	// start is where the open part begins, and offset where the next line does.
	start, offset int64
}

func (l *lines) open(dir fs.FS, name string) error {
	file, err := dir.Open(name)
	if err != nil {
		return err
	}
	l.Close()
	l.file, l.buffer, l.start = file, bufio.NewReaderSize(file, maxEntry), l.offset
	return nil
}

func (l *lines) next(dir fs.FS) ([]byte, error) {
	line, err := l.buffer.ReadSlice('\n')
	if errors.Is(err, io.EOF) && len(line) == 0 && l.offset > l.start && l.open(dir, PartName(l.offset)) == nil {
		line, err = l.buffer.ReadSlice('\n')
	}
	if err != nil {
		return nil, err
	}
	l.offset += int64(len(line))
	return line[:len(line)-1], nil
}

// Close closes the log's file.
func (l *lines) Close() {
	if l.file != nil {
		l.file.Close()
	}
}
