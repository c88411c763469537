// Package client gets a Go agent a governed browser from a Statelock server.
//
// Begin with [Client.CreateSession], and give the session's WSURL to chromedp or any other CDP client.
// When a step fails, [Session.Explain] says whether the policy blocked it.
package client

import (
	"context"
	"errors"
	"net/http"

	"github.com/statelock/statelock/internal/agent/agentapi"
)

// A Client calls one server as one agent. The zero Client takes both from the environment.
type Client struct {
	// URL is the server's address, such as http://localhost:8010. The default is $STATELOCK_URL.
	URL string
	// APIKey is the agent's key, or its dispatcher's. The default is $STATELOCK_API_KEY.
	APIKey string
	// AgentID names the agent, for a dispatcher of several or a server whose authentication is off.
	AgentID string
	// HTTP makes the requests. The default gives each 30 seconds.
	HTTP *http.Client
}

// An Error is a server's refusal.
type Error struct {
	// Status is the HTTP status.
	Status int
	Detail string
}

func (e *Error) Error() string { return (*agentapi.Refusal)(e).Error() }

func (c Client) call(ctx context.Context, method, path string, body, answer any) error {
	err := agentapi.Caller{URL: c.URL, APIKey: c.APIKey, HTTP: c.HTTP}.Call(ctx, method, path, body, answer)
	if refusal, ok := errors.AsType[*agentapi.Refusal](err); ok {
		return (*Error)(refusal)
	}
	return err
}
