package auth

import "time"

// A Grant is what a session URL's token stands for. The store keeps it as JSON.
type Grant struct {
	Agent     Identity  `json:"agent"`
	Key       Hash      `json:"key"` // The key that asked for it.
	SessionID string    `json:"session_id"`
	Expires   time.Time `json:"expires"`
	// SavedSession names the login to start from, if any. Save has a clean end update it.
	SavedSession string `json:"saved_session"`
	Save         bool   `json:"save"`
	// Task is the JSON that Dispatcher gave, if any.
	Task       string `json:"task,omitzero"`
	Dispatcher string `json:"dispatcher,omitzero"`
	// KeepAlive is how long the session outlives a socket, and Reconnect the hash of the token in its reconnect_url.
	KeepAlive time.Duration `json:"keep_alive,omitzero"`
	Reconnect string        `json:"reconnect,omitzero"`
	// SignIn is set if a reviewer signs in to a site for the agent. No token has such a grant.
	SignIn bool `json:"-"`
	// Resumes is set if the session has begun.
	Resumes bool `json:"resumes,omitzero"`
}

// NewToken returns a token for a session URL.
func NewToken() string { return newSecret("slt_") }
