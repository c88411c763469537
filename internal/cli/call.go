package cli

import (
	"context"

	"github.com/statelock/statelock/internal/agent/agentapi"
)

// callAsAgent makes one request to a server with the key in STATELOCK_API_KEY, and decodes its answer.
func callAsAgent(address, method, path string, body, answer any) error {
	return agentapi.Caller{URL: address}.Call(context.Background(), method, path, body, answer)
}
