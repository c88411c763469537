package auth

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"strings"
	"time"
)

// A Pass stands in for a person's key for a while. It is signed, so every replica takes it and none has to store it.
type Pass struct {
	Identity
	// Session, if set, is the only one whose live view it opens, and it opens nothing else.
	Session string `json:"session,omitzero"`
}

// PassPrefix starts a sealed Pass, as slk_ starts a key.
const PassPrefix = "slp_"

// A Sealer signs values with a secret that all replicas share.
type Sealer []byte

type sealed struct {
	Expires time.Time       `json:"expires"`
	Value   json.RawMessage `json:"value"`
}

func (s Sealer) signature(text string) string {
	mac := hmac.New(sha256.New, s)
	mac.Write([]byte(text))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

// Seal returns a value as a text that anyone can read and nobody can alter. The prefix says what it is for.
func (s Sealer) Seal(prefix string, value any, expires time.Time) string {
	inner, _ := json.Marshal(value) // Callers give only texts.
	data, _ := json.Marshal(sealed{expires, inner})
	text := prefix + base64.RawURLEncoding.EncodeToString(data)
	return text + "." + s.signature(text)
}

// Open is the reverse of Seal.
func (s Sealer) Open(prefix, text string, value any, now time.Time) error {
	signed, signature, _ := strings.Cut(text, ".")
	encoded, fits := strings.CutPrefix(signed, prefix)
	data, _ := base64.RawURLEncoding.DecodeString(encoded)
	var content sealed
	switch {
	case !fits || !hmac.Equal([]byte(signature), []byte(s.signature(signed))) || json.Unmarshal(data, &content) != nil:
		return errors.New("it was not signed with this server's signing key")
	case !now.Before(content.Expires):
		return errors.New("it has expired")
	}
	return json.Unmarshal(content.Value, value)
}
