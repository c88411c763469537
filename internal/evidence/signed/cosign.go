package signed

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/mod/sumdb/note"
)

const algorithmCosignature = 4

// A Witness is the public key of a C2SP tlog-cosignature signer.
type Witness struct {
	name string
	id   uint32
	key  ed25519.PublicKey
}

func newWitness(name string, key ed25519.PublicKey) *Witness {
	sum := sha256.Sum256(slices.Concat([]byte(name), []byte{'\n', algorithmCosignature}, key))
	return &Witness{name, binary.BigEndian.Uint32(sum[:]), key}
}

// ParseWitness reads a witness's verifier key.
func ParseWitness(text string) (*Witness, error) {
	if parts := strings.SplitN(text, "+", 3); len(parts) == 3 {
		key, err := base64.StdEncoding.DecodeString(parts[2])
		if err == nil && len(key) == 1+ed25519.PublicKeySize {
			if w := newWitness(parts[0], key[1:]); w.String() == text {
				return w, nil
			}
		}
	}
	return nil, fmt.Errorf("%.12q... is not a witness's public key as `statelock witness` prints it", text)
}

// Witness returns the public key under which k countersigns.
func (k *Key) Witness() *Witness {
	return newWitness(k.Name(), k.private.Public().(ed25519.PublicKey))
}

func (w *Witness) String() string {
	return fmt.Sprintf("%s+%08x+%s", w.name, w.id, base64.StdEncoding.EncodeToString(append([]byte{algorithmCosignature}, w.key...)))
}

// Name returns the witness's name.
func (w *Witness) Name() string { return w.name }

// KeyHash returns the key's id.
func (w *Witness) KeyHash() uint32 { return w.id }

// File names the file, beside a log, with the last checkpoint that w countersigned.
func (w *Witness) File() string { return fmt.Sprintf("%s%08x", CosignedPrefix, w.id) }

// Verify checks a timestamped signature of a checkpoint's text.
func (w *Witness) Verify(text, sig []byte) bool {
	return len(sig) == 8+ed25519.SignatureSize && ed25519.Verify(w.key, cosigned(binary.BigEndian.Uint64(sig), text), sig[8:])
}

// Signed returns when w countersigned c, if it did.
func (w *Witness) Signed(c Checkpoint) (time.Time, bool) {
	n, err := note.Open(c.Note, note.VerifierList(w))
	if err != nil {
		return time.Time{}, false
	}
	sig, err := base64.StdEncoding.Strict().DecodeString(n.Sigs[0].Base64)
	if err != nil {
		return time.Time{}, false
	}
	return time.Unix(int64(binary.BigEndian.Uint64(sig[4:])), 0).UTC(), true
}

// Cosign returns the signature line with which k countersigns c.
func (k *Key) Cosign(c Checkpoint, at time.Time) []byte {
	seconds := uint64(at.Unix())
	sig := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(nil, k.Witness().id), seconds)
	sig = append(sig, ed25519.Sign(k.private, cosigned(seconds, []byte(c.Text)))...)
	return fmt.Appendf(nil, "— %s %s\n", k.Name(), base64.StdEncoding.EncodeToString(sig))
}

// With returns c with further signature lines.
func (c Checkpoint) With(lines []byte) Checkpoint {
	c.Note = append(bytes.Clone(c.Note), lines...)
	return c
}

func cosigned(seconds uint64, text []byte) []byte {
	return fmt.Appendf(nil, "cosignature/v1\ntime %d\n%s", seconds, text)
}
