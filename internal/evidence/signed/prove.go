package signed

import (
	"bufio"
	"errors"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/mod/sumdb/tlog"
)

// A Prover makes proofs from the log in a folder. It keeps its place, so that a
// proof about recent entries reads only those. Calls must not overlap.
type Prover struct {
	Dir string

	base   tree
	offset int64
}

// Consistency proves that the log's first old entries are among its first size.
func (p *Prover) Consistency(old, size int64) (tlog.TreeProof, error) {
	if old == 0 || old == size {
		return nil, nil
	}
	return tlog.ProveTree(size, old, tlog.HashReaderFunc(func(indexes []int64) ([]tlog.Hash, error) {
		nodes := nodesAt(indexes)
		err := p.scan(old, size, nodes)
		return pick(nodes, indexes), err
	}))
}

// Inclusion proves that each of some entries is among the log's first size.
func (p *Prover) Inclusion(entries []int64, size int64) ([]tlog.RecordProof, error) {
	proofs := make([]tlog.RecordProof, len(entries))
	nodes := map[int64]tlog.Hash{}
	prove := func() (err error) {
		for i := 0; i < len(entries) && err == nil; i++ {
			proofs[i], err = tlog.ProveRecord(size, entries[i], tlog.HashReaderFunc(func(indexes []int64) ([]tlog.Hash, error) {
				hashes := pick(nodes, indexes)
				for n, index := range indexes {
					nodes[index] = hashes[n]
				}
				return hashes, nil
			}))
		}
		return err
	}
	// The first round only learns which nodes are needed, so that one scan finds them all.
	err := errors.Join(prove(), p.scan(0, size, nodes), prove())
	return proofs, err
}

func nodesAt(indexes []int64) map[int64]tlog.Hash {
	nodes := map[int64]tlog.Hash{}
	for _, index := range indexes {
		nodes[index] = tlog.Hash{}
	}
	return nodes
}

func pick(nodes map[int64]tlog.Hash, indexes []int64) []tlog.Hash {
	hashes := make([]tlog.Hash, len(indexes))
	for i, index := range indexes {
		hashes[i] = nodes[index]
	}
	return hashes
}

// scan fills in nodes, which must be roots of the tree of size from or be completed after it.
func (p *Prover) scan(from, size int64, nodes map[int64]tlog.Hash) error {
	if from < p.base.size {
		p.base, p.offset = tree{}, 0
	}
	file, err := os.Open(filepath.Join(p.Dir, LogFile))
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.Seek(p.offset, io.SeekStart); err != nil {
		return err
	}
	buffer, offset, t := bufio.NewReaderSize(file, maxEntry), p.offset, p.base.clone()
	t.onNode = func(index int64, hash tlog.Hash) {
		if _, wanted := nodes[index]; wanted {
			nodes[index] = hash
		}
	}
	t.nodes(t.onNode)
	for t.size < size {
		line, err := buffer.ReadSlice('\n')
		if err != nil {
			return err
		}
		t.add(line[:len(line)-1])
		if offset += int64(len(line)); t.size == from {
			p.base, p.offset = t.clone(), offset
		}
	}
	return nil
}
