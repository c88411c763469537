package signed

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

// MaxNote is the largest signed note that is read.
const MaxNote = 64 << 10

// ErrUntrusted reports a checkpoint that no trusted key has signed.
var ErrUntrusted = errors.New("no trusted key has signed it")

var errNotCheckpoint = errors.New("it is not a checkpoint")

// A Checkpoint says how many entries a log had, and their Merkle root.
type Checkpoint struct {
	Origin string
	Size   int64
	Root   tlog.Hash
	// Signer is the id of its key. Keys of one name can sign for the same origin.
	Signer uint32
	// Text is the signed text, and Note the same with its signatures.
	Text string
	Note []byte
}

// Sign returns the signed checkpoint of a tree.
func (k *Key) Sign(origin string, size int64, root tlog.Hash) (Checkpoint, error) {
	c := Checkpoint{Origin: origin, Size: size, Root: root, Signer: k.signer.KeyHash(), Text: fmt.Sprintf("%s\n%d\n%s\n", origin, size, root)}
	var err error
	c.Note, err = note.Sign(&note.Note{Text: c.Text}, k.signer)
	return c, err
}

// Open checks a checkpoint's signature. Further signatures, such as those of
// witnesses, are allowed and not checked.
func (t *Trust) Open(data []byte) (Checkpoint, error) {
	origin, _, _ := bytes.Cut(data, []byte("\n"))
	n, err := note.Open(data, note.VerifierList(t.signersOf(string(origin))...))
	if _, unknown := errors.AsType[*note.UnverifiedNoteError](err); unknown {
		return Checkpoint{}, ErrUntrusted
	} else if _, invalid := errors.AsType[*note.InvalidSignatureError](err); invalid {
		return Checkpoint{}, fmt.Errorf("%w: its signature does not match its text", ErrUntrusted)
	} else if err != nil {
		return Checkpoint{}, errNotCheckpoint
	}
	// Base64 has spare bits, in which a byte could change unnoticed.
	for _, sig := range n.Sigs {
		if _, err := base64.StdEncoding.Strict().DecodeString(sig.Base64); err != nil {
			return Checkpoint{}, errNotCheckpoint
		}
	}
	lines := strings.SplitN(n.Text, "\n", 4)
	if len(lines) < 4 {
		return Checkpoint{}, errNotCheckpoint
	}
	size, isSize := ParseSize(lines[1])
	root, err := tlog.ParseHash(lines[2])
	if !isSize || err != nil {
		return Checkpoint{}, errNotCheckpoint
	}
	return Checkpoint{Origin: lines[0], Size: size, Root: root, Signer: n.Sigs[0].Hash, Text: n.Text, Note: data}, nil
}

// ParseSize reads a tree's size: decimal, with no sign and no leading zero.
func ParseSize(text string) (int64, bool) {
	// The tlog package's arithmetic overflows on larger trees.
	size, err := strconv.ParseUint(text, 10, 61)
	return int64(size), err == nil && strconv.FormatUint(size, 10) == text
}
