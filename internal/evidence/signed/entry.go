package signed

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"time"

	"golang.org/x/mod/sumdb/tlog"
)

// Version is in a log's first entry. It changes whenever a verifier of the old
// format would misjudge the new.
const Version = 1

// The files of a log.
const (
	LogFile        = "log.jsonl"
	CheckpointFile = "checkpoint"
	// NextSuffix marks a file's next version, which is about to take its place.
	NextSuffix     = ".next"
	CosignedPrefix = "cosigned-"
)

// The types of entry.
const (
	// First in a session's log, a server's log and a bundle's log.
	TypeSession = "session"
	TypeServer  = "server"
	TypeBundle  = "bundle"

	// In a session's log. A bundle's log also has files.
	TypeLine      = "line"      // The next line of File.
	TypeFile      = "file"      // All of File.
	TypeRecovered = "recovered" // What follows was found unsigned after a crash.
	TypeClosed    = "closed"    // Nothing follows.

	// In a server's log. A bundle's log has an end for each of its sessions.
	TypeStarted  = "started"  // The server started.
	TypeConfig   = "config"   // Policies and keys came into force.
	TypeCounts   = "counts"   // An operator changed what limit and unique had counted.
	TypeStart    = "start"    // A session began.
	TypeEnd      = "end"      // A session's last checkpoint.
	TypeRemoved  = "removed"  // Retention removed a session.
	TypeUnsigned = "unsigned" // A session from before the folder had a log.
	TypeLogs     = "logs"     // Further servers' logs that there are.
	TypeRollback = "rollback" // A log was found to have been rolled back. A bundle repeats that.
	TypeLoss     = "loss"     // An operator acknowledged that a log is missing or was rolled back.
)

// An Entry is one line of a log. Its type decides which members it has.
type Entry struct {
	Type    string    `json:"type"`
	Version int       `json:"version,omitzero"`
	At      time.Time `json:"at,omitzero"`
	// Key is the public key that signs the log.
	Key string `json:"key,omitzero"`

	SessionID string `json:"session_id,omitzero"`
	AgentID   string `json:"agent_id,omitzero"`
	TenantID  string `json:"tenant_id,omitzero"`
	// Server is the folder of the server's log, under servers/.
	Server string `json:"server,omitzero"`
	// Others lists the folders of the other servers' logs.
	Others []string `json:"others,omitzero"`
	// Peers lists the logs of replicas with other folders.
	Peers []string `json:"peers,omitzero"`

	File   string `json:"file,omitzero"`
	Bytes  int64  `json:"bytes,omitzero"`
	SHA256 Sum    `json:"sha256,omitzero"`
	// Replaces is the hash of the file's previous version.
	Replaces Sum `json:"replaces,omitzero"`

	// Size and Root are those of a session's checkpoint.
	Size int64     `json:"size,omitzero"`
	Root tlog.Hash `json:"root,omitzero"`

	Reason   string   `json:"reason,omitzero"`
	Policies []Source `json:"policies,omitzero"`
	Keys     *Source  `json:"keys,omitzero"`
	Proofs   []Proof  `json:"proofs,omitzero"`
	// Withheld names the copies of policy files that a bundle leaves out.
	Withheld []string `json:"withheld,omitzero"`
}

// TellsOfLoss reports whether the entry says that the log e.Server has lost entries.
func (e Entry) TellsOfLoss() bool { return e.Type == TypeRollback || e.Type == TypeLoss }

// A Source names a file of policies or keys by its hash.
type Source struct {
	Name   string `json:"name"`
	SHA256 Sum    `json:"sha256"`
	// File is the copy in the session's folder.
	File string `json:"file,omitzero"`
}

// A Proof shows that a log has an entry, without the log.
type Proof struct {
	Entry      string      `json:"entry"`
	Index      int64       `json:"index"`
	Path       []tlog.Hash `json:"path"`
	Checkpoint string      `json:"checkpoint"`
}

// A Sum is a SHA-256 hash, written as sha256sum prints it.
type Sum [sha256.Size]byte

// SumOf hashes data.
func SumOf(data []byte) Sum { return sha256.Sum256(data) }

func (s Sum) String() string { return hex.EncodeToString(s[:]) }

// MarshalText writes s in hex.
func (s Sum) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, s[:]), nil }

// UnmarshalText reads s from hex.
func (s *Sum) UnmarshalText(text []byte) error {
	if len(text) != hex.EncodedLen(len(s)) {
		return errors.New("a SHA-256 hash has 64 hex digits")
	}
	_, err := hex.Decode(s[:], text)
	return err
}

// FileEntry returns the entry of a file or line with these contents.
func FileEntry(kind, file string, data []byte) Entry {
	return Entry{Type: kind, File: file, Bytes: int64(len(data)), SHA256: SumOf(data)}
}
