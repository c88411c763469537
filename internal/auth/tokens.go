package auth

import "time"

// A Grant is what a session URL's token stands for. The store keeps it as JSON.
type Grant struct {
	Agent     Identity
	Key       Hash // The key that asked for it.
	SessionID string
	Expires   time.Time
	// SavedSession names the login to start from, if any. Save has a clean end update it.
	SavedSession string
	Save         bool
}

// NewToken returns a token for a session URL.
func NewToken() string { return newSecret("slt_") }
