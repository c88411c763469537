package signed

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/statelock/statelock/internal/keyfile"
)

const algorithmEd25519 = 1

// A Key signs checkpoints. Its name is the start of every origin that it signs for.
type Key struct {
	signer  note.Signer
	private ed25519.PrivateKey
	text    string
	// Public is the key as a C2SP verifier key: name+id+base64.
	Public string
}

// NewKey makes a key. An empty name stands for a random one.
func NewKey(name string) (*Key, error) {
	if name == "" {
		name = "statelock-" + strings.ToLower(rand.Text()[:12])
	}
	if strings.ContainsFunc(name, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune("+,@", r) }) {
		return nil, fmt.Errorf("%q cannot name a key; use something like statelock.example.com, without spaces, commas, + or @", name)
	}
	text, _, err := note.GenerateKey(rand.Reader, name)
	if err != nil {
		return nil, err
	}
	return ParseKey(text)
}

// ParseKey reads the contents of a key file.
func ParseKey(text string) (*Key, error) {
	malformed := errors.New("it is not a signing key, which is one line that starts with PRIVATE+KEY+")
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), text)
	if err != nil {
		return nil, malformed
	}
	text = strings.TrimSpace(text)
	signer, err := note.NewSigner(text)
	if err != nil {
		return nil, malformed
	}
	seed, err := base64.StdEncoding.DecodeString(strings.SplitN(text, "+", 5)[4])
	if err != nil || seed[0] != algorithmEd25519 {
		return nil, malformed
	}
	k := &Key{signer: signer, private: ed25519.NewKeyFromSeed(seed[1:]), text: text}
	k.Public, err = note.NewEd25519VerifierKey(signer.Name(), k.private.Public().(ed25519.PublicKey))
	return k, err
}

// ReadKey reads a key file.
func ReadKey(path string) (*Key, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	key, err := ParseKey(string(data))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return key, nil
}

// EnsureKey reads a key file, which it first makes if there is none. Of several
// processes that do so at once, all get the same key.
func EnsureKey(path, name string) (key *Key, made bool, err error) {
	if key, err = ReadKey(path); !errors.Is(err, fs.ErrNotExist) {
		return key, false, err
	}
	if key, err = NewKey(name); err != nil {
		return nil, false, err
	}
	if err := keyfile.Create(path, []byte(key.text+"\n")); errors.Is(err, fs.ErrExist) {
		key, err = ReadKey(path)
		return key, false, err
	} else if err != nil {
		return nil, false, err
	}
	return key, true, nil
}

// Name returns the key's name.
func (k *Key) Name() string { return k.signer.Name() }

// ID returns the eight hex digits that follow the name in the public key.
func (k *Key) ID() string { return fmt.Sprintf("%08x", k.signer.KeyHash()) }

// Secret returns bytes for some purpose that only the key's holders know, and that tell nothing of the key.
func (k *Key) Secret(purpose string) []byte {
	secret, _ := hkdf.Key(sha256.New, k.private.Seed(), nil, "statelock "+purpose, sha256.Size) // It fails only for a great length.
	return secret
}

// Trust is a set of public keys.
type Trust struct {
	keys []note.Verifier
	// Public lists the keys as they were given.
	Public []string
}

// NewTrust parses C2SP verifier keys.
func NewTrust(public ...string) (*Trust, error) {
	t := &Trust{}
	seen := map[string]bool{}
	for _, text := range public {
		if strings.HasPrefix(text, "PRIVATE+") {
			return nil, errors.New("that is a private key; `statelock signing-key` prints its public key")
		}
		key, err := note.NewVerifier(text)
		if err != nil {
			return nil, fmt.Errorf("%.200q is not a public key as `statelock signing-key` prints it", text)
		}
		if !seen[text] {
			t.keys, t.Public, seen[text] = append(t.keys, key), append(t.Public, text), true
		}
	}
	return t, nil
}

// Trust returns the set that holds only k.
func (k *Key) Trust() *Trust {
	t, _ := NewTrust(k.Public) // ParseKey made it.
	return t
}

// Knows reports whether some key may sign for origin.
func (t *Trust) Knows(origin string) bool { return len(t.signersOf(origin)) > 0 }

// signersOf keeps one operator's key from signing for another's log.
func (t *Trust) signersOf(origin string) (keys []note.Verifier) {
	for _, key := range t.keys {
		if origin == key.Name() || strings.HasPrefix(origin, key.Name()+"/") {
			keys = append(keys, key)
		}
	}
	return keys
}
