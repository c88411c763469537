package cli

import (
	"bytes"
	"cmp"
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

// callAsAgent makes one request to a server with the key in STATELOCK_API_KEY, and decodes its answer.
func callAsAgent(address, method, path string, body, answer any) error {
	if address == "" {
		return errors.New("name the server in STATELOCK_URL or --server, such as http://localhost:8010")
	}
	base, err := url.Parse(strings.TrimSpace(address))
	if err != nil || (base.Scheme != "http" && base.Scheme != "https") {
		return fmt.Errorf("the server's address %q must start with http:// or https://", address)
	}
	var sent []byte
	if body != nil {
		if sent, err = json.Marshal(body); err != nil {
			return err
		}
	}
	request, err := http.NewRequest(method, strings.TrimRight(base.String(), "/")+path, bytes.NewReader(sent))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	if key := strings.TrimSpace(os.Getenv("STATELOCK_API_KEY")); key != "" {
		request.Header.Set("Authorization", "Bearer "+key)
	}
	response, err := (&http.Client{Timeout: 30 * time.Second}).Do(request)
	if err != nil {
		return fmt.Errorf("cannot reach the server: %w", err)
	}
	defer response.Body.Close()

	// Every answer to an agent names it.
	var common struct {
		AgentID string `json:"agent_id"`
		Detail  string `json:"detail"`
	}
	received, err := io.ReadAll(io.LimitReader(response.Body, 1<<20))
	err = errors.Join(err, json.Unmarshal(received, &common), json.Unmarshal(received, answer))
	switch status := response.StatusCode; {
	case status == http.StatusUnauthorized:
		return errors.New("the server refused (401): set STATELOCK_API_KEY to an agent's valid key")
	case status != http.StatusOK:
		return fmt.Errorf("the server refused (%d): %s", status, cmp.Or(common.Detail, http.StatusText(status)))
	case err != nil || common.AgentID == "":
		return fmt.Errorf("%s did not answer as a Statelock server does", base.Redacted())
	}
	return nil
}
