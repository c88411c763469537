// Package auth says who a caller is: it keeps the keys file, which holds only hashes,
// and makes keys and the single-use tokens of session URLs.
package auth

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
)

// A Role is what a key may do. Its value is the word in the keys file: agents, agent_id.
type Role string

// The roles. A key has exactly one.
const (
	Agent    Role = "agent"
	Reviewer Role = "reviewer"
	Auditor  Role = "auditor"
	// A Dispatcher opens sessions for some agents, gives them their tasks, and reads their results.
	Dispatcher Role = "dispatcher"
)

// Section returns the key of the role's list in the keys file.
func (r Role) Section() string { return string(r) + "s" }

// IDKey returns the key that names an entry's holder.
func (r Role) IDKey() string { return string(r) + "_id" }

// DefaultTenant is the tenant of a key that names none.
const DefaultTenant = "default"

// An Identity is the holder of a key or a pass.
type Identity struct {
	Role   Role   `json:"role"`
	ID     string `json:"id"`
	Tenant string `json:"tenant"`
	Groups Groups `json:"groups,omitzero"`
	// Subject is the identity provider's lasting name for a person who has signed in there.
	Subject string `json:"subject,omitzero"`
}

// A Hash is the SHA-256 of a key or token. Looking one up in a map is safe from timing
// attacks: what the time could tell about a hash is of no use in finding the secret.
type Hash [sha256.Size]byte

// HashKey returns the hash of a key.
func HashKey(key string) Hash { return sha256.Sum256([]byte(key)) }

func (h Hash) String() string { return hex.EncodeToString(h[:]) }

// NewKey returns a new API key.
func NewKey() string { return newSecret("slk_") }

func newSecret(prefix string) string {
	var random [32]byte
	rand.Read(random[:])
	return prefix + base64.RawURLEncoding.EncodeToString(random[:])
}
