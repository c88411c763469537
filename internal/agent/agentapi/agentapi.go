// Package agentapi calls a server's HTTP routes as an agent, for the command line and the public Go client.
package agentapi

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

// A Caller takes what it lacks from STATELOCK_URL and STATELOCK_API_KEY.
type Caller struct {
	URL, APIKey string
	HTTP        *http.Client
}

// A Refusal is an answer with another status than 200.
type Refusal struct {
	Status int
	Detail string
}

func (e *Refusal) Error() string {
	return fmt.Sprintf("the server refused (%d): %s", e.Status, e.Detail)
}

const maxAnswer = 64 << 20

var defaultHTTP = &http.Client{Timeout: 30 * time.Second}

// Open makes one request with a JSON body, if there is one. The caller closes the answer's body.
func (c Caller) Open(ctx context.Context, method, path string, body any) (*http.Response, error) {
	address := strings.TrimSpace(cmp.Or(c.URL, os.Getenv("STATELOCK_URL")))
	if address == "" {
		return nil, errors.New("name the server in STATELOCK_URL, such as http://localhost:8010")
	}
	base, err := url.Parse(address)
	if err != nil || (base.Scheme != "http" && base.Scheme != "https") {
		return nil, fmt.Errorf("the server's address %q must start with http:// or https://", address)
	}
	var sent []byte
	if body != nil {
		if sent, err = json.Marshal(body); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, strings.TrimRight(address, "/")+path, bytes.NewReader(sent))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if key := strings.TrimSpace(cmp.Or(c.APIKey, os.Getenv("STATELOCK_API_KEY"))); key != "" {
		request.Header.Set("Authorization", "Bearer "+key)
	}
	response, err := cmp.Or(c.HTTP, defaultHTTP).Do(request)
	if err != nil {
		return nil, fmt.Errorf("cannot reach the server: %w", err)
	}
	return response, nil
}

// Call is Open for an answer to an agent, which it decodes.
func (c Caller) Call(ctx context.Context, method, path string, body, answer any) error {
	response, err := c.Open(ctx, method, path, body)
	if err != nil {
		return err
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
		return &Refusal{status, "set STATELOCK_API_KEY to an agent's valid key"}
	case status != http.StatusOK && common.Detail != "":
		return &Refusal{status, common.Detail}
	case status != http.StatusOK || err != nil || common.AgentID == "":
		return fmt.Errorf("%s did not answer as a Statelock server does (%s)", (&url.URL{Scheme: response.Request.URL.Scheme, Host: response.Request.URL.Host}).String(), response.Status)
	}
	return nil
}
