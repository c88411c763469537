// Package client gets a Go agent a governed browser from a Statelock server.
//
// Begin with [Client.CreateSession], and give the session's WSURL to chromedp or any other CDP client.
// When a step fails, [Session.Explain] says whether the policy blocked it.
package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"
)

// A Client calls one server as one agent. The zero Client takes both from the environment.
type Client struct {
	// URL is the server's address, such as http://localhost:8010. The default is $STATELOCK_URL.
	URL string
	// APIKey is the agent's key. The default is $STATELOCK_API_KEY.
	APIKey string
	// AgentID names the agent to a server whose authentication is off.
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

func (e *Error) Error() string { return fmt.Sprintf("the server refused (%d): %s", e.Status, e.Detail) }

const maxAnswer = 1 << 20

var defaultHTTP = &http.Client{Timeout: 30 * time.Second}

func (c Client) call(ctx context.Context, method, path string, body, answer any) error {
	address := strings.TrimSpace(cmp.Or(c.URL, os.Getenv("STATELOCK_URL")))
	if address == "" {
		return errors.New("name the server in STATELOCK_URL, such as http://localhost:8010")
	}
	base, err := url.Parse(address)
	if err != nil || (base.Scheme != "http" && base.Scheme != "https") {
		return fmt.Errorf("the server's address %q must start with http:// or https://", address)
	}
	var sent []byte
	if body != nil {
		if sent, err = json.Marshal(body); err != nil {
			return err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, strings.TrimRight(address, "/")+path, bytes.NewReader(sent))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	if key := strings.TrimSpace(cmp.Or(c.APIKey, os.Getenv("STATELOCK_API_KEY"))); key != "" {
		request.Header.Set("Authorization", "Bearer "+key)
	}
	response, err := cmp.Or(c.HTTP, defaultHTTP).Do(request)
	if err != nil {
		return fmt.Errorf("cannot reach the server: %w", err)
	}
	defer response.Body.Close()

	// Every answer to an agent names it, and every refusal has a detail.
	var common struct {
		AgentID string `json:"agent_id"`
		Detail  string `json:"detail"`
	}
	received, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	err = errors.Join(err, json.Unmarshal(received, &common), json.Unmarshal(received, answer))
	switch status := response.StatusCode; {
	case status == http.StatusUnauthorized:
		return &Error{status, "set STATELOCK_API_KEY to an agent's valid key"}
	case status != http.StatusOK && common.Detail != "":
		return &Error{status, common.Detail}
	case status != http.StatusOK || err != nil || common.AgentID == "":
		return fmt.Errorf("%s did not answer as a Statelock server does (%s)", base.Redacted(), response.Status)
	}
	return nil
}
