package signed

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"

	"golang.org/x/mod/sumdb/tlog"
)

// A block is 1<<blockHeight entries.
const blockHeight = 5

// A Prover finds entries and makes proofs in the log in a folder. It reads each entry once, and keeps about
// 3 bytes for it. After that a proof reads two blocks at most, however long the log is. It is safe for concurrent use.
type Prover struct {
	Dir string

	mu   sync.Mutex // guards the fields below
	tree tree
	// blocks holds where each block begins, and end where the next entry does.
	blocks []place
	end    place
	// upper holds the hashes of the tree whose leaves are the blocks, in tlog's order.
	upper []tlog.Hash
}

// A place is an offset in a log, with that of the part which holds it.
type place struct{ start, offset int64 }

// Provers keeps a Prover for each log. The zero value is ready.
type Provers struct{ byDir sync.Map }

// Of returns that of the log in a folder.
func (ps *Provers) Of(dir string) *Prover {
	p, _ := ps.byDir.LoadOrStore(dir, &Prover{Dir: dir})
	return p.(*Prover)
}

// Holds reports whether the log's first entries are those that a checkpoint signs.
func (p *Prover) Holds(c Checkpoint) (bool, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for fresh := p.tree.size == 0; ; fresh = true {
		root, err := tlog.TreeHash(c.Size, p.hashes(c.Size))
		if err == nil && root == c.Root {
			return true, nil
		}
		// The file may have been replaced since it was read, and what was read past its checkpoint may be undone.
		if p.tree, p.blocks, p.end, p.upper = (tree{}), nil, (place{}), nil; !fresh {
			continue
		} else if errors.Is(err, io.EOF) {
			return false, nil
		}
		return false, err
	}
}

// Consistency proves that the log's first old entries are among its first size.
func (p *Prover) Consistency(old, size int64) (tlog.TreeProof, error) {
	if old == 0 || old == size {
		return nil, nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return tlog.ProveTree(size, old, p.hashes(size))
}

// Inclusion proves that each of some entries is among the log's first size.
func (p *Prover) Inclusion(entries []int64, size int64) (proofs []tlog.RecordProof, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	proofs = make([]tlog.RecordProof, len(entries))
	hashes := p.hashes(size)
	for i := 0; i < len(entries) && err == nil; i++ {
		proofs[i], err = tlog.ProveRecord(size, entries[i], hashes)
	}
	return proofs, err
}

// Read shows visit the lines of the entries from an index up to another, unchecked. A line holds until visit returns.
func (p *Prover) Read(from, to int64, visit func(index int64, line []byte)) error {
	if from >= to {
		return nil
	}
	p.mu.Lock()
	err := p.grow(to)
	if err != nil || from < 0 {
		p.mu.Unlock()
		return errors.Join(err, fmt.Errorf("cannot read entry %d", from))
	}
	at, index := p.blocks[from>>blockHeight], from>>blockHeight<<blockHeight
	p.mu.Unlock()
	return p.scan(at, to-index, func(line []byte, _ place) {
		if index++; index > from {
			visit(index-1, line)
		}
	})
}

// Entry returns the line of one entry, unchecked.
func (p *Prover) Entry(index int64) (line []byte, err error) {
	err = p.Read(index, index+1, func(_ int64, found []byte) { line = bytes.Clone(found) })
	return line, err
}

// scan visits n lines, each with the place of the next.
func (p *Prover) scan(at place, n int64, visit func(line []byte, next place)) error {
	file, err := Dir(p.Dir).Open(PartName(at.start))
	if err != nil {
		return err
	}
	l := lines{file, bufio.NewReaderSize(file, maxEntry), at.start, at.offset}
	defer l.Close()
	_, err = file.(io.Seeker).Seek(at.offset-at.start, io.SeekStart)
	for ; n > 0 && err == nil; n-- {
		var line []byte
		if line, err = l.next(Dir(p.Dir)); err == nil {
			visit(line, place{l.start, l.offset})
		}
	}
	return err
}

// grow reads on until the tree has a size. p.mu must be held.
func (p *Prover) grow(size int64) error {
	if size <= p.tree.size {
		return nil
	}
	p.tree.onNode = func(level int, hash tlog.Hash) {
		if level >= blockHeight {
			p.upper = append(p.upper, hash)
		}
	}
	return p.scan(p.end, size-p.tree.size, func(line []byte, next place) {
		if p.tree.size%(1<<blockHeight) == 0 {
			p.blocks = append(p.blocks, p.end)
		}
		p.tree.add(line)
		p.end = next
	})
}

// hashes reads the nodes of the tree of a size. p.mu must be held while it is used.
func (p *Prover) hashes(size int64) tlog.HashReaderFunc {
	// read holds each block's own tree, in tlog's order.
	read := map[int64][]tlog.Hash{}
	return func(indexes []int64) ([]tlog.Hash, error) {
		if err := p.grow(size); err != nil {
			return nil, err
		}
		hashes := make([]tlog.Hash, len(indexes))
		for i, index := range indexes {
			level, n := tlog.SplitStoredHashIndex(index)
			if level >= blockHeight {
				hashes[i] = p.upper[tlog.StoredHashIndex(level-blockHeight, n)]
				continue
			}
			block := n >> (blockHeight - level)
			if read[block] == nil {
				t := tree{onNode: func(_ int, hash tlog.Hash) { read[block] = append(read[block], hash) }}
				if err := p.scan(p.blocks[block], min(1<<blockHeight, size-block<<blockHeight), func(line []byte, _ place) { t.add(line) }); err != nil {
					return nil, err
				}
			}
			hashes[i] = read[block][tlog.StoredHashIndex(level, n%(1<<(blockHeight-level)))]
		}
		return hashes, nil
	}
}

// OwnCheckpoint returns the newest checkpoint of the log in a folder, and the key that the log itself names for it.
func OwnCheckpoint(dir Dir) (Checkpoint, *Trust, error) {
	first, err := First(dir)
	if err != nil {
		return Checkpoint{}, nil, err
	}
	trust, err := NewTrust(first.Key)
	if err != nil {
		return Checkpoint{}, nil, err
	}
	note, err := ReadNote(dir, CheckpointFile)
	if err != nil {
		return Checkpoint{}, nil, err
	}
	c, err := trust.Open(note)
	return c, trust, err
}
