// Package signed reads and writes append-only logs whose entries are the leaves
// of an RFC 6962 Merkle tree, under a C2SP checkpoint. docs/evidence-format.md
// has the format. Write with [Create] and [Open]; read with [NewReader].
package signed

import (
	"crypto/sha256"
	"slices"

	"golang.org/x/mod/sumdb/tlog"
)

// A tree keeps only the roots of its complete subtrees, largest first, so its
// memory does not grow with the log.
type tree struct {
	size  int64
	roots []tlog.Hash
	// onNode, if set, is told of each subtree as it becomes complete.
	onNode func(level int, hash tlog.Hash)
}

func (t *tree) add(entry []byte) {
	hash := tlog.RecordHash(entry)
	for level := 0; ; level++ {
		if t.onNode != nil {
			t.onNode(level, hash)
		}
		if t.size>>level&1 == 0 {
			break
		}
		last := len(t.roots) - 1
		hash, t.roots = tlog.NodeHash(t.roots[last], hash), t.roots[:last]
	}
	t.roots = append(t.roots, hash)
	t.size++
}

// EmptyRoot is the root of a tree without entries.
var EmptyRoot = tlog.Hash(sha256.Sum256(nil))

func (t *tree) root() tlog.Hash {
	if t.size == 0 {
		return EmptyRoot
	}
	hash := t.roots[len(t.roots)-1]
	for _, left := range slices.Backward(t.roots[:len(t.roots)-1]) {
		hash = tlog.NodeHash(left, hash)
	}
	return hash
}

func (t *tree) clone() tree { return tree{size: t.size, roots: slices.Clone(t.roots)} }
